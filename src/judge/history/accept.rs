//! Finds the tests and the regressions that a user names.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::branch_runs::History;
use super::change::Change;
use super::finding::Finding;
use super::findings::Findings;
use super::judged::Judged;
use crate::dataset::decisions::{Acceptance, Renaming};
use crate::dataset::{Context, VALID};
use crate::judge::gate::Gate;
use crate::model::Timestamp;
use crate::support::{Error, Result, is_match, some_of};

const SAME_OPTIONS: &str = "give the --limit or --config with which `history changes` found it";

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
    fn is_requested(request: &Request, change: &Change) -> bool {
        is_match(request.test, &change.name)
            && is_wanted(request.metric, Some(&change.metric))
            && is_wanted(request.machine, change.machine.as_deref())
            && is_wanted(request.environment, change.environment.as_deref())
    }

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

    pub(crate) fn no_series(&self, pattern: &str) -> Error {
        let mut names = Vec::from_iter(self.test_names());
        let wanted = pattern.trim_matches('*').to_lowercase();
        names.sort_by_cached_key(|name| (!name.to_lowercase().contains(&wanted), *name));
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

    /// The open regressions and suspects that match.
    pub(crate) fn regressions<'f>(
        &self,
        findings: &'f Findings,
        request: &Request,
        at: Option<&str>,
        on: Option<Timestamp>,
    ) -> Result<Vec<&'f Change>> {
        let runs = at.map(|at| self.runs_named(at)).transpose()?;
        let all = findings.changes.iter().chain(&findings.suspects);
        let mut found: Vec<&Change> = all
            .filter(|change| change.is_open_regression() && Self::is_requested(request, change))
            .collect();
        found.retain(|change| on.is_none_or(|on| on.unix_micros() == change.time.unix_micros()));
        if let Some(runs) = runs {
            let is_exact = |change: &Change| Some(&*change.run_id) == at;
            let with_exact: HashSet<usize> = found
                .iter()
                .filter(|change| is_exact(change))
                .map(|change| change.series)
                .collect();
            let is_near = |change: &Change| {
                !with_exact.contains(&change.series)
                    && runs.iter().any(|run| change.around.contains(run))
            };
            found.retain(|change| is_exact(change) || is_near(change));
        }
        if found.is_empty() {
            self.count_matching(request.test)?;
            let place = at.map_or(String::new(), |at| format!(" at {at}"));
            let message =
                format!("{:?} has no open regression{place}; {SAME_OPTIONS}", request.test);
            return Err(Error::refusal("nothing_to_accept", message));
        }
        found.sort_by_key(|change| (change.series, change.between.start));
        Ok(found)
    }

    fn test_names(&self) -> BTreeSet<&str> {
        let name = |test| self.dataset.subject(self.last_row(&self.dataset.series[test])).name;
        self.dataset.tests().map(name).collect()
    }

    /// How many tests a pattern matches. It is an error if there is none.
    pub(crate) fn count_matching(&self, pattern: &str) -> Result<usize> {
        match self.test_names().into_iter().filter(|name| is_match(pattern, name)).count() {
            0 => Err(self.no_series(pattern)),
            count => Ok(count),
        }
    }

    /// How many tests get another name. It is an error if there is none.
    pub(crate) fn count_renamed(&self, renaming: &Renaming) -> Result<usize> {
        match self
            .test_names()
            .into_iter()
            .filter(|name| renaming.apply((*name).to_owned()) != *name)
            .count()
        {
            0 => Err(self.no_series(&renaming.from)),
            count => Ok(count),
        }
    }

    /// The decision that accepts each change. `finding` is the id of the one that they make up.
    pub(crate) fn acceptances(
        &self,
        changes: &[&Change],
        reason: &str,
        finding: Option<&str>,
    ) -> Vec<Acceptance> {
        // For each run id, its one time, or `None` if several runs have it.
        let mut times = HashMap::<&str, Option<i64>>::default();
        for context in self.contexts() {
            times
                .entry(&context.run_id)
                .or_insert(Some(context.time))
                .take_if(|time| *time != context.time);
        }
        let acceptance = |change: &&Change| Acceptance {
            test: change.name.clone(),
            metric: Some(change.metric.clone()),
            machine: change.machine.clone(),
            environment: change.environment.clone(),
            at: Some(change.run_id.clone()),
            on: times[&*change.run_id].is_none().then_some(change.time),
            until: Some(Timestamp::from_unix_micros(change.seen_until)),
            date: Some(Timestamp::now()),
            reason: reason.to_owned(),
            finding: finding.map(str::to_owned),
        };
        changes.iter().map(acceptance).collect()
    }
}

impl Findings {
    /// The open regressions of the finding with this id.
    pub(crate) fn regressions_of(&self, id: &str) -> Result<Vec<&Change>> {
        // Another copy of the history may call it after another of its changes.
        let has_change =
            |finding: &&Finding| finding.changes.iter().any(|index| self.changes[*index].id == id);
        let named = self.findings.iter().find(|finding| finding.id == id);
        let Some(finding) = named.or_else(|| self.findings.iter().find(has_change)) else {
            return Err(Error::refusal(
                "unknown_finding",
                format!("the history has no finding {id:?}; {SAME_OPTIONS}"),
            ));
        };
        let open: Vec<&Change> = finding
            .changes
            .iter()
            .map(|index| &self.changes[*index])
            .filter(|change| change.is_open_regression())
            .collect();
        if open.is_empty() {
            return Err(Error::refusal(
                "nothing_to_accept",
                format!("the finding {id} is no open regression"),
            ));
        }
        Ok(open)
    }
}
