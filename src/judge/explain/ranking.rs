//! Holds each part against its own noise, and ranks those that changed.

use super::capture::Capture;
use super::note::Note;
use super::outcome::{Explanation, Measured, PartChange, Reason};
use super::pairs::{BASE, NEW, Pair, median};
use super::stacks::Stacks;
use super::{swaps, work};
use crate::judge::stats::inference::{Difference, q_values};
use crate::model::{PartId, PartKind, conversion_factor};
use crate::support::Coded;

/// A part has changed only if it moved by this share of the whole, and by that share of itself.
const LEAST_SHARE_OF_WHOLE: f64 = 0.005;
const LEAST_SHARE_OF_ITSELF: f64 = 0.05;
/// It must also move by so many of the deviations that sampling alone causes.
const SAMPLING_DEVIATIONS: f64 = 3.0;
const FALSE_DISCOVERY_RATE: f64 = 0.01;
/// With few profiles no p-value survives that correction. A part that moved by this share of the
/// whole, and by half of itself, needs only that p-value.
const GROSS_SHARE: f64 = 0.1;
const P_VALUE_IF_GROSS: f64 = 0.025;
/// From so many profiles a side, one that was disturbed is trimmed away.
const FEWEST_TO_TRIM: usize = 5;
/// The calls, or the time of each, are a reason if they make this share of the change.
/// Calls that grew by this share are one too.
const SHARE_OF_A_REASON: f64 = 0.25;
/// Parts are of the same work as the measured metric if their sum is within this factor of it.
const SAME_WORK: f64 = 2.0;

pub(super) struct Question {
    /// Each side has at least one.
    pub(super) captures: [Vec<Capture>; 2],
    pub(super) stacks: Stacks,
    pub(super) unit: Option<String>,
    pub(super) is_per_step: bool,
    pub(super) measured: Option<Measured>,
}

impl Question {
    pub(super) fn answer(mut self) -> Explanation {
        let mut totals = self
            .captures
            .each_ref()
            .map(|side| median(&side.iter().map(Capture::total).collect::<Vec<_>>()));
        let mut pairs = Pair::all(&self.captures);
        let mut notes = Vec::new();
        let scaled = if self.is_per_step {
            None
        } else {
            work::equalise(&mut pairs, totals, self.measured.as_ref())
        };
        if let Some((ratio, note)) = &scaled {
            totals[BASE] = pairs.iter().map(|pair| pair.sides[BASE].value()).sum();
            self.stacks.scale_base(*ratio);
            notes.push(note.clone());
        }
        let least = LEAST_SHARE_OF_WHOLE * totals[BASE].min(totals[NEW]);
        for pair in pairs.iter_mut().filter(|pair| !pair.id.kind.is_on_gpu()) {
            if pair.added().abs() >= least {
                pair.callers = self.stacks.callers(&pair.id.name, pair.added().signum());
            }
        }
        let mut pairs = swaps::join(pairs, least);
        pairs.sort_by(|left, right| {
            right.added().total_cmp(&left.added()).then_with(|| left.id.cmp(&right.id))
        });

        let tests: Vec<Option<Difference>> =
            pairs.iter().map(|pair| test_of(pair, |value| value)).collect();
        let stands_out = beyond_noise(&pairs, least, totals[BASE]);
        let mut parts = Vec::new();
        let mut within_noise = 0;
        for ((pair, test), stands_out) in pairs.into_iter().zip(&tests).zip(stands_out) {
            let is_large = self.is_large(&pair, least) && (scaled.is_none() || pair.added() > 0.0);
            within_noise += usize::from(is_large && !stands_out);
            let reason =
                if is_large && stands_out { self.reason(&pair) } else { Reason::Unchanged };
            parts.push(self.change(pair, reason, *test));
        }
        if within_noise > 0 {
            notes.push(Note::WithinNoise { count: within_noise });
        }
        // Counts, such as those of instructions, are the same from run to run.
        let is_counted = self.unit.as_deref() == Some("instructions");
        if tests.iter().all(Option::is_none) && !is_counted {
            notes.push(Note::NoiseUnknown);
        }
        self.explanation(parts, totals, scaled.is_some(), &notes)
    }

    fn most_unlisted(&self) -> f64 {
        self.captures.iter().flatten().map(|capture| capture.most_unlisted).fold(0.0, f64::max)
    }

    fn is_large(&self, pair: &Pair, least: f64) -> bool {
        let [base, new] = pair.sides.each_ref().map(|side| side.value());
        let mut size = (new - base).abs();
        // A part may only have crossed the line between those that are kept and the rest.
        let is_everywhere = pair.sides.iter().all(|side| side.count >= side.values.len());
        if !is_everywhere || pair.id == PartId::of_others() {
            size -= self.most_unlisted();
        }
        let sample =
            self.captures.iter().flatten().map(|capture| capture.sample).fold(0.0, f64::max);
        let [base_count, new_count] = self.captures.each_ref().map(|side| side.len() as f64);
        let of_sampling = (sample * (base / base_count + new / new_count)).sqrt();
        size > 0.0
            && size >= least
            && size >= LEAST_SHARE_OF_ITSELF * base.abs()
            && size >= SAMPLING_DEVIATIONS * of_sampling
    }

    /// Whether a side lacks the part, and may have had a notable amount of it among its other parts.
    fn may_have_been_unlisted(&self, pair: &Pair) -> bool {
        (pair.is_only_on(BASE) || pair.is_only_on(NEW))
            && self.most_unlisted() > LEAST_SHARE_OF_ITSELF * pair.added().abs()
    }

