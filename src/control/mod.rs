//! The control plane: the operations behind the API, the dashboard and the local commands.
//!
//! Each feature has a service, its queries and its JSON types. Every operation authorizes its
//! caller, and every change is audited.

pub mod access;
pub mod alerts;
pub mod apps;
pub mod audit;
pub mod configuration;
pub mod dev_clock;
pub mod enqueue;
mod error;
pub mod installations;
pub mod jobs;
mod json_fields;
mod lock_retry;
pub mod memory;
pub mod monitoring;
pub mod overview;
mod pagination;
pub mod portals;
pub mod queues;
pub mod retention;
pub mod schedules;
mod scope_filter;
pub mod services;
pub mod sign_ins;
pub mod tokens;
mod validation;

use std::sync::Arc;

pub use access::Caller;
pub use error::{ControlError, ControlResult};
pub use pagination::{NameQuery, Page};

use self::{
    access::{Authenticator, TenantResolver},
    apps::{AppService, DeployService},
    audit::AuditService,
    configuration::ConfigWriter,
    dev_clock::DevClockService,
    enqueue::EnqueueService,
    installations::InstallationService,
    jobs::{JobReader, JobWriter},
    memory::{MemoryBudget, RequestMemory},
    monitoring::MonitoringService,
    overview::OverviewService,
    portals::PortalService,
    queues::QueueService,
    schedules::{ScheduleReader, ScheduleWriter},
    services::{ServiceProxy, ServiceRegistry},
    sign_ins::SignInService,
    tokens::TokenService,
};
use crate::{
    catalog::CatalogSync, clock::Clock, db::Database, engine::Engine, manifest::Rules,
    net::client::Egress,
};

/// What the services are built from. Each keeps only the parts that it uses.
pub struct Dependencies {
    pub engine: Arc<Engine>,
    pub database: Database,
    pub catalog: Arc<CatalogSync>,
    pub egress: Egress,
    pub rules: Rules,
}

/// The services of one gateway.
pub struct Control {
    pub clock: Clock,
    pub config: ConfigWriter,
    pub resolver: TenantResolver,
    pub request_memory: RequestMemory,
    pub response_memory: MemoryBudget,

    pub apps: AppService,
    pub audit: AuditService,
    pub authenticator: Authenticator,
    pub deploys: DeployService,
    pub dev_clock: DevClockService,
    pub enqueue: EnqueueService,
    pub installations: InstallationService,
    pub job_reader: JobReader,
    pub job_writer: JobWriter,
    pub monitoring: MonitoringService,
    pub overview: OverviewService,
    pub portals: PortalService,
    pub queues: QueueService,
    pub schedule_reader: ScheduleReader,
    pub schedule_writer: ScheduleWriter,
    pub service_proxy: ServiceProxy,
    pub service_registry: ServiceRegistry,
    pub sign_ins: SignInService,
    pub tokens: TokenService,
}

impl Control {
    pub fn new(dependencies: &Dependencies) -> Self {
        let config = ConfigWriter::new(dependencies);
        let response_memory = MemoryBudget::for_responses();
        let job_reader = JobReader::new(dependencies, &response_memory);
        let schedule_reader = ScheduleReader::new(dependencies, &response_memory);
        Self {
            apps: AppService::new(dependencies, &config),
            audit: AuditService::new(dependencies),
            authenticator: Authenticator::new(dependencies),
            deploys: DeployService::new(dependencies, &config),
            dev_clock: DevClockService::new(dependencies),
            enqueue: EnqueueService::new(dependencies),
            installations: InstallationService::new(dependencies, &config),
            job_writer: JobWriter::new(dependencies, &job_reader),
            job_reader,
            monitoring: MonitoringService::new(dependencies),
            overview: OverviewService::new(dependencies),
            portals: PortalService::new(dependencies, &config),
            queues: QueueService::new(dependencies, &config),
            schedule_writer: ScheduleWriter::new(dependencies, &config, &schedule_reader),
            schedule_reader,
            service_proxy: ServiceProxy::new(dependencies),
            service_registry: ServiceRegistry::new(dependencies, &config),
            sign_ins: SignInService::new(dependencies),
            tokens: TokenService::new(dependencies, &config),
            clock: dependencies.engine.clock.clone(),
            config,
            resolver: TenantResolver::new(dependencies),
            request_memory: RequestMemory::default(),
            response_memory,
        }
    }
}
