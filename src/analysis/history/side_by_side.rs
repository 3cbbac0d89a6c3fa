//! The same tests on several machines, as ratios and with no verdict.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::series::{History, Trend};
use crate::analysis::gate::Gate;
use crate::support::{Error, Result, quantile, short_commit, some_of};

#[derive(Serialize)]
pub(crate) struct SideBySide {
    /// The first is the one to which the ratios refer.
    pub(crate) machines: Vec<String>,
    pub(crate) rows: Vec<MachineRow>,
    pub(crate) notes: Vec<String>,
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

impl History {
    /// Takes the median of each series' latest `gate.new_runs`. The ratios refer to `gate.machine`,
    /// or else to the machine with the most series.
    pub(crate) fn side_by_side(&self, gate: &Gate) -> Result<SideBySide> {
        let mut groups = IndexMap::<_, IndexMap<String, Trend>>::new();
        let mut counts = IndexMap::<String, usize>::new();
        for (series, trend) in self.series.iter().filter_map(|it| Some((it, self.trend(it)?))) {
            let (metric, machine) = (trend.metric().name, trend.context(0).place());
            if gate.selects(&metric) && gate.rule(&trend.subject.name, &metric).ignore != Some(true)
            {
                *counts.entry(machine.clone()).or_default() += 1;
                groups.entry((series.test, series.metric)).or_default().insert(machine, trend);
            }
        }
        counts.sort_by_cached_key(|name, count| {
            (gate.machine.as_ref() != Some(name), !*count, name.clone())
        });
        let machines = Vec::from_iter(counts.into_keys());
        let found = if machines.is_empty() { "none".to_owned() } else { some_of(&machines, 8) };
        if machines.len() < 2 {
            return Err(Error::Usage(format!(
                "--by machine takes values from two machines or more, and there is {found}; \
                 `history add --machine` names machines apart{}",
                String::from_iter(
                    self.notes.iter().map(|note| format!(". {}", note.trim_end_matches('.')))
                )
            )));
        } else if let Some(wanted) = gate.machine.as_ref().filter(|wanted| **wanted != machines[0])
        {
            return Err(Error::Usage(format!(
                "no value is from the machine {wanted:?}; there are {found}"
            )));
        }

        let (mut commits, mut busy, mut other_units) =
            (IndexSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut row = |trends: &IndexMap<String, Trend>| {
            let first =
                machines.iter().find_map(|machine| trends.get(machine)).unwrap_or(&trends[0]);
            let (subject, metric) = (first.subject, first.metric());
            let values = Vec::from_iter(machines.iter().map(|machine| {
                let trend = trends.get(machine)?;
                let used = trend.values.len().saturating_sub(gate.new_runs.unwrap_or(1))
                    ..trend.values.len();
                for context in used.clone().map(|index| trend.context(index)) {
                    commits.extend(context.commit.clone());
                    busy.extend(context.is_busy.then_some(machine));
                }
                let factor = trend.metric().factor_to(&metric);
                other_units.extend(factor.is_none().then(|| metric.name.clone()));
                Some(factor? * quantile(&mut trend.values[used].to_vec(), 0.5))
            }));
            let ratio =
                |value: &Option<f64>| Some((*value)? / values[0]?).filter(|it| it.is_finite());
            let better = gate.rule(&subject.name, &metric.name).better.or(metric.better);
            MachineRow {
                name: subject.name.clone(),
                rank: subject.rank,
                metric: metric.name,
                unit: metric.unit,
                better: better.map(|better| better.as_str()),
                ratios: values.iter().map(ratio).collect(),
                values,
            }
        };
        let mut rows = Vec::from_iter(groups.values().map(&mut row));
        rows.sort_by(|left, right| (&left.name, left.rank).cmp(&(&right.name, right.rank)));

        let commits = Vec::from_iter(commits.iter().map(|commit| short_commit(commit, 7)));
        let [busy, other_units] =
            [some_of(&Vec::from_iter(busy), 4), some_of(&Vec::from_iter(other_units), 4)];
        let notes = [
            (commits.len() > 1).then(|| {
                format!(
                    "The values are from several commits ({}), so the code may differ too.",
                    some_of(&commits, 4)
                )
            }),
            (!busy.is_empty()).then(|| format!("The machine was busy for some values of {busy}.")),
            (!other_units.is_empty()).then(|| {
                format!("Values of {other_units} in a unit of another kind are left out.")
            }),
        ];
        Ok(SideBySide {
            machines,
            rows,
            notes: self.notes.iter().cloned().chain(notes.into_iter().flatten()).collect(),
        })
    }
}
