//! The address policy, checked without opening a socket.

use std::{io, net::IpAddr, sync::Arc, time::Duration};

use futures_util::FutureExt;
use onegate::net::client::{AddressDenied, AddressPolicy, Egress, NetworkScope};
use parking_lot::Mutex;

use super::helpers::with_timeout;

fn parse_all<T: std::str::FromStr<Err: std::fmt::Debug>>(list: &str) -> Vec<T> {
    list.split_whitespace().map(|item| item.parse().unwrap()).collect()
}

fn build_policy(app_networks: &str) -> AddressPolicy {
    AddressPolicy::new(parse_all(app_networks), parse_all("127.0.0.1:8790 0.0.0.0:8788"))
        .with_local_addresses(parse_all("10.0.0.5 93.184.216.1 fd12::5"))
}

const ALL_NETWORKS: &str = "0.0.0.0/0 ::/0";

macro_rules! assert_results {
    ($app_networks:expr, $scope:expr, $addresses:expr, $result:pat) => {
        for address in parse_all($addresses) {
            let result = build_policy($app_networks).check(address, $scope);
            std::assert_matches!(result, $result, "{address}");
        }
    };
}

#[test]
fn public_addresses_pass() {
    let public = "93.184.216.34:443 172.32.0.1:80 [2606:4700::1]:443 [::ffff:93.184.216.34]:80 \
        [64:ff9b::5db8:d822]:80 93.184.216.34:8788";
    assert_results!("", NetworkScope::PublicOnly, public, Ok(()));
}

#[test]
fn other_addresses_pass_only_inside_the_app_networks_and_only_for_operators() {
    let private = "127.0.0.1:80 10.1.2.3:80 172.16.0.1:80 192.168.1.1:80 100.64.0.1:80 \
        198.18.0.1:80 [::1]:80 [fd12::1]:80 [fec0::1]:80 [2001::1]:80 [::ffff:10.1.2.3]:80 \
        [64:ff9b::a01:203]:80 [64:ff9b:1::5db8:d822]:80 [2002:a01:203::]:80 [::10.1.2.3]:80";
    let elsewhere = "10.9.0.0/16";
    assert_results!(
        elsewhere,
        NetworkScope::AppNetworks,
        private,
        Err(AddressDenied::OutsideAppNetworks(_))
    );
    assert_results!(
        elsewhere,
        NetworkScope::AppNetworks,
        "10.9.0.1:80 [::ffff:10.9.0.1]:80",
        Ok(())
    );
    assert_results!(ALL_NETWORKS, NetworkScope::AppNetworks, private, Ok(()));
    assert_results!(
        ALL_NETWORKS,
        NetworkScope::PublicOnly,
        private,
        Err(AddressDenied::NotPublic(_))
    );
}

#[test]
fn link_local_and_metadata_addresses_never_pass() {
    let addresses = "169.254.169.254:80 [fe80::1]:80 [::ffff:169.254.169.254]:80 \
        [64:ff9b::a9fe:a9fe]:80 [2002:a9fe:a9fe::]:80 [::169.254.169.254]:80 [fd00:ec2::254]:80 \
        100.100.100.200:80 168.63.129.16:80";
    assert_results!(
        ALL_NETWORKS,
        NetworkScope::AppNetworks,
        addresses,
        Err(AddressDenied::LinkLocal(_))
    );
}

#[test]
fn non_unicast_addresses_never_pass() {
    let addresses = "0.0.0.0:80 0.1.2.3:80 [::]:80 [::ffff:0.0.0.0]:80 224.0.0.1:80 [ff02::1]:80 \
        255.255.255.255:80";
    assert_results!(
        ALL_NETWORKS,
        NetworkScope::AppNetworks,
        addresses,
        Err(AddressDenied::NotUnicast(_))
    );
}

#[test]
fn the_gateways_own_listeners_never_pass() {
    let own = "127.0.0.1:8790 [::ffff:127.0.0.1]:8790 127.0.0.9:8788 [::1]:8788 10.0.0.5:8788 \
        93.184.216.1:8788 [fd12::5]:8788 [64:ff9b::5db8:d801]:8788";
    assert_results!(
        ALL_NETWORKS,
        NetworkScope::AppNetworks,
        own,
        Err(AddressDenied::OwnListener(_))
    );
    let neighbours = "127.0.0.1:3000 10.0.0.5:8790 10.0.0.6:8788";
    assert_results!(ALL_NETWORKS, NetworkScope::AppNetworks, neighbours, Ok(()));
}

#[test]
fn an_own_listener_is_known_at_an_address_gained_after_the_start() {
    let result = |local: &str, peer: &str| {
        build_policy(ALL_NETWORKS).check_connected(local.parse().unwrap(), peer.parse().unwrap())
    };
    assert!(result("10.0.0.7:50000", "10.0.0.7:8788").is_err());
    assert!(result("10.0.0.5:50000", "10.0.0.7:8788").is_ok());
}

/// Resolves every name to the addresses in the list; an empty one is a failure.
fn build_egress(addresses: &str) -> (Egress, Arc<Mutex<Vec<IpAddr>>>) {
    let resolved = Arc::new(Mutex::new(parse_all(addresses)));
    let current = resolved.clone();
    let resolver = Box::new(move |_: &str| {
        let found = Some(current.lock().clone()).filter(|found| !found.is_empty());
        std::future::ready(found.ok_or(io::ErrorKind::NotFound.into())).boxed()
    });
    (Egress::with_resolver(build_policy(""), Vec::new(), resolver).unwrap(), resolved)
}

async fn validate_url(egress: &Egress, url: &str) -> Result<(), AddressDenied> {
    egress.validate_url(&url.parse().unwrap(), NetworkScope::AppNetworks).await
}

#[tokio::test]
async fn a_literal_is_checked_in_any_notation() {
    let (egress, _) = build_egress("93.184.216.34");
    for host in ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "[::ffff:7f00:1]"]
    {
        let message =
            validate_url(&egress, &format!("http://{host}")).await.unwrap_err().to_string();
        assert!(message.contains("127.0.0.1") && message.contains("--app-networks"), "{message}");
    }
}

#[tokio::test]
async fn a_name_is_denied_only_if_it_has_addresses_and_none_is_allowed() {
    for (addresses, is_allowed) in
        [("", true), ("10.0.0.1 93.184.216.34", true), ("10.0.0.1", false)]
    {
        assert_eq!(
            validate_url(&build_egress(addresses).0, "https://app.example").await.is_ok(),
            is_allowed
        );
    }
}

#[tokio::test]
async fn a_name_whose_address_changes_is_checked_again() {
    let (egress, resolved) = build_egress("93.184.216.34");
    assert_eq!(validate_url(&egress, "https://app.example").await, Ok(()));
    *resolved.lock() = parse_all("169.254.169.254");
    let denial = with_timeout(async {
        loop {
            match validate_url(&egress, "https://app.example").await {
                Ok(()) => tokio::time::sleep(Duration::from_millis(100)).await,
                Err(denial) => break denial,
            }
        }
    });
    std::assert_matches!(denial.await, AddressDenied::LinkLocal(_));
}
