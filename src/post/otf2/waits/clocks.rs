//! Finds events in an impossible order, and aligns the ranks' clocks so that they are not.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::gather::{End, Part};
use super::matching::{Instance, Pattern};
use crate::post::otf2::trace::Trace;
use crate::support::{counted, quantile};

const MOST_SAMPLES: usize = 64;
/// In seconds. Ranks leave a barrier closer together than this.
const LEAST_BARRIER_GAP: f64 = 2e-3;
/// How many bounds may be checked in search of offsets that keep them all.
const MOST_CHECKS: usize = 1 << 27;
/// With all ranks sending to all, pairs would take memory by the square of the ranks.
const MOST_PAIRS: usize = 1 << 19;

/// What to add to a time.
#[derive(Clone, Copy, Default)]
pub(in crate::post::otf2) struct Shift {
    ticks: f64,
    /// For each tick, if the clock drifts.
    slope: f64,
}

/// The default leaves all times as they are.
#[derive(Default)]
pub(in crate::post::otf2) struct Clocks(Vec<Shift>);

impl Clocks {
    #[inline]
    pub(in crate::post::otf2) fn of(&self, rank: u32) -> Option<Shift> {
        self.0.get(rank as usize).copied()
    }

    #[inline]
    pub(in crate::post::otf2) fn aligned(&self, rank: u32, time: i64) -> i64 {
        self.of(rank).map_or(time, |shift| shift.added_to(time))
    }

    /// How far apart the clocks were at most, in ticks, at the start or at the end.
    pub(super) fn spread(&self, end: i64) -> i64 {
        let at = |time: i64| {
            let shifts = || (0..self.0.len() as u32).map(|rank| self.aligned(rank, time) - time);
            shifts().max().unwrap_or(0).saturating_sub(shifts().min().unwrap_or(0))
        };
        at(0).max(at(end))
    }
}

/// What is known of how much must be added to one rank's times to match another's.
struct Pair {
    bounds: [i64; 2],
    /// Times, each with how much later the other rank left a collective. They are spread over the trace.
    samples: Vec<(f64, f64)>,
    count: u64,
    step: u64,
    /// How many barriers there were, and the least and the most by which the other left later.
    barriers: (u64, i64, i64),
}

impl Pair {
    const UNKNOWN: Self = Self {
        bounds: [i64::MIN, i64::MAX],
        samples: Vec::new(),
        count: 0,
        step: 1,
        barriers: (0, i64::MAX, i64::MIN),
    };

    fn sample(&mut self, time: i64, difference: i64) {
        if self.count.is_multiple_of(self.step) {
            self.samples.push((time as f64, difference as f64));
        }
        self.count += 1;
        if self.samples.len() == MOST_SAMPLES {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.step *= 2;
        }
    }

    fn shift(&self) -> Shift {
        let [least, most] = self.bounds.map(|bound| bound as f64);
        let centre = |samples: &[(f64, f64)]| {
            let (mut times, mut differences): (Vec<_>, Vec<_>) = samples.iter().copied().unzip();
            (quantile(&mut times, 0.5), quantile(&mut differences, 0.5))
        };
        let third = self.samples.len().div_ceil(3);
        if self.samples.len() > 1 {
            let (early, late) = (
                centre(&self.samples[..third]),
                centre(&self.samples[self.samples.len() - third..]),
            );
            let slope = (late.1 - early.1) / (late.0 - early.0);
            let line = Shift { ticks: early.1 - slope * early.0, slope };
            let miss = |(time, later): &(f64, f64)| (line.ticks + slope * time - later).abs();
            let noise = quantile(&mut Vec::from_iter(self.samples.iter().map(miss)), 0.9);
            // The clock drifts if no constant keeps the order, or if the samples clearly lie on a slope.
            let is_clear = third > 2 && (late.1 - early.1).abs() > 10.0 * noise;
            if slope.abs() < 0.1 && (least > most || is_clear) {
                return line;
            }
        }
        let guess = match self.bounds {
            _ if !self.samples.is_empty() => centre(&self.samples).1,
            [i64::MIN, _] | [_, i64::MAX] => 0.0,
            _ => least.midpoint(most),
        };
        Shift { ticks: if least <= most { guess.clamp(least, most) } else { guess }, slope: 0.0 }
    }
}

