//! Finds the tests and the regressions that a user names.

use foldhash::HashMap;

use super::branch_runs::History;
use super::change::{Change, Status};
use super::judged::Judged;
use crate::dataset::decisions::Acceptance;
use crate::dataset::{Context, VALID};
use crate::judge::gate::Gate;
use crate::model::Timestamp;
use crate::support::{Error, Result, is_match, some_of};

/// Some series of a history.
pub(crate) struct Request<'a> {
    pub(crate) test: &'a str,
    pub(crate) metric: Option<&'a str>,
    pub(crate) machine: Option<&'a str>,
    pub(crate) environment: Option<&'a str>,
}

/// A series, and the runs in which its test gave no valid value.
pub(crate) struct Shown<'a> {
    pub(crate) judged: Judged<'a>,
    /// The index of each such context, with the test's state.
    others: Vec<(u32, &'a str)>,
}

impl<'a> Shown<'a> {
    /// Each run in order, with its value and state.
    pub(crate) fn runs(&self) -> Vec<(&'a Context, Option<f64>, &'a str)> {
        let trend = &self.judged.trend;
        let valid = trend
            .contexts
            .iter()
            .zip(&trend.values)
            .map(|(context, value)| (*context, Some(*value), VALID));
        let others = self.others.iter().map(|(context, state)| (*context, None, *state));
        let mut runs: Vec<_> = others.chain(valid).collect();
        runs.sort_by_key(|(context, ..)| *context);
        runs.into_iter()
            .map(|(context, value, state)| {
                (&trend.dataset.contexts[context as usize], value, state)
            })
            .collect()
    }
}

fn is_wanted(pattern: Option<&str>, name: Option<&str>) -> bool {
    pattern.is_none_or(|pattern| is_match(pattern, name.unwrap_or_default()))
}

impl History {
    /// The series that match. It is an error if there is none.
    pub(crate) fn find(&self, request: &Request, gate: &Gate) -> Result<Vec<Shown<'_>>> {
        let dataset = &self.dataset;
        let mut found = Vec::new();
        for test in dataset.tests() {
            let all = &dataset.series[test.clone()];
            let last = self.last_row(all);
            let context = dataset.context(last);
            if !is_match(request.test, dataset.subject(last).name)
                || !is_wanted(request.machine, context.machine.as_deref())
                || !is_wanted(request.environment, context.environment.as_deref())
            {
                continue;
            }
            let rows = all
                .iter()
                .filter(|series| series.key.metric.is_none())
                .flat_map(|series| self.rows(series));
            let mut others: Vec<_> =
                rows.map(|row| (row.context, dataset.ending(row).state.as_str())).collect();
            others.dedup();
            for judged in test.filter_map(|number| self.judge(number, all, gate)) {
                if is_wanted(request.metric, Some(&judged.trend.measure.name)) {
                    found.push(Shown { judged, others: others.clone() });
                }
            }
        }
        if found.is_empty() { Err(self.no_series(request.test)) } else { Ok(found) }
    }

    fn no_series(&self, pattern: &str) -> Error {
        let name = |test| self.dataset.subject(self.last_row(&self.dataset.series[test])).name;
        let mut names: Vec<&str> = self.dataset.tests().map(name).collect();
        let wanted = pattern.trim_matches('*').to_lowercase();
        names.sort_by_cached_key(|name| (!name.to_lowercase().contains(&wanted), *name));
        names.dedup();
        let names = some_of(&names, 3);
        let message = format!(
            "no series with a value matches {pattern:?}, in which * is any text; the tests are {names}"
        );
        Error::refusal("no_series_matches", message)
    }

    /// The numbers of the runs with this id, or of this commit. It is an error if there is none.
    fn runs_named(&self, name: &str) -> Result<Vec<u32>> {
        let is_named = |context: &Context| {
            let is_commit = name.len() >= 7
                && context.commit.as_ref().is_some_and(|commit| commit.starts_with(name));
            name == context.run_id || is_commit
        };
        let named =
            self.contexts().iter().zip(&self.dataset.runs).filter(|(context, _)| is_named(context));
        let runs: Vec<u32> = named.map(|(_, run)| *run).collect();
        if runs.is_empty() {
            let message = format!(
                "the history has no run or commit {name:?}; `perfscribe history show` lists a test's runs"
            );
            return Err(Error::refusal("unknown_run", message));
        }
        Ok(runs)
    }

    /// The open regressions and suspects that match, each with the decision that accepts it.
    pub(crate) fn acceptances(
        &self,
        request: &Request,
        at: Option<&str>,
        on: Option<Timestamp>,
        reason: &str,
        gate: &Gate,
    ) -> Result<Vec<(Change, Acceptance)>> {
        let runs = at.map(|at| self.runs_named(at)).transpose()?;
        // For each run id, its one time, or `None` if several runs have it.
        let mut times = HashMap::<&str, Option<i64>>::default();
        for context in self.contexts() {
            times
                .entry(&context.run_id)
                .or_insert(Some(context.time))
                .take_if(|time| *time != context.time);
        }
        let mut accepted = Vec::new();
        for Shown { judged, .. } in self.find(request, gate)? {
            let mut changes = judged.changes();
            changes.retain(Change::is_open_regression);
            changes.extend(judged.suspect().filter(|suspect| suspect.status == Status::Open));
            changes
                .retain(|change| on.is_none_or(|on| on.unix_micros() == change.time.unix_micros()));
            let is_exact = |change: &Change| Some(&*change.run_id) == at;
            if changes.iter().any(is_exact) {
                changes.retain(is_exact);
            } else if let Some(runs) = &runs {
                changes.retain(|change| {
                    runs.iter()
                        .any(|run| change.around.contains(run) || change.begins.1.contains(run))
                });
            }
            let until = judged.trend.context(judged.trend.values.len() - 1).time;
            for change in changes {
                let acceptance = Acceptance {
                    test: change.name.clone(),
                    metric: Some(change.metric.clone()),
                    machine: change.machine.clone(),
                    environment: change.environment.clone(),
                    at: Some(change.run_id.clone()),
                    on: times[&*change.run_id].is_none().then_some(change.time),
                    until: Some(Timestamp::from_unix_micros(until)),
                    date: Some(Timestamp::now()),
                    reason: reason.to_owned(),
                };
                accepted.push((change, acceptance));
            }
        }
        if accepted.is_empty() {
            let place = at.map_or(String::new(), |at| format!(" at {at}"));
            let message = format!(
                "{:?} has no open regression{place}; give the --limit or --config with which `history changes` found it",
                request.test
            );
            return Err(Error::refusal("nothing_to_accept", message));
        }
        Ok(accepted)
    }
}
