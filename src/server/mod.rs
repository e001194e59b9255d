//! Puts one gateway together, and takes it apart in the right order.

mod database;
mod listeners;
mod open_files;
mod private_file;
mod signals;
mod threads;

use std::{sync::Arc, time::Duration};

pub use crate::telemetry::logging::{init_logging, log_attempt};
use anyhow::anyhow;
pub use database::Embedding;
pub use listeners::Addresses;
pub use private_file::write_private_file;
pub use signals::Signals;
use tokio::task::JoinSet;

use self::{
    database::DatabaseServer,
    listeners::{Listeners, Serving},
    open_files::FileDescriptorBudget,
};
use crate::{
    api::Audience,
    catalog::CatalogSync,
    clock::Clock,
    config::{Settings, check_admin_token},
    control::{
        self, Control, alerts::AlertSender, overview::AttemptStatsWriter, retention::RetentionTask,
    },
    engine::{self, Engine, EngineConfig, cluster::read_clock},
    fairness::TenantKey,
    model::AttemptObserver,
    net::client::{AddressPolicy, Egress},
    telemetry::{metrics::METRICS, traces::Traces},
};

/// More would only wait for the dispatch state's lock and for Postgres.
const MAX_SENDING_THREADS: usize = 4;

pub struct Launch {
    pub settings: Settings,
    /// Loopback apps are allowed, and the clock can be moved.
    pub for_development: bool,
    pub embedding: Embedding,
    pub observer: AttemptObserver,
}

pub struct Gateway {
    pub control: Arc<Control>,
    pub addresses: Addresses,
    /// An operator's token that this start had to make. Show it once.
    pub new_admin_token: Option<String>,
    engine: Arc<Engine>,
    database: DatabaseServer,
    serving: Serving,
    tasks: JoinSet<()>,
    stats_writer: AttemptStatsWriter,
    traces: Option<Traces>,
    grace: Duration,
}

impl Gateway {
    pub async fn start(launch: Launch) -> anyhow::Result<Self> {
        let Launch { mut settings, for_development, embedding, observer } = launch;
        if let Some(token) = &settings.admin_token {
            check_admin_token(token, settings.api_addr)?;
        }
        if for_development {
            settings
                .app_networks
                .extend(["127.0.0.0/8".parse::<ipnet::IpNet>()?, "::1/128".parse()?]);
        }
        let budget = FileDescriptorBudget::from_raised_limit();
        let listeners = Listeners::bind(&settings, budget)?;
        let policy = AddressPolicy::new(settings.app_networks.clone(), listeners.local_addrs());
        let egress = Egress::new(policy.clone(), Vec::new())?;
        let service_shares = budget.build_service_call_shares(settings.app_api_addr.is_some());
        let (database_server, database) =
            DatabaseServer::open(&settings, embedding, for_development).await?;
        let clock =
            Clock::new(read_clock(&mut *database.acquire(TenantKey::GATEWAY).await?).await?);
        if !for_development && !clock.offset().is_zero() {
            tracing::warn!(now = %clock.now(), "`onegate dev` has moved this database's clock");
        }
        let catalog = Arc::new(CatalogSync::load(database.clone()).await?);

        let (stats_writer, traces) =
            (AttemptStatsWriter::new(database.clone()), Traces::from_env());
        let (mut tasks, addresses) = (JoinSet::new(), listeners.addresses());
        let config = EngineConfig {
            node_name: format!(
                "{} {}",
                rustix::system::uname().nodename().to_string_lossy(),
                addresses.api
            ),
            lease_duration: Duration::from_secs(settings.lease_seconds.into()),
            max_connections: budget.attempts as u32,
        };
        let dependencies = engine::Dependencies {
            clock,
            database: database.clone(),
            catalog: catalog.clone(),
            egress: egress.clone().with_max_connections(budget.attempts),
            senders: threads::spawn_runtime(
                "sender",
                threads::count_cores().min(MAX_SENDING_THREADS),
            )?,
            observer: with_telemetry(observer, stats_writer.clone(), traces.clone()),
        };
        let engine = Arc::new(Engine::start(config, dependencies, &mut tasks).await?);
        let dependencies = control::Dependencies {
            engine: engine.clone(),
            database,
            catalog: catalog.clone(),
            egress: egress.clone().with_shares(service_shares),
            rules: settings.rules.rules(),
        };
        let control = Arc::new(Control::new(&dependencies));
        control.schedule_writer.adopt_zone_data().await?;
        engine.start_scheduler(&mut tasks);
        tasks.spawn(
            AlertSender::new(&dependencies, egress.with_max_connections(budget.alerts)).run(),
        );
        tasks.spawn(stats_writer.clone().run());
        tasks.spawn(
            RetentionTask::new(&dependencies, &control.config, settings.retention_days).run(),
        );

        let audience = if for_development { Audience::Developer } else { Audience::Everyone };
        let new_admin_token =
            control.tokens.ensure_operator_token(settings.admin_token.as_deref()).await?;
        let serving = listeners.serve(
            &control,
            audience,
            catalog.catalog(),
            policy,
            settings.trusted_proxies,
        )?;
        let grace = Duration::from_secs(settings.shutdown_grace_seconds.into());
        Ok(Self {
            control,
            addresses,
            new_admin_token,
            engine,
            database: database_server,
            serving,
            tasks,
            stats_writer,
            traces,
            grace,
        })
    }

    /// Serves until `work` ends or a signal comes, then shuts down. A second signal ends the grace period.
    pub async fn run(
        mut self,
        mut signals: Signals,
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let ended = tokio::select! {
            ended = work => ended,
            () = signals.next() => Ok(()),
            error = self.database.wait_for_exit() => return Err(error),
            error = self.serving.wait_for_failure() => Err(error),
            // Carrying on without one of its loops would strand jobs; exiting hands them to another gateway.
            Some(ended) = self.tasks.join_next() => return Err(anyhow!("a part of the gateway stopped: {ended:?}")),
        };

        // The listeners stay up meanwhile, because running jobs enqueue and call services.
        tracing::debug!("stopping; attempts in flight may finish");
        tokio::select! {
            () = self.engine.drain(self.grace) => {}
            () = signals.next() => self.engine.drain(Duration::ZERO).await,
        }
        self.serving.stop().await;
        self.tasks.shutdown().await;
        if let Err(error) = self.engine.leave_cluster().await {
            tracing::warn!(%error, "cannot leave the cluster; the others will wait out this gateway's lease");
        }
        self.stats_writer.flush_at_shutdown().await;
        self.database.close().await;
        if let Some(traces) = self.traces {
            traces.flush().await;
        }
        ended
    }
}

fn with_telemetry(
    observer: AttemptObserver,
    stats_writer: AttemptStatsWriter,
    traces: Option<Traces>,
) -> AttemptObserver {
    Arc::new(move |ended| {
        METRICS.jobs.record_attempt(ended);
        stats_writer.record_attempt(ended);
        if let Some(traces) = &traces {
            traces.record_attempt(ended);
        }
        observer(ended);
    })
}
