//! Goes through a series run by run, and confirms each change as soon as the runs so far show it.
//!
//! Later runs never take a confirmation back or move it, so a change is new exactly once.

use std::ops::Range;

use super::robust::{
    MovingRanks, centre, inflation, may_be_centred_beyond, noise, rank_sum, separation,
};
use super::shape::{self, Fit};

/// How many runs are searched for a step.
const WINDOW: usize = 100;
/// How many runs on either side of a change give its size.
pub(crate) const LEVEL_RUNS: usize = 40;
/// How far back earlier visits to a level are remembered.
const MEMORY: usize = 200;
/// A level needs this many runs before a change from it can be seen.
pub(super) const SHORTEST_LEVEL: usize = 3;
/// The runs that any step needs, unless it is one of [`LARGE_STEPS`].
const USUAL_RUNS: usize = 8;
/// A step of at least this size, as a logarithm, and this many deviations needs only so many runs.
const LARGE_STEPS: [(f64, f64, usize); 3] = [(0.2, 10.0, 3), (0.14, 8.0, 5), (0.08, CLEAR, 7)];
/// The deviations from which single runs show a step.
pub(super) const CLEAR: f64 = 4.0;
/// The rank sums, in deviations, that confirm a step and a drift. Each is tried at every run.
const STEP_SCORE: f64 = 4.2;
const DRIFT_SCORE: f64 = 4.5;
/// The runs at each end of a drift that are compared.
const DRIFT_RUNS: usize = 30;
/// The runs after which a step is taken to be below the limit for good.
const SMALL_STEP_RUNS: usize = 20;
/// The chance, for each run, that a passing visit to another level is taken for a change.
const VISIT_CHANCE: f64 = 3e-6;
/// No habit of visiting another level delays a change by more runs than this.
const LONGEST_WAIT: usize = 30;
/// The cumulative sum, in deviations, from which the latest runs get a closer look.
const CUSUM_THRESHOLD: f64 = 3.5;

/// A change, as far as it was known when it was last confirmed or extended.
pub(super) struct Confirmed {
    /// The runs between the two levels, of which a step has none.
    pub(super) between: Range<usize>,
    pub(super) confirmed_at: usize,
    pub(super) is_up: bool,
}

pub(super) struct Scan<'a> {
    values: &'a [f64],
    /// The least change that counts, downward and upward.
    least: [f64; 2],
    /// No drift is extended past these indices.
    breaks: &'a [usize],
    /// The values with the steps below the limit taken out, so that those hide no later one.
    aligned: Vec<f64>,
    /// Where the current level begins.
    start: usize,
    /// Page's cumulative sums, downward and upward, which tell when a closer look is worth its time.
    sums: [f64; 2],
    /// The centre and the noise that they are measured against.
    reference: (f64, f64),
    ranks: MovingRanks,
    /// Some first runs of the current level, and their centre.
    origin: (Range<usize>, f64),
    pub(super) found: Vec<Confirmed>,
}

impl<'a> Scan<'a> {
    pub(super) fn of(values: &'a [f64], least: [f64; 2], breaks: &'a [usize]) -> Self {
        let (aligned, found) = (values.to_vec(), Vec::new());
        let mut scan = Self {
            values,
            least,
            breaks,
            aligned,
            start: 0,
            sums: [0.0; 2],
            reference: (0.0, 0.0),
            ranks: MovingRanks::default(),
            origin: (0..0, 0.0),
            found,
        };
        for end in 1..=values.len() {
            let step = scan
                .may_have_left_level(end)
                .then(|| scan.clear_step(end).or_else(|| scan.ranked_step(end)));
            if let Some(change) = step.flatten().or_else(|| scan.drift(end)) {
                scan.confirm(change, end);
            }
        }
        scan
    }

    fn least(&self, shift: f64) -> f64 {
        self.least[usize::from(shift > 0.0)]
    }

    fn is_large(&self, shift: f64) -> bool {
        // The slack keeps a change of exactly the limit from falling short by rounding.
        shift != 0.0 && shift.abs() * (1.0 + 1e-9) >= self.least(shift)
    }

