//! The same tests on several machines, as ratios and with no verdict.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::branch_runs::History;
use crate::dataset::Trend;
use crate::judge::gate::Gate;
use crate::judge::note::{Names, Note};
use crate::judge::policy::Certainty;
use crate::support::{
    CodedNote, Error, Result, natural, quantile, short_commit, some_of, texts_and_codes,
};

#[derive(Serialize)]
pub(crate) struct SideBySide {
    /// The first is the one to which the ratios refer.
    pub(crate) machines: Vec<String>,
    pub(crate) rows: Vec<MachineRow>,
    pub(crate) notes: Vec<String>,
    pub(crate) coded_notes: Vec<CodedNote>,
}

/// One metric of one test. Its lists have an entry for each machine.
#[derive(Serialize)]
pub(crate) struct MachineRow {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rank: Option<u32>,
    pub(crate) metric: String,
    pub(crate) unit: Option<String>,
    pub(crate) better: Option<&'static str>,
    pub(crate) values: Vec<Option<f64>>,
    pub(crate) ratios: Vec<Option<f64>>,
}

/// What the values that are shown have been measured under.
#[derive(Default)]
struct Circumstances {
    commits: IndexSet<String>,
    busy_machines: BTreeSet<String>,
    metrics_in_other_units: BTreeSet<String>,
}

impl History {
    /// Takes the median of each series' latest `gate.new_runs`. The ratios refer to `gate.machine`,
    /// or `by_environment` to `gate.environment`, or else to the machine with the most series.
    pub(crate) fn side_by_side(&self, gate: &Gate, by_environment: bool) -> Result<SideBySide> {
        let mut reference = gate.machine.clone();
        let mut groups = IndexMap::<_, IndexMap<String, Trend>>::new();
        let mut counts = IndexMap::<String, usize>::new();
        for series in &self.dataset.series {
            let trend = Trend::new(&self.dataset, self.rows(series));
            let Some(trend) = trend.filter(|trend| !trend.values.is_empty()) else { continue };
            if gate.exclusion(trend.subject().name, trend.measure, std::iter::empty()).is_none() {
                let machine = trend.context(0).setup();
                if by_environment
                    && gate.environment.is_some()
                    && trend.context(0).environment == gate.environment
                {
                    reference.get_or_insert_with(|| machine.clone());
                }
                *counts.entry(machine.clone()).or_default() += 1;
                groups
                    .entry((series.key.test, series.key.metric))
                    .or_default()
                    .insert(machine, trend);
            }
        }
        counts.sort_by_cached_key(|name, count| {
            (reference.as_ref() != Some(name), std::cmp::Reverse(*count), name.clone())
        });
        let machines: Vec<String> = counts.into_keys().collect();
        if by_environment
            && (machines.len() < 2 || (gate.environment.is_some() && reference.is_none()))
        {
            let message = format!(
                "--by environment takes values from two environments or more, one of which --environment \
                 may name, and there is {}; give --environment when you record or add each",
                if machines.is_empty() { "none".to_owned() } else { some_of(&machines, 8) }
            );
            return Err(Error::refusal("too_few_environments", message));
        }
        self.check_machines(&machines, gate)?;

        let mut circumstances = Circumstances::default();
        let mut rows: Vec<_> = groups
            .values()
            .map(|trends| row(trends, &machines, gate, &mut circumstances))
            .collect();
        rows.sort_by_cached_key(|row| (natural(&row.name), row.rank));

        let Circumstances { commits, busy_machines, metrics_in_other_units } = circumstances;
        let mut notes =
            vec![Note::RatiosTo { runs: gate.new_runs.unwrap_or(1), machine: machines[0].clone() }];
        notes.extend(self.notes.iter().cloned());
        if commits.len() > 1 {
            let commits: Vec<String> =
                commits.iter().map(|commit| short_commit(commit, 7)).collect();
            notes.push(Note::SeveralCommits { commits: Names::new(&commits, 4) });
        }
        if !busy_machines.is_empty() {
            notes.push(Note::BusyMachines {
                machines: Names::new(&Vec::from_iter(busy_machines), 4),
            });
        }
        if !metrics_in_other_units.is_empty() {
            notes.push(Note::OtherUnitBeside {
                metrics: Names::new(&Vec::from_iter(metrics_in_other_units), 4),
            });
        }
        let (notes, coded_notes) = texts_and_codes(&notes);
        Ok(SideBySide { machines, rows, notes, coded_notes })
    }

    fn check_machines(&self, machines: &[String], gate: &Gate) -> Result<()> {
        let found = if machines.is_empty() { "none".to_owned() } else { some_of(machines, 8) };
        if machines.len() < 2 {
            let notes: String = self
                .note_texts()
                .iter()
                .map(|note| format!(". {}", note.trim_end_matches('.')))
                .collect();
            let message = format!(
                "--by machine takes values from two machines or more, and there is {found}; \
                 `history add --machine` names machines apart{notes}"
            );
            return Err(Error::refusal("too_few_machines", message));
        }
        match gate.machine.as_ref().filter(|wanted| **wanted != machines[0]) {
            Some(wanted) => Err(Error::refusal(
                "unknown_machine",
                format!("no value is from the machine {wanted:?}; there are {found}"),
            )),
            None => Ok(()),
        }
    }
}

fn row(
    trends: &IndexMap<String, Trend>,
    machines: &[String],
    gate: &Gate,
    circumstances: &mut Circumstances,
) -> MachineRow {
    let first = machines.iter().find_map(|machine| trends.get(machine)).unwrap_or(&trends[0]);
    let (subject, measure) = (first.subject(), first.measure);
    let mut value_on = |machine: &String| {
        let trend = trends.get(machine)?;
        let used =
            trend.values.len().saturating_sub(gate.new_runs.unwrap_or(1))..trend.values.len();
        for context in used.clone().map(|index| trend.context(index)) {
            circumstances.commits.extend(context.commit.clone());
            if context.is_busy {
                circumstances.busy_machines.insert(machine.clone());
            }
        }
        let factor = trend.measure.factor_to(measure);
        if factor.is_none() {
            circumstances.metrics_in_other_units.insert(measure.name.clone());
        }
        Some(factor? * quantile(&mut trend.values[used].to_vec(), 0.5))
    };
    let values: Vec<Option<f64>> = machines.iter().map(&mut value_on).collect();
    let ratio =
        |value: &Option<f64>| Some((*value)? / values[0]?).filter(|ratio| ratio.is_finite());
    let policy = gate.policy(subject.name, measure, first.measures());
    MachineRow {
        name: subject.name.to_owned(),
        rank: subject.rank,
        metric: measure.name.clone(),
        unit: measure.unit.clone(),
        better: (policy.certainty == Certainty::Stated).then(|| policy.better.as_str()),
        ratios: values.iter().map(ratio).collect(),
        values,
    }
}
