//! The API's listeners, which share the main thread, and the edge's, which has a runtime of its own.

use std::{net::SocketAddr, sync::Arc};

use anyhow::anyhow;
use ipnet::IpNet;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{open_files::FileDescriptorBudget, threads};
use crate::{
    api::{ApiServer, Audience},
    catalog::Catalog,
    config::Settings,
    control::{Control, access::AuthFailureLimiter},
    dashboard::Dashboard,
    edge::Edge,
    net::client::{AddressPolicy, ConnectionShares, Egress},
    net::server::{Limits, Listener, Tls},
};

/// The listeners' URLs.
#[derive(Clone)]
pub struct Addresses {
    pub api: String,
    pub app_api: Option<String>,
    pub edge: String,
}

pub struct Listeners {
    api: Listener,
    app_api: Option<Listener>,
    edge: Listener,
    tls: Option<Tls>,
    edge_shares: ConnectionShares,
}

pub struct Serving {
    listeners: JoinSet<anyhow::Result<()>>,
    stop: CancellationToken,
}

impl Listeners {
    pub fn bind(settings: &Settings, budget: FileDescriptorBudget) -> anyhow::Result<Self> {
        let tls = settings.tls_cert.as_ref().zip(settings.tls_key.as_ref());
        let bind = |label, addr, max_connections| {
            let limits = Limits { max_connections, ..Limits::default() };
            Listener::bind(label, addr).map(|listener| listener.with_limits(limits))
        };
        Ok(Self {
            edge_shares: ConnectionShares::new(
                "edge connections to apps",
                budget.edge_to_apps,
                budget.edge_clients,
            ),
            api: bind("API", settings.api_addr, budget.api_clients)?,
            app_api: settings
                .app_api_addr
                .map(|addr| bind("API for apps", addr, budget.app_api_clients))
                .transpose()?,
            edge: bind("edge", settings.edge_addr, budget.edge_clients)?,
            tls: tls.map(|(cert, key)| Tls::watch(cert, key)).transpose()?,
        })
    }

    pub fn local_addrs(&self) -> Vec<SocketAddr> {
        [&self.api, &self.edge].into_iter().chain(&self.app_api).map(Listener::local_addr).collect()
    }

    pub fn addresses(&self) -> Addresses {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let url = |listener: &Listener| format!("{scheme}://{}", listener.local_addr());
        Addresses {
            api: url(&self.api),
            app_api: self.app_api.as_ref().map(url),
            edge: url(&self.edge),
        }
    }

    pub fn serve(
        self,
        control: &Arc<Control>,
        audience: Audience,
        catalog: &Catalog,
        policy: AddressPolicy,
        trusted_proxies: Vec<IpNet>,
    ) -> anyhow::Result<Serving> {
        let mut serving = Serving { listeners: JoinSet::new(), stop: CancellationToken::new() };
        let for_apps = self.app_api.map(|listener| (listener, Audience::Apps));
        for (listener, audience) in [(self.api, audience)].into_iter().chain(for_apps) {
            let auth_limiter = Arc::new(AuthFailureLimiter::default());
            let mut api = ApiServer::new(control.clone(), audience, auth_limiter.clone());
            if audience != Audience::Apps {
                let is_clock_movable = audience == Audience::Developer;
                api = api.merge_routes(
                    Dashboard { control: control.clone(), auth_limiter, is_clock_movable }
                        .into_router(),
                );
            }
            let served = listener.serve(
                self.tls.clone(),
                move |request, peer| api.handle_request(request, peer),
                serving.stop.clone(),
            );
            serving.listeners.spawn(async { Ok(served.await?) });
        }

        // On its own runtime, so that a flood from the internet cannot delay a heartbeat or a job.
        let egress = Egress::new(policy, Vec::new())?.with_shares(self.edge_shares);
        let edge = Edge::new(catalog.clone(), egress, trusted_proxies);
        let served = self.edge.serve(
            self.tls,
            move |request, peer| edge.handle(request, peer),
            serving.stop.clone(),
        );
        let edge_runtime = threads::spawn_runtime("edge", threads::count_cores() / 2)?;
        serving.listeners.spawn_on(async { Ok(served.await?) }, &edge_runtime);
        Ok(serving)
    }
}

impl Serving {
    /// Resolves only if a listener stops by itself.
    pub async fn wait_for_failure(&mut self) -> anyhow::Error {
        match self.listeners.join_next().await {
            Some(Ok(Err(error))) => error,
            other => anyhow!("a listener stopped: {other:?}"),
        }
    }

    pub async fn stop(mut self) {
        self.stop.cancel();
        while self.listeners.join_next().await.is_some() {}
    }
}
