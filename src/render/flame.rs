//! Lays out a differential flame graph.

use crate::judge::explain::{Stacks, amount, signed};

/// Narrower frames could not be seen.
const NARROWEST: f64 = 0.002;
const NEGLIGIBLE: f64 = 0.005;
const DEEPEST: usize = 80;
const MOST_TILES: usize = 3000;

/// One frame. It is as wide as its time on the side that has more, so that what is gone shows too.
pub(super) struct Tile {
    pub(super) depth: usize,
    /// In percent of the graph's width.
    pub(super) left: f64,
    pub(super) width: f64,
    pub(super) name: String,
    pub(super) tooltip: String,
    /// The change of its own time, from -1 to 1 of the largest such change.
    pub(super) heat: f64,
}

pub(super) fn tiles(stacks: &Stacks, unit: Option<&str>) -> Vec<Tile> {
    let frames = &stacks.frames;
    let mut totals: Vec<[f64; 2]> = frames.iter().map(|frame| frame.own).collect();
    let mut widths: Vec<f64> = frames.iter().map(|frame| frame.own[0].max(frame.own[1])).collect();
    // The last list has the frames without a caller.
    let mut callees = vec![Vec::new(); frames.len() + 1];
    for (index, frame) in frames.iter().enumerate().rev() {
        callees[frame.caller.unwrap_or(frames.len())].push(index);
        if let Some(caller) = frame.caller {
            widths[caller] += widths[index];
            totals[caller] = [0, 1].map(|side| totals[caller][side] + totals[index][side]);
        }
    }
    let whole: f64 = callees[frames.len()].iter().map(|root| widths[*root]).sum();
    let changes = frames.iter().map(|frame| (frame.own[1] - frame.own[0]).abs());
    let largest_change = changes.fold(f64::MIN_POSITIVE, f64::max);

    let mut tiles = Vec::new();
    // The callers that all the time has in common, such as those of pytest, would fill the screen.
    let holds_all = |callees: &[usize]| {
        callees.iter().copied().find(|index| widths[*index] > (1.0 - NEGLIGIBLE) * whole)
    };
    let mut top = frames.len();
    while let Some(only) =
        holds_all(&callees[top]).filter(|only| holds_all(&callees[*only]).is_some())
    {
        top = only;
    }
    let mut pending = std::collections::VecDeque::from([(top, 0, 0.0)]);
    while let Some((caller, depth, mut left)) = pending.pop_front() {
        callees[caller].sort_by_key(|index| &frames[*index].name);
        for index in callees[caller].iter().copied() {
            let width = widths[index] / whole;
            if width >= NARROWEST && depth < DEEPEST && tiles.len() < MOST_TILES {
                let name = frames[index].name.to_string();
                let [base, new] = totals[index].map(|total| amount(total, unit));
                let own_change = frames[index].own[1] - frames[index].own[0];
                tiles.push(Tile {
                    depth,
                    left: 100.0 * left,
                    width: 100.0 * width,
                    tooltip: format!(
                        "{name}: {base} to {new}; its own time {}",
                        signed(own_change, unit)
                    ),
                    name,
                    heat: own_change / largest_change,
                });
                pending.push_back((index, depth + 1, left));
            }
            left += width;
        }
    }
    tiles
}
