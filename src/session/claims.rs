//! Lets one rank of a job sample each GPU, so that no sample or joule is counted twice.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use crate::support::lock;

/// A claim is the name of an abstract socket: it is local to the node, needs no file system, and
/// ends with its process. Nothing is ever sent to it.
pub(super) struct Claims {
    scope: u64,
    held: Mutex<HashMap<String, Option<UnixDatagram>>>,
}

impl Claims {
    pub(super) fn new(dir: &Path, job: Option<&str>) -> Self {
        let scope = job.map_or_else(|| format!("{:?}", std::path::absolute(dir)), str::to_owned);
        Self { scope: xxh3_64(scope.as_bytes()), held: Mutex::default() }
    }

    /// Whether this process should sample the GPU. If the claim cannot be checked, it does.
    pub(super) fn claim(&self, uuid: &str) -> bool {
        let mut held = lock(&self.held);
        if !held.contains_key(uuid) {
            let name = format!("perfscribe-{:016x}-{uuid}", self.scope);
            match SocketAddr::from_abstract_name(name).and_then(|at| UnixDatagram::bind_addr(&at)) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => return false,
                bound => held.insert(uuid.to_owned(), bound.ok()),
            };
        }
        true
    }
}
