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
        let jobs = sides.map(capture::jobs);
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
        if jobs.iter().map(Vec::len).sum::<usize>() < all().count() {
            explanation.notes.push(Note::RanksSummed.coded());
        }
        if !is_per_step && all().any(|profile| profile.steps.is_some()) {
            explanation.notes.push(Note::StepsOnOneSide.coded());
        }
        Ok(explanation)
    }
}
