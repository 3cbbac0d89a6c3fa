//! Tells from the journals' times which tests were on one GPU together.

use std::collections::{HashMap, HashSet};

use super::RunDirectory;
use crate::journal::{Entry, Finish, JournalIndex, TestEntry};

/// A live test's time on one GPU.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct GpuUse {
    pub(super) uuid: String,
    pub(super) started_at: i64,
    pub(super) ended_at: i64,
}

impl GpuUse {
    pub(super) fn of_test(finish: &Finish, started_at: i64) -> impl Iterator<Item = Self> {
        let uuids = finish.gpus.iter().filter_map(|gpu| gpu.uuid.clone());
        uuids.map(move |uuid| Self { uuid, started_at, ended_at: finish.at })
    }
}

/// The uses that overlap another of the same GPU.
pub(super) fn overlapping<'a>(uses: impl Iterator<Item = &'a GpuUse>) -> HashSet<GpuUse> {
    let mut uses = Vec::from_iter(uses);
    uses.sort_by_key(|used| used.started_at);
    let mut found = HashSet::new();
    let mut last_to_end: HashMap<&str, &GpuUse> = HashMap::new();
    for used in uses {
        let other = last_to_end.get(&*used.uuid).copied();
        if let Some(other) = other.filter(|other| other.ended_at > used.started_at) {
            found.extend([other.clone(), used.clone()]);
        }
        if other.is_none_or(|other| used.ended_at > other.ended_at) {
            last_to_end.insert(&used.uuid, used);
        }
    }
    found
}

/// Reads every journal for them. Whoever reads the results reports any damage.
pub(super) fn overlapping_in(dir: &RunDirectory) -> HashSet<GpuUse> {
    let mut uses = Vec::new();
    for name in dir.journal_names().unwrap_or_default() {
        let Ok(Some(mut journal)) = JournalIndex::open(&dir.journals(), &name) else { continue };
        let _ = journal.scan(None, false, |place, entry| {
            if let (Some(started_at), Entry::Test(TestEntry { finish, .. })) =
                (place.started_at, entry)
            {
                uses.extend(GpuUse::of_test(&finish, started_at));
            }
            Ok(())
        });
        for open in journal.open.values() {
            let gpus = open.start.gpus.clone();
            let finish = Finish { gpus, at: journal.last_sign_of_life, ..Finish::default() };
            uses.extend(GpuUse::of_test(&finish, open.start.at));
        }
    }
    overlapping(uses.iter())
}
