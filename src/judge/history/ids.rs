//! The id of a finding, which must outlast what later runs do to it.
//!
//! Each change has an id, and a finding has that of the change which was confirmed first. Later runs
//! may move a change's start, so its id says only which of its series' changes in that month it is.

use std::collections::{HashMap, HashSet};

use chrono::Datelike;
use xxhash_rust::xxh3::xxh3_64;

use super::change::{Change, Kind};
use super::finding::Finding;

fn id_of(identity: &str) -> String {
    format!("{:016x}", xxh3_64(identity.as_bytes()))[..8].to_owned()
}

/// Gives ids to the changes of one series, which come oldest first.
pub(super) fn number<'a>(changes: impl Iterator<Item = &'a mut Change>) {
    let mut counts = HashMap::new();
    for change in changes {
        let began = change.since().naive();
        let month = (began.year(), began.month());
        let count: &mut u32 = counts.entry((month, change.direction)).or_default();
        *count += 1;
        let Change { name, rank, metric, machine, environment, direction, kind, .. } = &*change;
        let series = serde_json::json!([name, rank, metric, machine, environment]);
        let identity = serde_json::json!([series, direction, *kind == Kind::Failure, month, count]);
        change.id = id_of(&identity.to_string());
    }
}

/// Lets findings keep the ids under which people know them. `known` gives those of a finding, each
/// with its age, and the oldest counts. No two findings get one id.
pub(super) fn keep(findings: &mut [Finding], known: impl Fn(&Finding) -> Vec<(usize, String)>) {
    let mut claims = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        claims.extend(known(finding).into_iter().map(|(age, id)| (age, index, id)));
    }
    claims.sort();
    let mut taken = HashSet::new();
    let mut is_settled = vec![false; findings.len()];
    for (_, index, id) in claims {
        if !is_settled[index] && taken.insert(id.clone()) {
            is_settled[index] = true;
            findings[index].id = id;
        }
    }
    for (finding, _) in findings.iter_mut().zip(is_settled).filter(|(_, is_settled)| !is_settled) {
        while !taken.insert(finding.id.clone()) {
            finding.id = id_of(&finding.id);
        }
    }
}