    /// Whether the latest runs may have left the level. It takes a few steps, where a look takes hundreds.
    fn may_have_left_level(&mut self, end: usize) -> bool {
        let (count, first) = (end - self.start, self.start.max(end.saturating_sub(LEVEL_RUNS + 8)));
        if count < 16 {
            return count >= 2 * SHORTEST_LEVEL;
        } else if count % 64 == 16
            || (count.is_multiple_of(16) && self.sums.iter().all(|sum| *sum < 2.0))
        {
            let settled = &self.aligned[first..end - 8];
            self.reference = (centre(settled), noise(&self.aligned[first..end]));
        }
        let (level, noise) = self.reference;
        let noise = noise.max(self.least[0].min(self.least[1]) / 2.0);
        let distance = ((self.aligned[end - 1] - level) / noise).clamp(-2.0, 2.0);
        self.sums = [
            (self.sums[0] - distance - 0.5).clamp(0.0, 12.0),
            (self.sums[1] + distance - 0.5).clamp(0.0, 12.0),
        ];
        count < 24 || self.sums.iter().any(|sum| *sum >= CUSUM_THRESHOLD)
    }

    /// A few runs that all lie far from the level, and near each other.
    fn clear_step(&self, end: usize) -> Option<(usize, f64)> {
        let first = self.start.max(end.saturating_sub(LEVEL_RUNS));
        let values = &self.aligned[first..end];
        // Of a long level the last ten runs are left out, so that it is measured once for all lengths.
        let settled =
            values.len().saturating_sub(10).max(SHORTEST_LEVEL + usize::from(values.len() > 7));
        // A short level is soon outnumbered by the runs after it.
        let may_be_short =
            settled > SHORTEST_LEVEL + 1 && first == self.start && !self.found.is_empty();
        self.clear_step_after(values, settled, end)
            .or_else(|| may_be_short.then(|| self.clear_step_after(values, SHORTEST_LEVEL, end))?)
    }

    /// `values` end at `end`, and the first `settled` of them give the level.
    fn clear_step_after(&self, values: &[f64], settled: usize, end: usize) -> Option<(usize, f64)> {
        let latest = centre(&values[values.len() - SHORTEST_LEVEL..]);
        if !may_be_centred_beyond(&values[..settled], latest, [self.least[1], self.least[0]]) {
            return None;
        }
        let level = centre(&values[..settled]);
        let shift = latest - level;
        let noise =
            self.is_large(shift).then(|| noise(&self.aligned[end.saturating_sub(LEVEL_RUNS)..end]));
        let noise = noise.filter(|noise| shift.abs() >= CLEAR * noise)?;
        let is_beyond = |value: &&f64| (**value - level) / shift > 0.5;
        let count = values.iter().rev().take_while(is_beyond).count();
        let (before, after) = values.split_at(values.len() - count);
        if count < SHORTEST_LEVEL || before.len() < SHORTEST_LEVEL {
            return None;
        }
        let (split, shift) = (end - count, centre(after) - centre(before));
        // Spikes may come in a row, but rarely with one height.
        let middle = centre(after);
        let agree = after
            .iter()
            .all(|value| (value - middle).abs() <= (3.0 * noise).max(shift.abs() / 20.0));
        let fits = |(size, deviations, runs): &(f64, f64, usize)| {
            shift.abs() >= size.max(deviations * noise) && (agree || *runs > SHORTEST_LEVEL)
        };
        let needed = LARGE_STEPS.into_iter().find(fits).map_or(USUAL_RUNS, |(.., runs)| runs);
        let has_level = before.len() >= needed.min(5) || !self.found.is_empty();
        (has_level
            && self.is_large(shift)
            && count >= needed
            && count >= self.runs_beyond_a_visit(split, end, shift))
        .then_some((split, shift))
    }

