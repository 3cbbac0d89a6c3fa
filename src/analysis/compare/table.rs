//! A row as tables show it.

use super::Row;
use crate::support::{percent, quantity, with_rank};
#[cfg(feature = "cli")]
use {super::Verdict, crate::analysis::jobs::Share};

impl Row {
    #[cfg(feature = "cli")]
    pub(crate) const TITLES: [&str; 8] =
        ["verdict", "test", "metric", "base", "new", "change", "95% interval", "notes"];

    /// What it adds to its job. A rank that may fail the gate is listed before a slower one.
    #[cfg(feature = "cli")]
    pub(crate) fn share(&self) -> Share<'_> {
        let urgent = [Verdict::Regressed, Verdict::Inconclusive, Verdict::Missing];
        let urgency = urgent.iter().position(|it| *it == self.verdict).unwrap_or(urgent.len());
        Share { urgency, value: self.new, unit: self.unit.as_deref(), better: self.better }
    }

    /// As tables show it, under [`TITLES`](Self::TITLES).
    pub(crate) fn cells(&self) -> [String; 8] {
        let [base, new] = [self.base, self.new].map(|value| {
            value.map(|value| quantity(value, self.unit.as_deref().unwrap_or_default()))
        });
        let interval =
            self.interval.map(|(low, high)| format!("{} to {}", percent(low), percent(high)));
        let mut name = with_rank(&self.name, self.rank);
        name.extend(
            self.machine
                .iter()
                .filter(|_| self.shows_machine)
                .map(|machine| format!(" on {machine}")),
        );
        let [base, new, change, interval] =
            [base, new, self.change.map(percent), interval].map(Option::unwrap_or_default);
        [
            self.verdict.as_str().to_owned(),
            name,
            self.metric.clone(),
            base,
            new,
            change,
            interval,
            self.notes.join("; "),
        ]
    }
}
