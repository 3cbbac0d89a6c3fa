//! What became of each part.

use std::path::PathBuf;

use serde::Serialize;

use super::stacks::Stacks;
use crate::model::{PartId, PartKind, conversion_factor, name_within};
use crate::support::{CodedNote, figure, quantity, some_of};

/// How a part's time came to change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Only the new side has it.
    New,
    /// Only the base has it.
    Gone,
    /// It does the work of the parts that it [replaces](PartChange::replaces).
    Swapped,
    /// It is called more often.
    MoreCalls,
    /// It is called less often.
    FewerCalls,
    /// Each call takes longer.
    SlowerCalls,
    /// Each call takes less time.
    FasterCalls,
    /// It is called more often, and each call takes longer.
    MoreAndSlowerCalls,
    /// It takes longer, and its calls are not known.
    Slower,
    /// It takes less time, and its calls are not known.
    Faster,
    /// It moved by too little, or by no more than its noise.
    Unchanged,
}

/// One part, on both sides.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PartChange {
    /// The test that it is of. A profile's file does not tell.
    pub test: Option<String>,
    /// Its kind and name.
    #[serde(flatten)]
    pub id: PartId,
    /// The median of its own time in the base, for one step if steps are marked.
    pub base: f64,
    /// The same on the new side.
    pub new: f64,
    /// The difference.
    pub added: f64,
    /// Their unit, which is `s` unless the parts are counts or a team's own timers.
    pub unit: Option<String>,
    /// Its calls in the base and on the new side.
    pub calls: Option<(f64, f64)>,
    /// How it came to change.
    pub reason: Reason,
    /// Half the width of the 95% interval of `added`, where a side has several profiles.
    pub noise: Option<f64>,
    /// How much of the whole change it accounts for: 0.8 is 80%.
    pub share: Option<f64>,
    /// The base's parts whose work it does now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    /// The chain of callers through which most of its change came, the nearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<String>,
    /// The marked range in which most of it lies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    /// The longer names that its name stands for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub full_names: Vec<String>,
}

/// Such as `+10 ms`.
pub(crate) fn signed(value: f64, unit: Option<&str>) -> String {
    let sign = if value > 0.0 { "+" } else { "" };
    format!("{sign}{}", amount(value, unit))
}

/// A time in the unit that suits it, or a count such as `1.5 M instructions`.
pub(crate) fn amount(value: f64, unit: Option<&str>) -> String {
    let unit = unit.unwrap_or_default();
    if value.abs() >= 1e6 && conversion_factor(Some(unit), Some("s")).is_none() {
        return format!("{} {unit}", quantity(value, "")).trim_end().to_owned();
    }
    quantity(value, unit)
}

impl PartChange {
    pub(crate) fn is_cause(&self) -> bool {
        self.added > 0.0 && self.reason != Reason::Unchanged
    }

    /// Its name, as the subject of a sentence.
    pub(crate) fn subject(&self) -> String {
        const LONGEST_NAME: usize = 80;
        let id = PartId { name: name_within(&self.id.name, LONGEST_NAME), ..self.id.clone() };
        match id.kind {
            PartKind::Idle => format!("GPU idle time in {id}"),
            _ => id.to_string(),
        }
    }

    /// Such as "60 more calls". It is empty where the figures say it all.
    pub(crate) fn how(&self) -> String {
        let calls = |count: f64, word: &str| {
            format!("{}{word} call{}", figure(count), if count == 1.0 { "" } else { "s" })
        };
        let (base_calls, new_calls) = self.calls.unwrap_or_default();
        let more = || calls(new_calls - base_calls, " more");
        let each = || {
            let [base, new] = [self.base / base_calls, self.new / new_calls]
                .map(|time| amount(time, self.unit.as_deref()));
            format!("{base} to {new} a call")
        };
        match self.reason {
            Reason::New if new_calls > 0.0 => format!("new, with {}", calls(new_calls, "")),
            Reason::New => "new".to_owned(),
            Reason::Gone => "gone".to_owned(),
            Reason::Swapped if self.replaces.is_empty() => "swapped for another variant".to_owned(),
            Reason::Swapped if self.id.kind == PartKind::Operator && self.replaces.len() > 1 => {
                format!("swapped: it ran {}", some_of(&self.replaces, 1))
            }
            Reason::Swapped => format!("swapped in for {}", some_of(&self.replaces, 1)),
            Reason::MoreCalls => more(),
            Reason::FewerCalls => calls(base_calls - new_calls, " fewer"),
            Reason::SlowerCalls => format!("slower calls, {}", each()),
            Reason::FasterCalls => format!("faster calls, {}", each()),
            Reason::MoreAndSlowerCalls => format!("{} and slower ones, {}", more(), each()),
            Reason::Slower | Reason::Faster | Reason::Unchanged => String::new(),
        }
    }