    /// A step that the ranks of many runs show, although single runs do not.
    fn ranked_step(&mut self, end: usize) -> Option<(usize, f64)> {
        let first = self.start.max(end.saturating_sub(WINDOW));
        let values = &self.aligned[first..end];
        let ranks = self.ranks.of(&self.aligned, first..end);
        let all = values.len();
        let split = clearest_split(ranks)?;
        let count = all - split;
        if count < USUAL_RUNS || split < 5 {
            return None;
        }
        let score = rank_sum(ranks, split).abs();
        if score < STEP_SCORE || score / inflation(ranks, split) < STEP_SCORE {
            return None;
        }
        let level = centre(&values[split.saturating_sub(LEVEL_RUNS)..split]);
        let shift = centre(&values[split..]) - level;
        if !self.is_large(shift) {
            if count >= SMALL_STEP_RUNS {
                self.aligned[first.saturating_sub(LEVEL_RUNS)..first + split]
                    .iter_mut()
                    .for_each(|value| *value += shift);
                self.ranks.forget();
                (self.reference.0, self.sums) = (level + shift, [0.0; 2]);
            }
            return None;
        }
        let lasts = (centre(&values[all - 3..]) - level) / shift > 0.6;
        let (located, _) = shape::step(values, split);
        let split = first + located;
        (lasts && end - split >= USUAL_RUNS.max(self.runs_beyond_a_visit(split, end, shift)))
            .then_some((split, shift))
    }

    /// The latest runs against the first ones of their level, which no window of steps may span.
    fn drift(&mut self, end: usize) -> Option<(usize, f64)> {
        let count = end - self.start;
        if count < 32 || !count.is_multiple_of(8) {
            return None;
        }
        let length = (count / 2).min(DRIFT_RUNS);
        let (first, last) = (&self.values[self.start..][..length], &self.values[end - length..end]);
        if self.origin.0 != (self.start..self.start + length) {
            self.origin = (self.start..self.start + length, centre(first));
        }
        let level = self.origin.1;
        if !may_be_centred_beyond(last, level, self.least) {
            return None;
        }
        let shift = centre(last) - level;
        let mut halves = last.chunks(length.div_ceil(2)).map(|half| (centre(half) - level) / shift);
        if !self.is_large(shift)
            || halves.any(|share| share < 0.7)
            || separation(first, last) < DRIFT_SCORE
        {
            return None;
        }
        let split = self.start + Fit::of(&self.values[self.start..end]).best_step();
        (end - split >= self.runs_beyond_a_visit(split, end, shift).max(USUAL_RUNS))
            .then_some((split, shift))
    }

    /// How many runs at a level it takes to rule out one more of the series' passing visits to it.
    fn runs_beyond_a_visit(&self, split: usize, end: usize, shift: f64) -> usize {
        // A level that is long enough shows the series' habits by itself.
        let first = split.saturating_sub(if split.saturating_sub(self.start) >= LEVEL_RUNS {
            MEMORY.min(split - self.start)
        } else {
            MEMORY
        });
        let level = centre(&self.values[split..end]);
        let is_near = |value: &f64| (value - level).abs() < shift.abs() * 0.3;
        let recent = self
            .found
            .iter()
            .map(|change| change.between.end)
            .filter(|start| (first + 1..split).contains(start));
        let starts = Vec::from_iter([first].into_iter().chain(recent).chain([split]));
        let mut stretches =
            Vec::from_iter(starts.windows(2).map(|pair| &self.values[pair[0]..pair[1]]));
        // An earlier level is no passing visit, unless the series keeps going back and forth.
        let is_same_level = |stretch: &&[f64]| (centre(stretch) - level).abs() < shift.abs() / 2.0;
        let were_same: Vec<bool> = stretches.iter().map(is_same_level).collect();
        if were_same.chunk_by(PartialEq::eq).filter(|were_same| were_same[0]).count() < 3 {
            stretches.retain(|stretch| !is_same_level(stretch));
        }
        let earlier = stretches.concat();
        let near = earlier.iter().filter(|value| is_near(value)).count() as f64;
        let visits = earlier
            .chunk_by(|left, right| is_near(left) == is_near(right))
            .filter(|runs| is_near(&runs[0]))
            .count() as f64;
        if visits == 0.0 {
            return 0;
        }
        // Visits begin at this rate, and each of their runs is followed by another with this chance.
        let rate = visits / earlier.len() as f64;
        let stays = ((near - visits) / near).max(near / earlier.len() as f64).min(0.99);
        ((1.0 + (VISIT_CHANCE / rate).ln() / stays.ln()).ceil() as usize).min(LONGEST_WAIT)
    }

