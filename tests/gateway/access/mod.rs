//! Authorization: roles, users, secrets, services and limits, and the API as a whole.

mod api;
mod audit;
mod database;
mod limits;
mod listeners;
mod route_table;
mod routes;
mod secrets;
mod services;
mod shares;
mod start;
pub mod support;
mod tenants;
mod users;
