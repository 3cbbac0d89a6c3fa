//! The machine's address, from the kernel's own tables.

use std::ffi::OsString;
use std::fs;
use std::net::IpAddr;

use sysinfo::Networks;

/// IPv4 before IPv6, and the interface of the default route before the others.
pub(super) fn address() -> Option<IpAddr> {
    let networks = Networks::new_with_refreshed_list().ok()?;
    let preferred = default_interface();
    let is_routable = |address: &IpAddr| match address {
        IpAddr::V4(address) => !address.is_loopback() && !address.is_link_local(),
        IpAddr::V6(address) => !address.is_loopback() && !address.is_unicast_link_local(),
    };
    networks
        .iter()
        .flat_map(|(name, data)| data.ip_networks().iter().map(move |network| (name, network.addr)))
        .filter(|(_, address)| is_routable(address))
        .min_by_key(|(name, address)| {
            (address.is_ipv6(), Some(*name) != preferred.as_ref(), *name, *address)
        })
        .map(|(_, address)| address)
}

fn default_interface() -> Option<OsString> {
    let routes = fs::read_to_string("/proc/net/route").ok()?;
    routes.lines().find_map(|route| match route.split_whitespace().collect::<Vec<_>>()[..] {
        [interface, "00000000", ..] => Some(interface.into()),
        _ => None,
    })
}
