//! The parts of one profile or one run, ready to be compared.

use foldhash::HashMap;

use super::note::Note;
use crate::model::{Part, PartId, PartKind, Profile};

const UNRECORDED: &str = "(time outside any recorded event)";

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) id: PartId,
    pub(super) value: f64,
    pub(super) calls: Option<f64>,
    pub(super) range: Option<String>,
    pub(super) full_names: Vec<String>,
}

#[derive(Default)]
pub(super) struct Capture {
    /// They add up to the whole.
    pub(super) entries: Vec<Entry>,
    /// The most that a part can have which was too small to keep.
    pub(super) most_unlisted: f64,
    /// What one sample stands for, or 0.
    pub(super) sample: f64,
}

impl Capture {
    pub(super) fn of_profile(profile: &Profile, is_per_step: bool) -> Self {
        let steps = f64::from(profile.steps.filter(|_| is_per_step).unwrap_or(1));
        let factor = profile.unit().1 / steps;
        let entry = |part: &Part| {
            let (seconds, calls) =
                if is_per_step { part.within_steps() } else { (part.seconds, part.calls) };
            Entry {
                id: part.id.clone(),
                value: seconds * factor,
                // Whether a gap opens depends on timing, so the number of gaps says nothing of the code.
                calls: calls
                    .filter(|_| part.id.kind != PartKind::Idle)
                    .map(|calls| calls as f64 / steps),
                range: part.range.clone(),
                full_names: part.full_names.clone(),
            }
        };
        let mut entries: Vec<Entry> = profile.timeline().map(entry).collect();
        // A sleep between two operators is in no event. With a GPU, its idle time has that.
        if !profile.follows_gpu && profile.unrecorded_seconds > 0.0 {
            entries.push(Entry {
                id: PartId::new(PartKind::Region, UNRECORDED),
                value: profile.unrecorded_seconds * factor,
                calls: None,
                range: None,
                full_names: Vec::new(),
            });
        }
        Self { entries, most_unlisted: 0.0, sample: profile.sample_seconds * factor }
    }

    pub(super) fn total(&self) -> f64 {
        self.entries.iter().map(|entry| entry.value).sum()
    }
}

/// Leaves out what only one side has recorded, which would pass for a change.
pub(super) fn comparable(sides: [&[Profile]; 2]) -> ([Vec<Profile>; 2], Vec<Note>) {
    let mut kept = sides.map(<[Profile]>::to_vec);
    let mut notes = Vec::new();
    let all = || sides.into_iter().flatten();
    let is_common = |profile: &Profile| {
        sides
            .iter()
            .all(|side| side.iter().any(|own| own.rank.unwrap_or(0) == profile.rank.unwrap_or(0)))
    };
    if all().any(is_common) && !all().all(is_common) {
        kept.iter_mut().for_each(|side| side.retain(is_common));
        notes.push(Note::CommonRanks);
    }
    if all().any(|profile| profile.follows_gpu) && !all().all(|profile| profile.follows_gpu) {
        for profile in kept.iter_mut().flatten() {
            profile.follows_gpu = false;
            profile.parts.retain(|part| !part.id.kind.is_on_gpu());
        }
        notes.push(Note::GpuOnOneSide);
    }
    (kept, notes)
}

/// Joins the first profile of each rank into one job, then the second of each, and so on.
pub(super) fn jobs(profiles: &[Profile]) -> Vec<Profile> {
    let mut jobs: Vec<Vec<Profile>> = Vec::new();
    let mut counts = HashMap::<u32, usize>::default();
    for profile in profiles {
        let count = counts.entry(profile.rank.unwrap_or(0)).or_default();
        if *count == jobs.len() {
            jobs.push(Vec::new());
        }
        jobs[*count].push(profile.clone());
        *count += 1;
    }
    jobs.into_iter().map(|ranks| Profile::sum(&without_waits(ranks))).collect()
}

/// One slow rank makes all others wait in their collectives, which would outrank the cause.
fn without_waits(mut ranks: Vec<Profile>) -> Vec<Profile> {
    let mut least = HashMap::<PartId, f64>::default();
    for part in ranks.iter().flat_map(|rank| &rank.parts).filter(|part| part.is_collective()) {
        let seconds = least.entry(part.id.clone()).or_insert(part.seconds);
        *seconds = seconds.min(part.seconds);
    }
    for part in ranks.iter_mut().flat_map(|rank| &mut rank.parts) {
        part.seconds = least.get(&part.id).copied().unwrap_or(part.seconds);
    }
    ranks
}
