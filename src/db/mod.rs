//! Connections to Postgres, migrations and encryption at rest. Queries live with their features.
//!
//! A hot statement runs on its task's [`DedicatedConnection`]. Everything else uses the pool.

mod cipher;
mod database_url;
mod dedicated_connection;
mod enums;
mod error;
mod keepalive;
mod migration;
mod pool;
mod setup;

use std::time::Duration;

pub use cipher::*;
pub use dedicated_connection::*;
pub use error::*;
pub use pool::*;
pub use setup::*;

/// How long a call waits for a connection before the database counts as unavailable.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
