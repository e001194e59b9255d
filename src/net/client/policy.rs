//! Which addresses the gateway may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

/// The networks that a URL may resolve to, which depend on who set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NetworkScope {
    /// Public addresses and `--app-networks`: for URLs that an operator set.
    AppNetworks,
    PublicOnly,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressDenied {
    #[error("{0} is not a public address; if apps live there, add its network to --app-networks")]
    OutsideAppNetworks(IpAddr),
    #[error("{0} is not a public address, and only a URL that an operator set may lead there")]
    NotPublic(IpAddr),
    #[error("{0} is a link-local or cloud metadata address, which is never allowed")]
    LinkLocal(IpAddr),
    #[error("{0} is not the address of one host; use one such as 127.0.0.1")]
    NotUnicast(IpAddr),
    #[error("{0} is one of the gateway's own listeners; use the address of the app itself")]
    OwnListener(SocketAddr),
}

#[derive(Clone, Debug)]
pub struct AddressPolicy {
    app_networks: Vec<IpNet>,
    own_listeners: Vec<SocketAddr>,
    local_addresses: Vec<IpAddr>,
}

const fn v4(octets: [u8; 4], prefix: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::from_octets(octets), prefix))
}

const fn v6(start: [u16; 3], prefix: u8) -> IpNet {
    let [a, b, c] = start;
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(a, b, c, 0, 0, 0, 0, 0), prefix))
}

/// Link-local ranges and the metadata services that issue cloud credentials.
const LINK_LOCAL: &[IpNet] = &[
    v4([169, 254, 0, 0], 16),
    v6([0xfe80, 0, 0], 10),
    v4([100, 100, 100, 200], 32), // Alibaba
    v4([168, 63, 129, 16], 32),   // Azure
    v4([192, 0, 0, 192], 32),     // Oracle
    v6([0xfd00, 0xc1, 0], 64),    // Oracle
    v6([0xfd00, 0xec2, 0], 64),   // AWS
    v6([0xfd20, 0xce, 0], 64),    // Google
];

const NOT_UNICAST: &[IpNet] = &[
    v4([0, 0, 0, 0], 8),
    v4([224, 0, 0, 0], 4),
    v4([255, 255, 255, 255], 32),
    v6([0, 0, 0], 128),
    v6([0xff00, 0, 0], 8),
];

/// Private, loopback, shared, benchmarking, documentation and reserved ranges.
const NOT_PUBLIC: &[IpNet] = &[
    v4([10, 0, 0, 0], 8),
    v4([100, 64, 0, 0], 10),
    v4([127, 0, 0, 0], 8),
    v4([172, 16, 0, 0], 12),
    v4([192, 0, 0, 0], 24),
    v4([192, 0, 2, 0], 24),
    v4([192, 88, 99, 0], 24),
    v4([192, 168, 0, 0], 16),
    v4([198, 18, 0, 0], 15),
    v4([198, 51, 100, 0], 24),
    v4([203, 0, 113, 0], 24),
    v4([240, 0, 0, 0], 4),
    v6([0x2001, 0, 0], 23),
    v6([0x2001, 0xdb8, 0], 32),
    v6([0x3fff, 0, 0], 20),
];

/// All public IPv6 lies in one of these.
const ROUTED_V6: &[IpNet] = &[v6([0x2000, 0, 0], 3), v6([0x64, 0xff9b, 0], 96)];

impl AddressPolicy {
    /// Records this machine's addresses, by any of which a wildcard listener can be reached.
    pub fn new(app_networks: Vec<IpNet>, own_listeners: Vec<SocketAddr>) -> Self {
        // Without the list, `check_connected` still stops the request.
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        let local_addresses = interfaces.iter().map(if_addrs::Interface::ip).collect();
        Self { app_networks, own_listeners, local_addresses }
    }

    pub fn with_local_addresses(self, local_addresses: Vec<IpAddr>) -> Self {
        Self { local_addresses, ..self }
    }

    pub fn check(&self, address: SocketAddr, scope: NetworkScope) -> Result<(), AddressDenied> {
        let ip = address.ip().to_canonical();
        let destination = extract_embedded_v4(ip).map_or(ip, IpAddr::V4);
        let is_local = destination.is_loopback() || self.local_addresses.contains(&destination);
        let is_routed = ip.is_ipv4() || is_within(ROUTED_V6, ip);
        if is_within(LINK_LOCAL, destination) {
            Err(AddressDenied::LinkLocal(ip))
        } else if is_within(NOT_UNICAST, destination) {
            Err(AddressDenied::NotUnicast(ip))
        } else if self.listens_on(destination, address.port(), is_local) {
            Err(AddressDenied::OwnListener(address))
        } else if is_routed && !is_within(NOT_PUBLIC, destination) {
            Ok(())
        } else if scope == NetworkScope::PublicOnly {
            Err(AddressDenied::NotPublic(ip))
        } else if is_within(&self.app_networks, ip) {
            Ok(())
        } else {
            Err(AddressDenied::OutsideAppNetworks(ip))
        }
    }

    /// Detects an own listener at an address that the machine gained after the start: a
    /// connection to the machine itself has the same address at both ends.
    pub fn check_connected(
        &self,
        local: SocketAddr,
        peer: SocketAddr,
    ) -> Result<(), AddressDenied> {
        let ip = peer.ip().to_canonical();
        if self.listens_on(ip, peer.port(), ip == local.ip().to_canonical()) {
            return Err(AddressDenied::OwnListener(peer));
        }
        Ok(())
    }

    fn listens_on(&self, ip: IpAddr, port: u16, is_local: bool) -> bool {
        let on_port = self.own_listeners.iter().filter(|own| own.port() == port);
        let mut bound = on_port.map(|own| own.ip().to_canonical());
        bound.any(|own| own == ip || (own.is_unspecified() && is_local))
    }
}

fn is_within(networks: &[IpNet], ip: IpAddr) -> bool {
    networks.iter().any(|network| network.contains(&ip))
}

/// The IPv4 address at which a translator or tunnel would deliver packets for `ip`.
fn extract_embedded_v4(ip: IpAddr) -> Option<Ipv4Addr> {
    let IpAddr::V6(ip) = ip else { return None };
    let (high, low) = match ip.segments() {
        [0x64, 0xff9b, 0 | 1, _, _, _, high, low] => (high, low), // NAT64
        [0x2002, high, low, ..] => (high, low),                   // 6to4
        [0, 0, 0, 0, 0 | 0xffff, 0, high @ (1..), low] => (high, low), // compatible, translated
        _ => return None,
    };
    Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
}
