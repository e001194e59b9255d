//! From a URL's host to the addresses that may be connected to.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use futures_util::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use url::Host;

use super::{AddressPolicy, ConnectError, NetworkScope};
use crate::model::Origin;

/// Long enough for a burst of connections to share one lookup, which takes a blocking thread.
const CACHE_TTL: Duration = Duration::from_secs(2);

pub type Resolver = Box<dyn Fn(&str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

type SharedLookup = Shared<BoxFuture<'static, Result<Vec<IpAddr>, Arc<io::Error>>>>;

pub fn system_resolver() -> Resolver {
    Box::new(|name| {
        let lookup = tokio::net::lookup_host((name.to_owned(), 0));
        async { Ok(lookup.await?.map(|address| address.ip()).collect()) }.boxed()
    })
}

pub struct AddressResolver {
    pub policy: AddressPolicy,
    resolver: Resolver,
    cache: Mutex<LookupCache>,
}

/// Cleared as a whole, which bounds it without an expiry time for each name.
struct LookupCache {
    created_at: Instant,
    lookups: HashMap<String, SharedLookup>,
}

impl LookupCache {
    fn new() -> Self {
        Self { created_at: Instant::now(), lookups: HashMap::default() }
    }
}

impl AddressResolver {
    pub fn new(policy: AddressPolicy, resolver: Resolver) -> Self {
        Self { policy, resolver, cache: Mutex::new(LookupCache::new()) }
    }

    /// The origin's addresses that pass the policy. Connect to these, never to the name again.
    pub async fn resolve_allowed(
        &self,
        origin: &Origin,
        scope: NetworkScope,
    ) -> Result<Vec<SocketAddr>, ConnectError> {
        let addresses = match &origin.host {
            Host::Ipv4(ip) => vec![IpAddr::V4(*ip)],
            Host::Ipv6(ip) => vec![IpAddr::V6(*ip)],
            Host::Domain(name) => self
                .resolve_name(name)
                .await
                .map_err(|cause| ConnectError::Dns(name.clone(), cause))?,
        };
        let mut allowed = Vec::new();
        let mut first_denial = None;
        for address in
            addresses.into_iter().map(|ip| SocketAddr::new(ip.to_canonical(), origin.port))
        {
            match self.policy.check(address, scope) {
                Ok(()) => allowed.push(address),
                Err(denial) => first_denial = first_denial.or(Some(denial)),
            }
        }
        match first_denial {
            Some(denial) if allowed.is_empty() => Err(denial.into()),
            _ => Ok(allowed),
        }
    }

    fn resolve_name(&self, name: &str) -> SharedLookup {
        let mut cache = self.cache.lock();
        if cache.created_at.elapsed() > CACHE_TTL {
            *cache = LookupCache::new();
        }
        let start_lookup =
            || (self.resolver)(name).map(|addresses| addresses.map_err(Arc::new)).boxed().shared();
        cache.lookups.entry(name.to_owned()).or_insert_with(start_lookup).clone()
    }
}
