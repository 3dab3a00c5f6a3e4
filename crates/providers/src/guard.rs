//! The one check on every host that a tenant supplies.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
    sync::{Arc, LazyLock},
};

use ipnet::IpNet;

/// From IANA's special-purpose address registries.
static RESERVED: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
     192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24
     224.0.0.0/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|range| range.parse().expect("a literal range"))
        .collect()
});

/// Refuses addresses that are not public, unless the operator has listed them.
#[derive(Debug, Clone, Default)]
pub struct Guard {
    names: Arc<[String]>,
    ranges: Arc<[IpNet]>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0} is not a public address. The operator can allow it in TIDINGS_ALLOW_HOSTS.")]
    NotPublic(String),
    #[error("{0} does not resolve: {1}")]
    Unresolved(String, io::Error),
}

impl FromStr for Guard {
    type Err = String;

    /// Reads a comma-separated list of names, addresses and ranges.
    fn from_str(list: &str) -> Result<Self, String> {
        let (mut names, mut ranges) = (Vec::new(), Vec::new());
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            if let Ok(range) = Self::parse_range(entry) {
                ranges.push(range);
            } else if entry.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
                names.push(entry.to_ascii_lowercase());
            } else {
                return Err(format!(
                    "\"{entry}\" is not a host, an address or a range like 10.0.0.0/8"
                ));
            }
        }
        Ok(Self { names: names.into(), ranges: ranges.into() })
    }
}

impl Guard {
    /// Reads a range, or an address as the range that holds only it.
    pub fn parse_range(text: &str) -> Result<IpNet, &'static str> {
        let text = text.trim();
        let range = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map_err(|_| "use an address or a range, such as 10.0.0.0/8")
    }

    /// Connect only to what this returns: resolving the name again could give another answer.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, Refusal> {
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
        let found = found.map_err(|error| Refusal::Unresolved(host.to_owned(), error))?;
        let allowed: Vec<_> = found.filter(|address| self.allows(host, address.ip())).collect();
        if allowed.is_empty() { Err(Refusal::NotPublic(host.to_owned())) } else { Ok(allowed) }
    }

    pub fn allows(&self, host: &str, address: IpAddr) -> bool {
        is_public(address)
            || self.ranges.iter().any(|range| range.contains(&address.to_canonical()))
            || self.names.iter().any(|name| name.eq_ignore_ascii_case(host))
    }
}

pub fn is_public(address: IpAddr) -> bool {
    let address = address.to_canonical();
    if let IpAddr::V6(v6) = address {
        match v6.segments() {
            // NAT64 leads to the IPv4 address in its last four bytes.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                return is_public(Ipv4Addr::from(v6.to_bits() as u32).into());
            }
            [0x2000..=0x3fff, ..] => {}
            _ => return false,
        }
    }
    !RESERVED.iter().any(|range| range.contains(&address))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn allows(list: &str, host: &str, address: &str) -> bool {
        list.parse::<Guard>().unwrap().allows(host, address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_pass_by_default() {
        let inside = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.169.254 100.64.0.1
                      255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 2002:7f00:1::";
        for address in inside.split_whitespace() {
            assert!(!allows("", "host", address), "{address}");
        }
        for address in ["93.184.215.14", "172.32.0.1", "2606:4700::1"] {
            assert!(allows("", "host", address), "{address}");
        }
    }

    #[test]
    fn the_operator_can_list_names_addresses_and_ranges() {
        let list = "Relay.internal, 127.0.0.1, 10.1.0.0/16";
        assert!(allows(list, "relay.internal", "192.168.0.9"));
        assert!(allows(list, "localhost", "127.0.0.1") && allows(list, "x", "10.1.9.9"));
        assert!(!allows(list, "x", "127.0.0.2") && !allows(list, "x.relay.internal", "10.2.0.1"));
        assert!("localhost:1025".parse::<Guard>().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn wrapping_an_address_in_ipv6_changes_nothing(v4 in any::<u32>().prop_map(Ipv4Addr::from)) {
            let nat64 = format!("64:ff9b::{v4}").parse().unwrap();
            prop_assert_eq!(is_public(v4.to_ipv6_mapped().into()), is_public(v4.into()));
            prop_assert_eq!(is_public(nat64), is_public(v4.into()));
            if v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_multicast() {
                prop_assert!(!is_public(v4.into()));
            }
        }
    }
}
