//! Where the time of one capture went, whichever tool made it.

use std::sync::Arc;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::PartKind;
use crate::support::CodedNote;

/// What makes two parts the same in two profiles.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct PartId {
    /// What it is.
    pub kind: PartKind,
    /// Demangled, and without template arguments, parameters, line numbers or addresses.
    pub name: String,
    /// The operator that launched a kernel or a copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
}

impl PartId {
    pub(crate) fn new(kind: PartKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), operator: None }
    }
}

impl std::fmt::Display for PartId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.operator {
            Some(operator) => write!(formatter, "{} in {operator}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}

/// A piece of the time of a profile.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// Its kind and name.
    #[serde(flatten)]
    pub id: PartId,
    /// How often it ran. A profile of samples does not tell.
    pub calls: Option<u64>,
    /// Its own time, without that of the parts within it.
    pub seconds: f64,
    /// The marked range, such as one of NVTX, in which most of a GPU's part lies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    /// The longer names that its name stands for, those with the most time first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub full_names: Vec<String>,
    /// Those of its seconds and calls that lie before the first marked step, or after the last.
    #[serde(skip)]
    pub(crate) outside_steps: (f64, u64),
}

impl Part {
    #[cfg(test)]
    pub(crate) fn new(id: PartId, calls: Option<u64>, seconds: f64) -> Self {
        Self { id, calls, seconds, range: None, full_names: Vec::new(), outside_steps: (0.0, 0) }
    }

    /// Its seconds and calls without those of the setup, which do not grow with the steps.
    pub(crate) fn within_steps(&self) -> (f64, Option<u64>) {
        let (seconds, calls) = self.outside_steps;
        ((self.seconds - seconds).max(0.0), self.calls.map(|all| all.saturating_sub(calls)))
    }

    /// Whether it exchanges data with other ranks, so that its time includes waiting for them.
    pub(crate) fn is_collective(&self) -> bool {
        ["nccl", "rccl", "MPI_"].iter().any(|start| self.id.name.starts_with(start))
    }
}

/// One function, as it was reached by one chain of callers.
#[derive(Debug, Clone)]
pub(crate) struct StackFrame {
    /// The index of its caller, which comes before it.
    pub(crate) caller: Option<u32>,
    pub(crate) name: Arc<str>,
    /// Its own time.
    pub(crate) seconds: f64,
}

/// Where the time of one capture went.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Profile {
    /// Those with the most time first.
    pub parts: Vec<Part>,
    /// How many steps it covers, if they are marked.
    pub steps: Option<u32>,
    /// The rank that it is of, in a job of several.
    pub rank: Option<u32>,
    /// What the tool counted, if that is no time, such as `instructions`. A billion then stand for a second.
    pub counted: Option<String>,
    /// What was assumed or worked around.
    pub notes: Vec<CodedNote>,
    /// The time that one sample stands for, or 0 if every call was timed.
    pub(crate) sample_seconds: f64,
    pub(crate) stacks: Vec<StackFrame>,
    /// The time between the events of a trace's busiest thread, within its steps if it has any.
    pub(crate) unrecorded_seconds: f64,
    /// Whether all of a GPU's time is known, be it busy or idle.
    pub(crate) follows_gpu: bool,
}

impl Profile {
    /// How many counted events stand for a second.
    pub(crate) const COUNTS_PER_SECOND: f64 = 1e9;

    pub(crate) fn of_parts(mut parts: Vec<Part>) -> Self {
        parts.sort_by(|left, right| {
            right.seconds.total_cmp(&left.seconds).then_with(|| left.id.cmp(&right.id))
        });
        Self { parts, ..Self::default() }
    }

    /// The parts that add up to the time that passed. A host works or waits at the same time as
    /// its GPU, so where the GPU's idle time is known, the host counts only through that.
    pub fn timeline(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !self.follows_gpu || part.id.kind.is_on_gpu())
    }

    /// The sum of several profiles, without their notes. Ranks share their steps.
    pub(crate) fn sum(profiles: &[Self]) -> Self {
        let mut parts = indexmap::IndexMap::<&PartId, Part>::new();
        let mut stacks = Vec::new();
        let mut steps_by_rank = foldhash::HashMap::<Option<u32>, u32>::default();
        for profile in profiles {
            for part in &profile.parts {
                let add = |sum: &mut Part| {
                    sum.seconds += part.seconds;
                    sum.outside_steps.0 += part.outside_steps.0;
                    sum.outside_steps.1 += part.outside_steps.1;
                    sum.calls = sum.calls.zip(part.calls).map(|(sum, own)| sum.saturating_add(own));
                };
                parts.entry(&part.id).and_modify(add).or_insert_with(|| part.clone());
            }
            let offset = stacks.len() as u32;
            stacks.extend(profile.stacks.iter().map(|frame| StackFrame {
                caller: frame.caller.map(|caller| caller + offset),
                ..frame.clone()
            }));
            *steps_by_rank.entry(profile.rank).or_default() += profile.steps.unwrap_or(0);
        }
        let has_steps = profiles.iter().all(|profile| profile.steps.is_some());
        let first = profiles.first();
        Self {
            steps: steps_by_rank.into_values().max().filter(|_| has_steps),
            rank: first.and_then(|first| first.rank).filter(|_| profiles.len() == 1),
            counted: first.and_then(|first| first.counted.clone()),
            sample_seconds: profiles.iter().map(|own| own.sample_seconds).fold(0.0, f64::max),
            stacks,
            unrecorded_seconds: profiles.iter().map(|own| own.unrecorded_seconds).sum(),
            follows_gpu: profiles.iter().any(|own| own.follows_gpu),
            ..Self::of_parts(parts.into_values().collect())
        }
    }
}

/// Whether a short name is of the standard library of Rust or C++.
pub(crate) fn is_standard_library(name: &str) -> bool {
    const OWNERS: [&str; 22] = [
        "core",
        "alloc",
        "std",
        "__gnu_cxx",
        "hashbrown",
        "bool",
        "char",
        "str",
        "f32",
        "f64",
        "i8",
        "i16",
        "i32",
        "i64",
        "i128",
        "isize",
        "u8",
        "u16",
        "u32",
        "u64",
        "u128",
        "usize",
    ];
    name.split_once("::")
        .is_some_and(|(owner, _)| OWNERS.contains(&owner) || owner.starts_with('['))
}

/// A name of over `most_bytes` keeps its start, and a hash tells it from others that begin alike.
pub(crate) fn name_within(name: &str, most_bytes: usize) -> String {
    if name.len() <= most_bytes {
        return name.to_owned();
    }
    let end = format!("…{:06x}", xxh3_64(name.as_bytes()) >> 40);
    name[..name.floor_char_boundary(most_bytes - end.len())].to_owned() + &end
}