    /// Whether the runs just before and after `split` differ by more than a slope could make them.
    fn is_sudden(&self, split: usize, end: usize) -> bool {
        let before = &self.values[split.saturating_sub(SHORTEST_LEVEL)..split];
        let jump = centre(&self.values[split..end.min(split + SHORTEST_LEVEL)]) - centre(before);
        // A slope counts as noise, and moves by five such deviations from one side to the other.
        let noise = noise(&self.values[end.saturating_sub(LEVEL_RUNS)..end]);
        self.is_large(jump) && jump.abs() >= 2.0 * CLEAR * noise
    }

    /// Takes a change at the index `split`, and begins a new level.
    fn confirm(&mut self, (split, shift): (usize, f64), end: usize) {
        let is_up = shift > 0.0;
        let split = split.max(self.start + 1);
        let earlier = self.found.iter().rev().nth(1).map_or(0, |change| change.between.end);
        let last = self.found.last().filter(|last| {
            last.is_up == is_up
                && !self.is_sudden(split, end)
                && !self.breaks.iter().any(|at| (last.confirmed_at..split).contains(at))
        });
        // A drift that goes on is still the same change.
        let longer = last.and_then(|last| {
            let first = earlier.max(
                last.between.end.saturating_sub(LEVEL_RUNS.max(last.between.len().min(MEMORY))),
            );
            let middle = (last.between.start.max(first) + last.between.end) / 2;
            let slope =
                Fit::of(&self.values[first..end]).drift(&[middle - first, split - first])?;
            let slope = first + slope.start..first + slope.end;
            (slope.start < last.between.end && slope.end > split)
                .then(|| slope.start.min(last.between.start).max(earlier + 1)..slope.end)
        });
        // A level that began now would have too few runs before a jump to show it.
        if longer.is_some() && (end + 1 - SHORTEST_LEVEL..end).any(|at| self.is_sudden(at, end)) {
            return;
        }
        let between = longer.clone().unwrap_or_else(|| {
            let slope = Fit::of(&self.values[self.start..end]).drift(&[split - self.start]);
            slope.map_or(split..split, |slope| self.start + slope.start..self.start + slope.end)
        });
        // The new level needs some runs, even if the drift has not ended.
        let between = between.start..between.end.min(end - SHORTEST_LEVEL).max(between.start);
        (self.start, self.sums) = (between.end, [0.0; 2]);
        self.ranks.forget();
        self.aligned[between.end..end].copy_from_slice(&self.values[between.end..end]);
        self.reference = (
            centre(&self.values[self.start..end]),
            noise(&self.values[end.saturating_sub(LEVEL_RUNS)..end]),
        );
        match (longer, self.found.last_mut()) {
            (Some(_), Some(last)) => last.between = between,
            _ => self.found.push(Confirmed { between, confirmed_at: end - 1, is_up }),
        }
    }
}

/// The index from which the ranks differ most clearly from those before it, if they may show a step.
fn clearest_split(ranks: &[f64]) -> Option<usize> {
    let all = ranks.len() as i64;
    // Doubled ranks are whole numbers, and those add up fastest.
    let doubled = || ranks.iter().map(|rank| i64::from((2.0 * rank) as i32));
    let scores = || {
        let sums = doubled().scan(0, |sum, rank| {
            *sum += rank;
            Some(*sum)
        });
        (1..all).zip(sums).map(|(split, sum)| (sum * sum, split * (all - split), split))
    };
    let variance = doubled().map(|rank| rank * rank).sum::<i64>() as f64 / (all - 1) as f64;
    let least = (STEP_SCORE * STEP_SCORE * variance / all as f64) as i64;
    let clear = scores().filter(|(square, pairs, _)| *square >= least * pairs);
    // The scores are compared as fractions.
    let best = clear.max_by(|(square, pairs, _), (other, other_pairs, _)| {
        (square * other_pairs).cmp(&(other * pairs))
    });
    best.map(|(.., split)| split as usize)
}
