//! Sums up the ranks as they come.

use std::collections::BTreeMap;

use super::rank::{Counts, Rank, Unmatched};
use super::trace::Trace;
use super::{CounterProfile, FunctionProfile, Otf2Summary, RankProfile};
use crate::formats::otf2::LocationKind;
use crate::support::counted;

const MOST_LOSSES_NAMED: usize = 10;

pub(super) struct Totals<'a> {
    trace: &'a Trace<'a>,
    profile: Otf2Summary,
    all: Counts,
    counters: BTreeMap<u32, CounterProfile>,
    /// The processes without a rank that called MPI.
    extras: Vec<u32>,
}

impl<'a> Totals<'a> {
    pub(super) fn new(trace: &'a Trace) -> Self {
        let functions = vec![FunctionProfile::default(); trace.functions.len()];
        let profile = Otf2Summary {
            accelerator_functions: functions.clone(),
            functions,
            ..Otf2Summary::default()
        };
        Self {
            trace,
            profile,
            all: Counts::default(),
            counters: BTreeMap::new(),
            extras: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, rank: &mut Rank) {
        let (trace, counts) = (self.trace, &rank.counts);
        let main = &counts.main_thread;
        let ticks = main.span.end - main.span.start;
        let mut own = RankProfile {
            rank: rank.number(),
            mpi_calls: counts.mpi_calls,
            mpi_time: trace.seconds(counts.mpi_ticks),
            time: trace.seconds(ticks),
            work: trace.seconds((ticks - main.mpi_ticks).max(0)),
            time_init_to_finalize: trace.seconds(main.inner.0),
            mpi_time_init_to_finalize: trace.seconds(main.inner.1.min(main.inner.0)),
            bytes_sent: counts.sent.values().fold(0, |sum, sent| sent.bytes.saturating_add(sum)),
            ..RankProfile::default()
        };
        for found in &rank.locations {
            let is_accelerator = found.location.kind == LocationKind::Accelerator;
            for (function, spent) in &found.functions {
                let Otf2Summary { functions, accelerator_functions, .. } = &mut self.profile;
                let exclusive = trace.seconds(spent.exclusive);
                for totals in
                    [functions].into_iter().chain(is_accelerator.then_some(accelerator_functions))
                {
                    let total = &mut totals[*function as usize];
                    total.calls += spent.calls;
                    total.inclusive += trace.seconds(spent.inclusive);
                    total.exclusive += exclusive;
                }
                own.calls += spent.calls;
                own.exclusive += exclusive;
                own.accelerator_time += if is_accelerator { exclusive } else { 0.0 };
            }
            for (id, counter) in &found.counters {
                self.counters
                    .entry(*id)
                    .and_modify(|all| all.add(counter))
                    .or_insert_with(|| counter.clone());
            }
        }
        let is_extra = rank.process.is_some_and(|process| process.is_extra);
        self.extras.extend((is_extra && own.mpi_calls > 0).then_some(own.rank));
        // A process without a rank, such as a metric source or a GPU, must not count as an idle rank.
        if !is_extra || own.mpi_calls > 0 || trace.rank_count == 0 {
            self.profile.ranks.push(own);
        }
        self.all.unmatched_enters.add(counts.unmatched_enters);
        self.all.unmatched_leaves.add(counts.unmatched_leaves);
        self.all.unknown_peers += counts.unknown_peers;
        self.all.losses.append(&mut rank.counts.losses);
    }

    /// The profile, and the warnings.
    pub(super) fn finish(self) -> (Otf2Summary, Vec<String>) {
        let Self { trace, mut profile, all, counters, extras } = self;
        for totals in [&mut profile.functions, &mut profile.accelerator_functions] {
            let called =
                totals.iter_mut().zip(&trace.functions).filter(|(total, _)| total.calls > 0);
            called.for_each(|(total, function)| total.name = function.name.to_owned());
            totals.retain(|function| function.calls > 0);
            totals.sort_by(|left, right| right.exclusive.total_cmp(&left.exclusive));
        }
        profile.counters = counters.into_values().collect();
        let (mut warnings, unknown_peers) = (all.losses, all.unknown_peers);
        let (enters, leaves) = (all.unmatched_enters, all.unmatched_leaves);
        profile.problem = (!warnings.is_empty())
            .then(|| format!("events of {} are lost", counted(warnings.len() as u64, "location")));
        if warnings.len() > MOST_LOSSES_NAMED {
            warnings.truncate(MOST_LOSSES_NAMED);
            warnings.extend(profile.problem.iter().map(|problem| format!("in all, {problem}")));
        }
        let unmatched = |Unmatched { count, first }, kind: &str| {
            let (time, rank, function) = first?;
            let (name, seconds) = (trace.functions[function as usize].name, trace.seconds(time));
            let (count, which) =
                (counted(count, kind), if count > 1 { "the first is" } else { "it is" });
            Some(format!(
                "{count} left out; {which} that of {name} on rank {rank} at {seconds:.6} s"
            ))
        };
        warnings.extend(unmatched(enters, "unmatched Enter"));
        warnings.extend(unmatched(leaves, "unmatched Leave"));
        if unknown_peers > 0 {
            warnings.push(format!("{} left out of the matrix, since the definitions give no world rank for the receiver", counted(unknown_peers, "send")));
        }
        if let Some(first) = extras.first() {
            warnings.push(format!(
                "{} without a rank called MPI; they are numbered from {first} on",
                counted(extras.len() as u64, "location group")
            ));
        }
        if profile.ranks.iter().all(|rank| rank.mpi_calls == 0) {
            let is_filtered =
                trace.window != (i64::MIN..i64::MAX) || !trace.options.ranks.is_empty();
            let which = if is_filtered { " that pass the filters" } else { "" };
            warnings.push(format!("the trace has no MPI calls{which}"));
        }
        (profile, warnings)
    }
}
