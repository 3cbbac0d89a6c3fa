//! Finds the tests and the regressions that a user names.

use super::judge::Judged;
use super::series::History;
use super::{Change, Status};
use crate::analysis::gate::Gate;
use crate::formats::table::{Context, VALID};
use crate::history_store::decisions::Acceptance;
use crate::model::Timestamp;
use crate::support::{Error, Result, is_match, some_of};

/// Some series of a history.
pub(crate) struct Request<'a> {
    pub(crate) test: &'a str,
    pub(crate) metric: Option<&'a str>,
    pub(crate) machine: Option<&'a str>,
}

/// A series, and the runs in which its test gave no valid value.
pub(crate) struct Shown<'a> {
    pub(crate) judged: Judged<'a>,
    others: Vec<(u32, &'a str)>,
}

impl<'a> Shown<'a> {
    /// Each run in order, with its value and state.
    pub(crate) fn runs(&self) -> Vec<(&'a Context, Option<f64>, &'a str)> {
        let trend = &self.judged.trend;
        let valid = trend
            .places
            .iter()
            .zip(&trend.values)
            .map(|(place, value)| (*place, Some(*value), VALID));
        let mut runs = Vec::from_iter(
            self.others.iter().map(|(place, state)| (*place, None, *state)).chain(valid),
        );
        runs.sort_by_key(|(place, ..)| *place);
        runs.into_iter()
            .map(|(place, value, state)| (&trend.history.contexts[place as usize], value, state))
            .collect()
    }
}

impl History {
    /// The series that match. It is an error if there is none.
    pub(crate) fn find(&self, request: &Request, gate: &Gate) -> Result<Vec<Shown<'_>>> {
        let mut found = Vec::new();
        for test in self.tests() {
            let all = &self.series[test.clone()];
            let (first, context) =
                (self.subject(&all[0].rows[0]), &self.contexts[all[0].rows[0].context as usize]);
            if !is_match(request.test, &first.name)
                || request.machine.is_some_and(|wanted| {
                    !is_match(wanted, context.machine.as_deref().unwrap_or_default())
                })
            {
                continue;
            }
            let states =
                all.iter().filter(|series| series.metric.is_none()).flat_map(|series| &series.rows);
            let mut states =
                Vec::from_iter(states.map(|row| (row.context, self.subject(row).state.as_str())));
            states.dedup();
            let is_wanted = |judged: &Judged| {
                request
                    .metric
                    .zip(judged.trend.subject.metric.as_deref())
                    .is_none_or(|(wanted, own)| is_match(wanted, own))
            };
            found.extend(
                test.filter_map(|number| self.judge(number, all, gate))
                    .filter(is_wanted)
                    .map(|judged| Shown { judged, others: states.clone() }),
            );
        }
        if found.is_empty() {
            let mut names =
                Vec::from_iter(self.subjects.iter().map(|subject| subject.name.as_str()));
            let wanted = request.test.trim_matches('*').to_lowercase();
            names.sort_by_key(|name| (!name.to_lowercase().contains(&wanted), *name));
            names.dedup();
            return Err(Error::Usage(format!(
                "no series with a value matches {:?}, in which * is any text; the tests are {}",
                request.test,
                some_of(&names, 3)
            )));
        }
        Ok(found)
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
        let is_named = |place: &usize| {
            let context = &self.contexts[*place];
            at.is_some_and(|at| {
                at == context.run_id
                    || (at.len() >= 7
                        && context.commit.as_ref().is_some_and(|commit| commit.starts_with(at)))
            })
        };
        let runs =
            Vec::from_iter((0..self.contexts.len()).filter(is_named).map(|place| self.runs[place]));
        if let Some(at) = at.filter(|_| runs.is_empty()) {
            return Err(Error::Usage(format!(
                "the history has no run or commit {at:?}; `perfscribe history show` lists a test's runs"
            )));
        }
        let mut accepted = Vec::new();
        for Shown { judged, .. } in self.find(request, gate)? {
            let mut changes =
                Vec::from_iter(judged.changes().into_iter().filter(Change::is_open_regression));
            changes.extend(judged.suspect().filter(|suspect| suspect.status == Status::Open));
            changes
                .retain(|change| on.is_none_or(|on| on.unix_micros() == change.time.unix_micros()));
            if at.is_some() {
                let is_exact = |change: &Change| Some(&*change.run_id) == at;
                let has_exact = changes.iter().any(is_exact);
                changes.retain(|change| {
                    if has_exact {
                        is_exact(change)
                    } else {
                        runs.iter()
                            .any(|run| change.around.contains(run) || change.begins.1.contains(run))
                    }
                });
            }
            let until = Timestamp::from_unix_micros(
                judged.trend.context(judged.trend.values.len() - 1).time,
            );
            accepted.extend(changes.into_iter().map(|change| {
                let is_namesake = |context: &Context| {
                    context.run_id == change.run_id && context.time != change.time.unix_micros()
                };
                let acceptance = Acceptance {
                    test: change.name.clone(),
                    metric: Some(change.metric.clone()),
                    machine: change.machine.clone(),
                    at: Some(change.run_id.clone()),
                    on: self.contexts.iter().any(is_namesake).then_some(change.time),
                    until: Some(until),
                    date: Some(Timestamp::now()),
                    reason: reason.to_owned(),
                };
                (change, acceptance)
            }));
        }
        if accepted.is_empty() {
            let place = at.map_or(String::new(), |at| format!(" at {at}"));
            return Err(Error::Usage(format!(
                "{:?} has no open regression{place}; give the --limit or --config with which `history changes` found it",
                request.test
            )));
        }
        Ok(accepted)
    }
}
