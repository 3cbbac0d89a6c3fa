//! A part that does another's work is one change, and not a large loss beside a large gain.

use std::collections::BTreeMap;

use super::pairs::{BASE, NEW, Pair};
use crate::model::{PartId, PartKind};

/// Only so many of the parts that came and went are matched, the largest first.
const MOST_MATCHED: usize = 200;
const SHORTEST_COMMON_START: usize = 4;
/// Calls that moved by less than this share have not moved to another kernel.
const LEAST_MOVE_OF_CALLS: f64 = 0.1;

/// Parts below `least` are too small to be matched by their names.
pub(super) fn join(pairs: Vec<Pair>, least: f64) -> Vec<Pair> {
    join_lookalikes(join_kernels_of_operators(join_namesakes(pairs)), least)
}

fn grouped<K: Ord>(pairs: Vec<Pair>, key: impl Fn(&Pair) -> K) -> impl Iterator<Item = Vec<Pair>> {
    let mut groups = BTreeMap::<K, Vec<Pair>>::new();
    for pair in pairs {
        groups.entry(key(&pair)).or_default().push(pair);
    }
    groups.into_values()
}

/// The one that added most, with the values of all.
fn sum(mut pairs: Vec<Pair>) -> Option<Pair> {
    pairs.sort_by(|left, right| right.added().total_cmp(&left.added()));
    pairs.into_iter().reduce(|mut sum, pair| {
        sum.absorb(pair);
        sum
    })
}

/// Within a CUDA graph a kernel has no operator, and is the same kernel all the same.
fn join_namesakes(pairs: Vec<Pair>) -> Vec<Pair> {
    let mut joined = Vec::new();
    for namesakes in grouped(pairs, |pair| (pair.id.kind, pair.id.name.clone())) {
        let is_untied_on_one_side = namesakes.iter().any(|pair| {
            pair.id.operator.is_none() && (pair.is_only_on(BASE) || pair.is_only_on(NEW))
        });
        if is_untied_on_one_side && namesakes.len() > 1 {
            joined.extend(
                sum(namesakes)
                    .map(|sum| Pair { id: PartId { operator: None, ..sum.id.clone() }, ..sum }),
            );
        } else {
            joined.extend(namesakes);
        }
    }
    joined
}

/// Where an operator launches some kernels less and others more, those are one part.
fn join_kernels_of_operators(pairs: Vec<Pair>) -> Vec<Pair> {
    let moved = |pair: &Pair| {
        let (base, new) = pair.calls().unwrap_or_default();
        let has_moved = (new - base).abs() > LEAST_MOVE_OF_CALLS * base.max(new);
        if has_moved { new - base } else { 0.0 }
    };
    let mut joined = Vec::new();
    for mut kernels in grouped(pairs, |pair| pair.id.operator.clone()) {
        let gained = kernels.iter().filter(|pair| moved(pair) > 0.0).count();
        let has_lost = kernels.iter().any(|pair| moved(pair) < 0.0);
        if let Some(operator) = kernels[0].id.operator.clone().filter(|_| gained > 0 && has_lost) {
            let mut swapped: Vec<Pair> =
                kernels.extract_if(.., |pair| moved(pair) != 0.0).collect();
            swapped.sort_by(|left, right| left.added().total_cmp(&right.added()));
            let (lost, others): (Vec<&Pair>, Vec<&Pair>) =
                swapped.iter().partition(|pair| moved(pair) < 0.0);
            let replaces: Vec<String> = lost.iter().map(|pair| pair.id.name.clone()).collect();
            let id = match others[..] {
                [only] if replaces.len() == 1 => only.id.clone(),
                _ => PartId::new(PartKind::Operator, operator),
            };
            joined.extend(sum(swapped).map(|sum| Pair { id, replaces, ..sum }));
        }
        joined.extend(kernels);
    }
    joined
}

/// How many letters the names begin with alike, without their namespaces.
fn common_start(names: [&str; 2]) -> usize {
    let [one, other] = names.map(|name| name.rsplit("::").next().unwrap_or(name));
    let common = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    let is_telling = common >= SHORTEST_COMMON_START && 3 * common >= one.len().min(other.len());
    if is_telling { common } else { 0 }
}

/// `None` unless the fresh part may do the work of the one that is gone. More is likelier.
fn likeness(gone: &Pair, fresh: &Pair) -> Option<(bool, usize)> {
    let kind = gone.id.kind;
    if kind != fresh.id.kind || kind == PartKind::Idle || gone.id.operator != fresh.id.operator {
        return None;
    }
    let start = common_start([&gone.id.name, &fresh.id.name]);
    let has_its_place = match (gone.calls(), fresh.calls()) {
        (Some((before, _)), Some((_, after))) if kind == PartKind::Kernel => before == after,
        _ => {
            kind == PartKind::Function
                && !gone.callers.is_empty()
                && gone.callers.first() == fresh.callers.first()
        }
    };
    (has_its_place || start > 0).then_some((has_its_place, start))
}

/// Without an operator, only their names, their calls or their caller tie two parts together.
fn join_lookalikes(mut pairs: Vec<Pair>, least: f64) -> Vec<Pair> {
    pairs.sort_by(|left, right| right.added().abs().total_cmp(&left.added().abs()));
    let is_lone = |pair: &Pair, side: usize| pair.is_only_on(side) && pair.added().abs() >= least;
    let mut gone: Vec<Pair> =
        pairs.extract_if(.., |pair| is_lone(pair, BASE)).take(MOST_MATCHED).collect();
    for fresh in pairs.iter_mut().filter(|pair| is_lone(pair, NEW)).take(MOST_MATCHED) {
        let candidates = gone.iter().enumerate().rev();
        let candidates = candidates.filter_map(|(index, old)| Some((likeness(old, fresh)?, index)));
        if let Some((_, index)) = candidates.max_by_key(|(likeness, _)| *likeness) {
            let old = gone.remove(index);
            fresh.replaces.push(old.id.name.clone());
            fresh.absorb(old);
        }
    }
    pairs.extend(gone);
    pairs
}
