//! A history as the base: a run is judged against the branch's current level, and not failed for its faults.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashSet;

use super::evidence::Pending;
use super::notes::Remark;
use super::selection::Loaded;
use super::sides::Sides;
use super::{Evidence, Gate, Row, Verdict};
use crate::analysis::history::{History, OnMain};
use crate::analysis::load::tables::Kind;
use crate::formats::table::Context;
use crate::model::{Better, Metric};
use crate::support::{Error, Progress, Result, is_match, some_of};

/// A value that the branch has reached so often of late is one of its modes.
const USUAL_VISITS: usize = 3;

/// The paths that are histories or tables, and the others.
pub(super) fn histories(paths: &[PathBuf]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    paths.iter().cloned().partition(|path| Kind::of(path).is_some())
}

impl Sides {
    /// The runs of the current levels, on the new side's machines and without the new side's own.
    pub(super) fn read_histories<D>(
        &mut self,
        paths: &[PathBuf],
        new: &[Loaded<D>],
        gate: &Gate,
    ) -> Result<Vec<Loaded<D>>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let own = HashSet::from_iter(
            new.iter().map(|loaded| (loaded.run.run_id.as_str(), loaded.run.began())),
        );
        let is_other_run = |context: &Context| {
            let is_own = |time| own.contains(&(&*context.run_id, time));
            !is_own(Some(context.time))
                && (!is_own(None) || new.iter().all(|loaded| loaded.recorded_at().is_none()))
        };
        let mut history = History::load_with(
            paths,
            gate.branch.as_deref(),
            &gate.derived,
            &is_other_run,
            &Progress::default(),
        )?;
        self.warnings.append(&mut history.warnings);
        let cpu = new.iter().flat_map(|it| &it.run.sessions).find_map(|it| it.cpu_model());
        let without_gpu = &history.machine_without_gpu(cpu);
        let gpus = new.iter().flat_map(|loaded| {
            let of_session =
                loaded.run.sessions.iter().find_map(|session| session.device_subtype());
            BTreeSet::from_iter(
                loaded
                    .attempts()
                    .map(|attempt| self.catalog.conditions(attempt.conditions).machine.as_ref()),
            )
            .into_iter()
            .map(move |gpu| gpu.cloned().or(of_session.clone()).or(without_gpu.clone()))
        });
        let wanted = gate
            .machine
            .clone()
            .map_or_else(|| BTreeSet::from_iter(gpus), |machine| [Some(machine)].into());
        let stored = history.machines();
        let mut machines = BTreeSet::from_iter(
            wanted.iter().map(Option::as_deref).filter(|machine| stored.contains(machine)),
        );
        let names = some_of(
            &Vec::from_iter(stored.iter().map(|machine| machine.unwrap_or("an unnamed one"))),
            5,
        );
        let is_renamed = gate.machine.is_some() || machines.is_empty();
        if machines.is_empty() && !stored.is_empty() {
            if stored.len() > 1 || gate.machine.is_some() {
                return Err(Error::Usage(format!(
                    "the history's machines are {names}; choose the new side's with --machine"
                )));
            }
            self.notes.push(format!(
                "The new side is assumed to be of the history's one machine, {names}."
            ));
            machines = stored.clone();
        }
        let attempts = new.iter().flat_map(Loaded::attempts);
        let running = attempts.map(|attempt| self.catalog.text(attempt.name)).collect();
        let mut base = history.as_base(gate, &machines, is_renamed, &running);
        self.notes.append(&mut base.notes);
        let runs = std::mem::take(&mut base.runs).iter().map(|run| self.held(run, true)).collect();
        self.history = base;
        runs
    }

    pub(super) fn is_quarantined(&self, test: &str) -> bool {
        self.history.quarantined.iter().any(|pattern| is_match(pattern, test))
    }
}

impl Pending {
    /// `base` is the base's machine, and `metric` gives the row's unit.
    pub(super) fn allow_for_branch(
        &mut self,
        sides: &Sides,
        base: Option<&String>,
        metric: &Metric,
    ) {
        let Row { name, rank, .. } = &self.row;
        let key = || (name.clone(), rank.unwrap_or(0), base.cloned(), metric.identity());
        let Some(branch) = (!sides.history.metrics.is_empty())
            .then(|| sides.history.metrics.get(&key()))
            .flatten()
        else {
            return;
        };
        if self.row.evidence == Some(Evidence::Failure) {
            if branch.is_failing {
                (self.row.verdict, self.row.evidence) = (Verdict::Unchanged, None);
                self.remark(Remark::OfBranch, "it fails in the history's latest run too");
            }
            return;
        }
        branch.note.iter().for_each(|note| self.remark(Remark::OfBranch, note));
        let value = self
            .row
            .new
            .zip(metric.factor_to(&branch.metric))
            .map(|(value, factor)| value * factor);
        if let Some(value) = value.filter(|_| self.row.verdict == Verdict::Regressed) {
            self.excuse(branch, value);
        }
    }

    fn excuse(&mut self, branch: &OnMain, value: f64) {
        let sign = if self.row.better == Better::Lower { 1.0 } else { -1.0 };
        let is_near = |own: &&f64| (value - **own).abs() <= branch.limit / 2.0 * own.abs();
        if branch.suspected.is_some_and(|level| sign * (value - level) < branch.limit * level.abs())
        {
            self.leave_open("no worse than the history's latest runs");
            self.row.verdict = Verdict::Unchanged;
            let level = branch.suspected.zip(self.row.new).map(|(level, own)| level * own / value);
            self.keep(|used| used.latest_level = level.filter(|level| level.is_finite()));
        } else if branch.values.iter().filter(is_near).count() >= USUAL_VISITS {
            self.leave_open("the history often has this value too; more runs would settle it");
        }
    }
}