    fn reason(&self, pair: &Pair) -> Reason {
        let [base, new] = &pair.sides;
        let added = pair.added();
        let is_other_variant = pair.id.kind == PartKind::Kernel
            && !base.full_names.is_empty()
            && !new.full_names.is_empty()
            && new.full_names.iter().all(|name| !base.full_names.contains(name));
        let may_have_been_unlisted = self.may_have_been_unlisted(pair);
        if !pair.replaces.is_empty() || is_other_variant {
            return Reason::Swapped;
        } else if pair.is_only_on(NEW) && !may_have_been_unlisted {
            return Reason::New;
        } else if pair.is_only_on(BASE) && !may_have_been_unlisted {
            return Reason::Gone;
        }
        let Some((base_calls, new_calls)) =
            pair.calls().filter(|(base, new)| *base > 0.0 && *new > 0.0)
        else {
            return if added > 0.0 { Reason::Slower } else { Reason::Faster };
        };
        let share_of_calls = (new_calls - base_calls) * base.value() / base_calls / added;
        if added < 0.0 {
            if share_of_calls >= 0.5 { Reason::FewerCalls } else { Reason::FasterCalls }
        } else if share_of_calls < SHARE_OF_A_REASON
            && new_calls < (1.0 + SHARE_OF_A_REASON) * base_calls
        {
            Reason::SlowerCalls
        } else if share_of_calls > 1.0 - SHARE_OF_A_REASON {
            Reason::MoreCalls
        } else {
            Reason::MoreAndSlowerCalls
        }
    }

    fn change(&self, pair: Pair, reason: Reason, test: Option<Difference>) -> PartChange {
        let calls = pair.calls().filter(|_| !self.may_have_been_unlisted(&pair));
        let [base, new] = pair.sides;
        PartChange {
            test: None,
            id: pair.id,
            base: base.value(),
            new: new.value(),
            added: new.value() - base.value(),
            unit: self.unit.clone(),
            calls,
            reason,
            noise: test.map(Difference::margin),
            share: None,
            replaces: pair.replaces,
            callers: pair.callers,
            range: pair.range,
            full_names: if new.count > 0 { new.full_names } else { base.full_names },
        }
    }

    /// The measured change in the parts' unit, if the parts are of as much work as the metric.
    fn measured_change(&self, base_total: f64) -> Option<f64> {
        let measured = self.measured.as_ref().filter(|measured| !measured.is_rate)?;
        let factor = conversion_factor(measured.unit.as_deref(), self.unit.as_deref())?;
        let ratio = base_total / (measured.base * factor);
        (1.0 / SAME_WORK..=SAME_WORK)
            .contains(&ratio)
            .then_some((measured.new - measured.base) * factor)
    }

    fn explanation(
        self,
        mut parts: Vec<PartChange>,
        [base, new]: [f64; 2],
        has_other_work: bool,
        notes: &[Note],
    ) -> Explanation {
        let measured_change = self.measured_change(base);
        let change = measured_change.unwrap_or(new - base);
        // Where losses and gains cancel, a share of what is left says nothing.
        let share_of = |added: f64| {
            Some(added / change).filter(|share| !has_other_work && *share > 0.0 && *share <= 2.0)
        };
        let mut sum = 0.0;
        for part in parts.iter_mut().filter(|part| part.reason != Reason::Unchanged) {
            part.share = share_of(part.added);
            sum += part.added;
        }
        Explanation {
            test: None,
            base,
            new,
            unit: self.unit,
            is_per_step: self.is_per_step,
            profiles: self.captures.each_ref().map(Vec::len),
            measured: self.measured,
            accounted: share_of(sum),
            has_other_work,
            is_of_measured: measured_change.is_some(),
            parts,
            notes: notes.iter().map(Coded::coded).collect(),
            stacks: self.stacks,
            files: Default::default(),
        }
    }
}

/// `None` with one capture a side.
fn test_of(pair: &Pair, scale: fn(f64) -> f64) -> Option<Difference> {
    let [base, new] = &pair
        .sides
        .each_ref()
        .map(|side| side.values.iter().copied().map(scale).collect::<Vec<_>>());
    if base.len() + new.len() <= 2 {
        return None;
    }
    let of_all = Difference::with_noise_of(base, new, &[]);
    if base.len().min(new.len()) < FEWEST_TO_TRIM {
        return Some(of_all);
    }
    // Trimming costs certainty, so it pays only where a profile was disturbed.
    let trimmed = Difference::trimmed(base, new);
    Some(if 2.0 * trimmed.standard_error < of_all.standard_error { trimmed } else { of_all })
}

/// For each part, whether its noise does not explain its change. One whose noise is not known passes.
fn beyond_noise(pairs: &[Pair], least: f64, whole: f64) -> Vec<bool> {
    let mut stands_out = vec![true; pairs.len()];
    let mut tested = Vec::new();
    let mut p_values = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        // The many parts that are too small to be a cause must not weaken the test of the others.
        let could_matter = pair.sides.iter().any(|side| side.value() >= least);
        // Times scatter in proportion to their size. A cube root evens that out, and unlike a logarithm takes 0.
        if could_matter && let Some(test) = test_of(pair, f64::cbrt) {
            tested.push(index);
            p_values.push(test.p_value(pair.added().signum()));
        }
    }
    for ((index, p_value), q_value) in tested.into_iter().zip(&p_values).zip(q_values(&p_values)) {
        let size = pairs[index].added().abs();
        let smaller =
            pairs[index].sides.iter().map(|side| side.value()).fold(f64::INFINITY, f64::min);
        let is_gross = size >= GROSS_SHARE * whole && size >= 0.5 * smaller;
        stands_out[index] =
            q_value <= FALSE_DISCOVERY_RATE || (is_gross && *p_value <= P_VALUE_IF_GROSS);
    }
    stands_out
}
