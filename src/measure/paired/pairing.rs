//! The options of a paired run.

use std::path::PathBuf;
use std::time::Duration;

use super::event::Event;
use super::profiling::Profiling;
use crate::judge::compare::Row;
use crate::measure::Warning;
use crate::measure::assignments::Assignment;
use crate::measure::command::{Invocation, Job, RESOURCES};
use crate::model::Derived;
use crate::session::SessionBuilder;

#[derive(Clone, Copy)]
pub(crate) struct RoundLimits {
    pub(crate) least: u32,
    pub(crate) most: u32,
    /// No round begins that would end later than this after the first began.
    pub(crate) budget: Option<Duration>,
}

impl RoundLimits {
    /// Whether one more round would end after the budget, if so many have taken this long.
    pub(crate) fn is_spent(&self, rounds: u32, taken: Duration) -> bool {
        let next_end = taken.mul_f64(f64::from(rounds + 1) / f64::from(rounds));
        self.budget.is_some_and(|budget| next_end > budget)
    }
}

pub(crate) struct Pairing<'a> {
    /// How each side is run. The side's own command takes the place of this one's.
    pub(crate) job: Job,
    /// The base's server, if it is not the job's.
    pub(crate) base_server: Option<Invocation>,
    pub(crate) derived: Vec<Derived>,
    pub(crate) rounds: RoundLimits,
    /// Decides the order within the pairs. Without it, each run draws its own.
    pub(crate) seed: Option<u64>,
    /// How the sides are profiled after their verdict, if at all.
    pub(crate) profiling: Option<Profiling>,
    /// The test's name, if that is not to be the commands.
    pub(crate) name: Option<String>,
    pub(crate) assignments: &'a [Assignment],
    pub(crate) session: SessionBuilder,
    /// The run directory of that session.
    pub(crate) output: PathBuf,
    /// A run's id is this with a random suffix.
    pub(crate) run_id_prefix: String,
    /// The folder in which worktrees stay with their builds, for later commands.
    pub(crate) kept_builds: Option<PathBuf>,
    /// Differs between two pairings that would record different results of one command.
    pub(crate) fingerprint: String,
    pub(crate) report: &'a dyn Fn(Event),
}

impl Pairing<'_> {
    pub(super) fn warn(&self, warning: Warning) {
        (self.report)(Event::Warning(warning));
    }
}

/// The first row of a metric of the user's, or else of the wall time, or else of another resource.
pub(crate) fn foremost<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<&'a Row> {
    rows.min_by_key(|row| RESOURCES.iter().position(|(name, _)| row.metric == *name))
}