    /// Such as "60 more calls; called from clone, from forward".
    pub(crate) fn details(&self) -> String {
        let mut details = vec![self.how()];
        if !self.callers.is_empty() {
            details.push(format!("called from {}", self.callers.join(", from ")));
        }
        details.extend(self.range.iter().map(|range| format!("within {range}")));
        details.retain(|detail| !detail.is_empty());
        details.join("; ")
    }

    /// Such as "aten::copy_ +10 ms (83% of it; 60 more calls)".
    pub(crate) fn brief(&self) -> String {
        let share = self.share.map(|share| format!("{:.0}% of it", 100.0 * share));
        let mut remarks: Vec<String> = share.into_iter().chain([self.how()]).collect();
        remarks.retain(|remark| !remark.is_empty());
        let text = format!("{} {}", self.subject(), signed(self.added, self.unit.as_deref()));
        if remarks.is_empty() { text } else { format!("{text} ({})", remarks.join("; ")) }
    }

    /// Such as "In decode: aten::copy_ +10 ms (83% of it; 60 more calls)". They are all of one test.
    pub(crate) fn sentence(parts: &[Self]) -> Option<String> {
        Some(format!("In {}: {}", parts.first()?.test.as_ref()?, Self::line(parts, parts.len())?))
    }

    /// The first few on one line, or `None` if there are none.
    pub(crate) fn line(parts: &[Self], most: usize) -> Option<String> {
        let briefs: Vec<String> = parts.iter().take(most).map(Self::brief).collect();
        (!briefs.is_empty()).then(|| briefs.join(", "))
    }
}

/// The metric that was judged, without a profiler.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Measured {
    pub(crate) metric: String,
    pub(crate) base: f64,
    pub(crate) new: f64,
    pub(crate) unit: Option<String>,
    /// Whether more is faster.
    #[serde(skip)]
    pub(crate) is_rate: bool,
}

impl Measured {
    /// How many times as long it takes.
    pub(super) fn slowdown(&self) -> f64 {
        if self.is_rate { self.base / self.new } else { self.new / self.base }
    }
}

/// The parts of one test, or of two sets of profiles.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Explanation {
    pub(crate) test: Option<String>,
    /// The sum of all parts in the base, and on the new side.
    pub(crate) base: f64,
    pub(crate) new: f64,
    pub(crate) unit: Option<String>,
    #[serde(rename = "per_step")]
    pub(crate) is_per_step: bool,
    /// How many profiles or runs each side has.
    pub(crate) profiles: [usize; 2],
    pub(crate) measured: Option<Measured>,
    /// How much of the change the parts that changed account for together.
    pub(crate) accounted: Option<f64>,
    /// Whether the sides cover different amounts of work, so that the base is scaled.
    #[serde(rename = "work_differs")]
    pub(crate) has_other_work: bool,
    /// Whether the shares are of the measured change, and not of that of the sums.
    #[serde(skip)]
    pub(crate) is_of_measured: bool,
    /// All parts, those that added most first.
    #[serde(skip)]
    pub(crate) parts: Vec<PartChange>,
    #[serde(skip)]
    pub(crate) notes: Vec<CodedNote>,
    #[serde(skip)]
    pub(crate) stacks: Stacks,
    /// The files of each side's profiles, where they are at hand.
    #[serde(skip)]
    pub(crate) files: [Vec<PathBuf>; 2],
}

impl Explanation {
    pub(crate) fn named(mut self, test: &str) -> Self {
        self.test = Some(test.to_owned());
        for part in &mut self.parts {
            part.test.clone_from(&self.test);
        }
        self
    }

    pub(crate) fn is_about(&self, test: &str, metric: &str) -> bool {
        self.test.as_deref() == Some(test)
            && self.measured.as_ref().is_some_and(|own| own.metric == metric)
    }

    pub(crate) fn changed(&self) -> impl Iterator<Item = &PartChange> {
        self.parts.iter().filter(|part| part.reason != Reason::Unchanged)
    }

    /// The few parts that a finding or a row shows.
    pub(crate) fn top_causes(&self) -> Vec<PartChange> {
        const MOST: usize = 3;
        const LEAST_SHARE_OF_FIRST: f64 = 0.1;
        let mut causes = self.parts.iter().filter(|part| part.is_cause()).peekable();
        let least = causes.peek().map_or(0.0, |first| LEAST_SHARE_OF_FIRST * first.added);
        causes.filter(|part| part.added >= least).take(MOST).cloned().collect()
    }
}