/// What the exchanges say of the clocks.
#[derive(Default)]
pub(super) struct Evidence {
    /// How many exchanges are in an impossible order, and the most ticks by which one is.
    pub(super) impossible: (u64, i64),
    pub(super) latest: i64,
    /// By the lesser and the greater rank. The shift is that of the greater.
    pairs: HashMap<(u32, u32), Pair>,
}

impl Evidence {
    fn check(&mut self, cause: i64, effect: i64) {
        self.latest = self.latest.max(effect);
        if cause > effect {
            self.impossible = (self.impossible.0 + 1, self.impossible.1.max(cause - effect));
        }
    }

    /// Each is a rank and a time by its own clock.
    fn bound(&mut self, cause: (u32, i64), effect: (u32, i64)) {
        let key = (cause.0.min(effect.0), cause.0.max(effect.0));
        if key.0 == key.1 || (self.pairs.len() >= MOST_PAIRS && !self.pairs.contains_key(&key)) {
            return;
        }
        let [least, most] = &mut self.pairs.entry(key).or_insert(Pair::UNKNOWN).bounds;
        if effect.0 > cause.0 {
            *least = (cause.1 - effect.1).max(*least);
        } else {
            *most = (effect.1 - cause.1).min(*most);
        }
    }

    fn order(&mut self, clocks: &Clocks, cause: (u32, i64), effect: (u32, i64)) {
        self.check(clocks.aligned(cause.0, cause.1), clocks.aligned(effect.0, effect.1));
        self.bound(cause, effect);
    }

    pub(super) fn add_message(
        &mut self,
        clocks: &Clocks,
        send: &End,
        receive: &End,
        is_synchronous: bool,
    ) {
        let [receiver, sender, ..] = send.channel;
        if receive.call.has_ended() {
            self.order(clocks, (sender, send.post.time), (receiver, receive.call.leave));
        }
        if is_synchronous && send.call.has_ended() && receive.post.thread != 0 {
            self.order(clocks, (receiver, receive.post.time), (sender, send.call.leave));
        }
    }

    pub(super) fn add_collective(&mut self, clocks: &Clocks, instance: &Instance) {
        let parts = instance.parts;
        if !instance.is_binding || !parts.iter().all(|part| part.call.has_ended()) {
            return;
        }
        let (came, left) = (|it: &Part| (it.rank, it.posted), |it: &Part| (it.rank, it.call.leave));
        let others = || parts.iter().filter(|part| part.rank != part.root);
        match (instance.pattern, instance.root()) {
            (Pattern::FromRoot, Some(root)) => {
                others().for_each(|it| self.order(clocks, came(root), left(it)))
            }
            (Pattern::ToRoot, Some(root)) => {
                others().for_each(|it| self.order(clocks, came(it), left(root)))
            }
            (Pattern::AllToAll, _) => {
                let last = parts.iter().map(|it| clocks.aligned(it.rank, it.posted)).max();
                let first = parts.iter().map(|it| clocks.aligned(it.rank, it.call.leave)).min();
                self.check(last.unwrap_or(0), first.unwrap_or(0));
                for part in &parts[1..] {
                    self.bound(came(&parts[0]), left(part));
                    self.bound(came(part), left(&parts[0]));
                    // Ranks leave a blocking collective together, and another whenever they ask.
                    let pair = self.pairs.get_mut(&(parts[0].rank, part.rank));
                    if let Some(pair) = pair.filter(|_| part.posted == part.call.enter) {
                        let later = parts[0].call.leave - part.call.leave;
                        pair.sample(part.call.leave, later);
                        if part.operation == 0 {
                            let (count, least, most) = pair.barriers;
                            pair.barriers = (count + 1, least.min(later), most.max(later));
                        }
                    }
                }
            }
            _ => {}
        }
    }

    /// In words, if there is one.
    pub(super) fn sign_of_disagreement(&self, trace: &Trace) -> Option<String> {
        if self.impossible.0 > 0 {
            return Some(format!(
                "{} ended before a partner began",
                counted(self.impossible.0, "exchange")
            ));
        }
        // The clock of a rank that always comes last can be behind without breaking any order.
        let is_apart = |&(count, least, most): &(u64, i64, i64)| {
            let [least, most] = [least, most].map(|ticks| trace.seconds(ticks));
            count > 1 && least.abs() > LEAST_BARRIER_GAP.max(5.0 * (most - least))
        };
        let has_gap = self.pairs.values().any(|pair| is_apart(&pair.barriers));
        has_gap.then(|| "a rank leaves every barrier as much later than another".to_owned())
    }

