//! Sorts hosts by who can reach them, for the guard on a login's URLs.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

/// The names under which clouds serve a machine's credentials. An outer proxy would look these up unchecked.
const CLOUD_METADATA_NAMES: [&str; 3] = ["metadata", "metadata.google.internal", "metadata.azure.internal"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressKind {
    Public,
    Private,
    Loopback,
    /// Link-local, multicast, unspecified or reserved.
    Special,
}

impl AddressKind {
    /// As far as the URL itself tells. An ordinary name counts as public until it is looked up.
    pub fn of_host(url: &Url) -> Self {
        match url.host() {
            Some(Host::Ipv4(address)) => Self::of_v4(address),
            Some(Host::Ipv6(address)) => Self::of_v6(address),
            Some(Host::Domain(name)) => match name.trim_end_matches('.') {
                name if name.rsplit('.').next() == Some("localhost") => Self::Loopback,
                name if CLOUD_METADATA_NAMES.contains(&name) => Self::Special,
                _ => Self::Public,
            },
            None => Self::Special,
        }
    }

    pub fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [127, ..] => Self::Loopback,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Self::Private,
            [0 | 224..=255, ..] | [169, 254, ..] | [198, 18 | 19, ..] => Self::Special,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            _ if address.is_loopback() => Self::Loopback,
            // An IPv4 address in IPv6 form: compatible, mapped, NAT64 or 6to4.
            [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => Self::of_v4((u32::from(high) << 16 | u32::from(low)).into()),
            [0xfc00..=0xfdff, ..] => Self::Private,
            // Link-local, site-local and multicast; Teredo; and NAT64 for local use.
            [0xfe80..=0xffff, ..] | [0x2001, 0, ..] | [0x64, 0xff9b, 1, ..] => Self::Special,
            _ => Self::Public,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::AddressKind::{self, *};

    /// The hosts are only judged, and nothing is contacted.
    #[test]
    fn each_spelling_of_a_host_gets_its_kind() {
        let cases = [
            (Public, "shop.test notlocalhost 203.0.113.9 172.32.0.1 [2001:db8::1] [64:ff9b::cb00:7109]"),
            (Private, "10.0.0.9 172.31.0.1 192.168.0.1 100.64.0.1 [fd12::1] [::ffff:10.0.0.9]"),
            (Loopback, "LOCALHOST localhost. shop.localhost 127.9.9.9 0x7f000001 [::1] [::ffff:127.0.0.1]"),
            (Special, "0.0.0.0 169.254.0.1 198.18.0.1 224.0.0.1 255.255.255.255 Metadata.google.internal."),
            (Special, "[::] [fe80::1] [ff02::1] [2001::1] [64:ff9b:1::1]"),
            (Special, "[::169.254.0.1] [::ffff:169.254.0.1] [64:ff9b::a9fe:1] [2002:a9fe:1::]"),
        ];
        for (kind, hosts) in cases {
            for host in hosts.split(' ') {
                assert_eq!(
                    AddressKind::of_host(&format!("https://{host}/").parse().unwrap()),
                    kind,
                    "{host}"
                );
            }
        }
    }
}
