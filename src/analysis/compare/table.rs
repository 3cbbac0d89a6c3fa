//! Verdicts as tables and headlines show them.

use super::{Comparison, Row, Verdict};
use crate::support::{counted, quantity, with_rank};

impl Verdict {
    pub(crate) const ALL: [Self; 6] = [
        Self::Regressed,
        Self::Inconclusive,
        Self::Missing,
        Self::Improved,
        Self::New,
        Self::Unchanged,
    ];
}

/// How many rows have each verdict. It displays as "2 regressed, 40 unchanged".
pub(crate) struct Tally([usize; Verdict::ALL.len()]);

impl FromIterator<Verdict> for Tally {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        let mut tally = Self(Default::default());
        verdicts.into_iter().for_each(|verdict| tally.0[verdict as usize] += 1);
        tally
    }
}

impl Tally {
    pub(crate) fn count(&self, verdict: Verdict) -> usize {
        self.0[verdict as usize]
    }

    pub(crate) fn headline(&self) -> String {
        match (self.count(Verdict::Regressed), self.count(Verdict::Inconclusive)) {
            (0, 0) => "No regression".to_owned(),
            (0, _) => "No clear regression".to_owned(),
            (count, _) => counted(count as u64, "regression"),
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let counts = self.0.iter().zip(Verdict::ALL).filter(|(count, _)| **count > 0);
        formatter.pad(
            &Vec::from_iter(counts.map(|(count, verdict)| format!("{count} {}", verdict.as_str())))
                .join(", "),
        )
    }
}

impl Comparison {
    pub(crate) fn tally(&self) -> Tally {
        self.rows.iter().map(|row| row.verdict).collect()
    }
}

impl Row {
    pub(crate) const TITLES: [&str; 8] =
        ["verdict", "test", "metric", "base", "new", "change", "95% interval", "notes"];

    /// As tables show it, under [`TITLES`](Self::TITLES).
    pub(crate) fn cells(&self) -> [String; 8] {
        let percent = |share: f64| {
            if share.abs() < 1e4 {
                format!("{:+.1}%", 100.0 * share + 0.0)
            } else {
                format!("{:+.1e}%", 100.0 * share)
            }
        };
        let [base, new] = [self.base, self.new].map(|value| {
            value.map(|value| quantity(value, self.unit.as_deref().unwrap_or_default()))
        });
        let interval =
            self.interval.map(|(low, high)| format!("{} to {}", percent(low), percent(high)));
        let name = with_rank(&self.name, self.rank);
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