    pub(super) fn has_collectives(&self) -> bool {
        self.pairs.values().any(|pair| !pair.samples.is_empty())
    }

    /// Goes from rank to rank, by way of collectives where it can, and else of messages both ways or one.
    pub(super) fn clocks(&self, ranks: u32) -> Clocks {
        let mut neighbours = BTreeMap::<u32, Vec<_>>::new();
        for (&(lesser, greater), pair) in self.pairs.iter().filter(|(key, _)| key.1 < ranks) {
            let is_one_way = pair.bounds[0] == i64::MIN || pair.bounds[1] == i64::MAX;
            let doubt = if pair.samples.is_empty() { 1 + usize::from(is_one_way) } else { 0 };
            neighbours.entry(lesser).or_default().push((greater, doubt, pair));
            neighbours.entry(greater).or_default().push((lesser, doubt, pair));
        }
        neighbours.values_mut().for_each(|own| own.sort_by_key(|(rank, ..)| *rank));
        let mut shifts = vec![None::<Shift>; ranks as usize];
        for start in 0..ranks {
            let mut queues: [VecDeque<(u32, Shift)>; 3] = Default::default();
            queues[0].push_back((start, Shift::default()));
            while let Some((rank, known)) = queues.iter_mut().find_map(VecDeque::pop_front) {
                if shifts[rank as usize].is_some() {
                    continue;
                }
                shifts[rank as usize] = Some(known);
                let unknown = neighbours.get(&rank).into_iter().flatten();
                for (other, doubt, pair) in unknown.filter(|it| shifts[it.0 as usize].is_none()) {
                    let own = if *other > rank { pair.shift() } else { pair.shift().inverse() };
                    queues[*doubt].push_back((*other, own.then(known)));
                }
            }
        }
        let mut shifts = Vec::from_iter(shifts.into_iter().flatten());
        if !self.has_collectives() {
            shifts = self.keeping_all_bounds(shifts.clone()).unwrap_or(shifts);
        }
        // No time may fall before the trace's start.
        let least = shifts.iter().map(|shift| shift.ticks).fold(0.0, f64::min);
        Clocks(shifts.into_iter().map(|it| Shift { ticks: it.ticks - least, ..it }).collect())
    }

    /// The way from rank to rank leaves out pairs, such as the one that closes a ring.
    fn keeping_all_bounds(&self, mut shifts: Vec<Shift>) -> Option<Vec<Shift>> {
        let mut pairs =
            Vec::from_iter(self.pairs.iter().filter(|(key, _)| (key.1 as usize) < shifts.len()));
        pairs.sort_unstable_by_key(|(key, _)| **key);
        for _ in 0..=shifts.len().min(MOST_CHECKS / pairs.len().max(1)) {
            let mut is_kept = true;
            for ((lesser, greater), Pair { bounds, .. }) in &pairs {
                let ([least, most], [lesser, greater]) =
                    (bounds.map(|it| it as f64), [*lesser as usize, *greater as usize]);
                for (effect, cause, gap) in [(greater, lesser, least), (lesser, greater, -most)] {
                    let earliest = shifts[cause].ticks + gap;
                    is_kept &= shifts[effect].ticks >= earliest;
                    shifts[effect].ticks = shifts[effect].ticks.max(earliest);
                }
            }
            if is_kept {
                return Some(shifts);
            }
        }
        None
    }
}

impl Shift {
    #[inline]
    pub(in crate::post::otf2) fn added_to(self, time: i64) -> i64 {
        let ticks = (self.ticks + self.slope * time as f64).round() as i64;
        time.saturating_add(ticks).clamp(i64::MIN / 2, i64::MAX / 2)
    }

    fn inverse(self) -> Self {
        Self { ticks: -self.ticks / (1.0 + self.slope), slope: -self.slope / (1.0 + self.slope) }
    }

    fn then(self, next: Self) -> Self {
        let scale = 1.0 + next.slope;
        Self { ticks: self.ticks * scale + next.ticks, slope: self.slope * scale + next.slope }
    }
}
