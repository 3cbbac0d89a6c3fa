//! Why it got slower: ranks the parts of two sides by the time that they added.

mod capture;
mod note;
mod of_rows;
mod outcome;
mod pairs;
mod ranking;
mod stacks;
mod swaps;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use self::of_rows::{RowsOfTest, top_parts};
pub(crate) use self::outcome::{Explanation, Measured, amount, signed};
pub use self::outcome::{PartChange, Reason};
pub(crate) use self::stacks::Stacks;

use self::capture::Capture;
use self::note::Note;
use crate::model::Profile;
use crate::support::{Coded, Error, Result};

/// Among fewer, sampling alone moves a part by several percent of the whole.
const FEW_SAMPLES: f64 = 100.0;

impl Explanation {
    /// Each side has at least one profile. Those of different ranks are one job, and all others are repeats.
    pub(crate) fn of_profiles(sides: [&[Profile]; 2], measured: Option<Measured>) -> Result<Self> {
        let all = || sides.into_iter().flatten();
        let first = &sides[0][0];
        if let Some(other) = all().find(|other| other.counted != first.counted) {
            let [one, other] = [first, other].map(|own| own.counted.as_deref().unwrap_or("time"));
            let message =
                format!("some profiles measure {one} and others {other}; make all with one tool");
            return Err(Error::refusal("unlike_profiles", message));
        }
        let (comparable, mut notes) = capture::comparable(sides);
        let jobs = comparable.each_ref().map(|profiles| capture::jobs(profiles));
        let is_per_step = jobs.iter().flatten().all(|job| job.steps.is_some());
        let captures = jobs
            .each_ref()
            .map(|jobs| jobs.iter().map(|job| Capture::of_profile(job, is_per_step)).collect());
        let question = ranking::Question {
            captures,
            stacks: Stacks::of(jobs.each_ref().map(Vec::as_slice)),
            unit: Some(first.unit().0.to_owned()),
            is_per_step,
            measured,
        };
        let mut explanation = question.answer();
        if jobs.iter().flatten().count() < comparable.iter().flatten().count() {
            notes.push(Note::RanksSummed);
        }
        if !is_per_step && all().any(|profile| profile.steps.is_some()) {
            notes.push(Note::StepsOnOneSide);
        }
        let samples = explanation.new / first.sample_seconds;
        if first.counted.is_none() && samples < FEW_SAMPLES && explanation.top_causes().is_empty() {
            notes.push(Note::FewSamples { count: samples.round() as u64 });
        }
        explanation.notes.extend(notes.iter().map(Coded::coded));
        Ok(explanation)
    }
}
