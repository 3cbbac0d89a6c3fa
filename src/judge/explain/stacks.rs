//! The stacks of both sides as one tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Profile, is_standard_library};

const MOST_CALLERS: usize = 2;

#[derive(Debug, Clone)]
pub(crate) struct Frame {
    /// The index of its caller, which comes before it.
    pub(crate) caller: Option<usize>,
    pub(crate) name: Arc<str>,
    /// The mean of its own time in the base's profiles, and in the new side's.
    pub(crate) own: [f64; 2],
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Stacks {
    pub(crate) frames: Vec<Frame>,
}

impl Stacks {
    /// The times are for one step, if all profiles mark theirs.
    pub(crate) fn of(sides: [&[Profile]; 2]) -> Self {
        let is_per_step = sides.into_iter().flatten().all(|profile| profile.steps.is_some());
        let mut frames: Vec<Frame> = Vec::new();
        let mut known = HashMap::<(Option<usize>, &str), usize>::default();
        for (side, profiles) in sides.into_iter().enumerate() {
            for profile in profiles {
                let steps = f64::from(profile.steps.filter(|_| is_per_step).unwrap_or(1));
                let factor = profile.unit().1 / steps / profiles.len() as f64;
                let mut indices: Vec<usize> = Vec::with_capacity(profile.stacks.len());
                for frame in &profile.stacks {
                    let caller = frame.caller.map(|caller| indices[caller as usize]);
                    let index = *known.entry((caller, &frame.name)).or_insert_with(|| {
                        frames.push(Frame { caller, name: Arc::clone(&frame.name), own: [0.0; 2] });
                        frames.len() - 1
                    });
                    frames[index].own[side] += frame.seconds * factor;
                    indices.push(index);
                }
            }
        }
        Self { frames }
    }

    pub(super) fn scale_base(&mut self, factor: f64) {
        for frame in &mut self.frames {
            frame.own[0] *= factor;
        }
    }

    /// The nearest caller that says something of the program.
    fn telling_caller(&self, index: usize) -> Option<usize> {
        let own = &self.frames[index];
        let mut callers = std::iter::successors(own.caller, |caller| self.frames[*caller].caller);
        callers.find(|caller| {
            let name = &self.frames[*caller].name;
            *name != own.name && !name.starts_with(['_', '[']) && !is_standard_library(name)
        })
    }

    /// The callers through which most of a function's change of this sign came, the nearest first.
    pub(super) fn callers(&self, function: &str, sign: f64) -> Vec<String> {
        let own = self.frames.iter().enumerate().filter(|(_, frame)| *frame.name == *function);
        let mut changes: Vec<(usize, f64)> =
            own.map(|(index, frame)| (index, sign * (frame.own[1] - frame.own[0]))).collect();
        let sum = |changes: &[(usize, f64)]| changes.iter().map(|(_, change)| change).sum::<f64>();
        let whole = sum(&changes);
        let mut callers = Vec::new();
        while callers.len() < MOST_CALLERS {
            let mut by_caller = BTreeMap::<&str, Vec<(usize, f64)>>::new();
            for (index, change) in changes {
                if let Some(caller) = self.telling_caller(index) {
                    by_caller.entry(&self.frames[caller].name).or_default().push((caller, change));
                }
            }
            let largest =
                by_caller.into_iter().max_by(|left, right| sum(&left.1).total_cmp(&sum(&right.1)));
            let Some((name, own)) = largest.filter(|(_, own)| sum(own) > whole / 2.0) else {
                break;
            };
            callers.push(name.to_owned());
            changes = own;
        }
        callers
    }
}
