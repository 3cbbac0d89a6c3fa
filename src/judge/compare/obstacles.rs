//! Why a comparison cannot pass because one of its runs is incomplete.

use super::sides::Sides;
use super::tally::Obstacle;
use crate::dataset::Context;
use crate::model::{Incomplete, Side};

/// What the rows of a comparison show of its sides.
#[derive(Clone, Copy)]
pub(super) struct Gaps {
    /// The base has something that the new side neither measured nor skipped.
    pub(super) in_new: bool,
    /// The new side has a value that the base lacks.
    pub(super) in_base: bool,
}

impl Sides {
    pub(super) fn has_base(&self) -> bool {
        !self.used.base.is_empty()
    }

    /// Lost results always count. A run that ended early counts unless the base shows that it lacks nothing.
    pub(super) fn incomplete_run(&self, gaps: Gaps) -> Option<Obstacle> {
        let has_other_base = self.has_base() && !self.is_own_base;
        let counts = |why: &Incomplete| match why {
            Incomplete::CutOff | Incomplete::Damaged => true,
            // A paired run is judged by its whole rounds.
            _ if self.is_paired() => false,
            Incomplete::Interrupted => gaps.in_new || !has_other_base,
            Incomplete::Unclosed => gaps.in_new && !self.base.never_closes_sessions(),
        };
        let of_new = self
            .contexts(Side::New)
            .iter()
            .filter_map(|context| Some((context.incomplete.filter(counts)?, context)));
        if let Some((why, context)) = of_new.max_by_key(|(why, _)| *why) {
            return Some(Obstacle::IncompleteRun { why, run_id: self.shown_id(context) });
        }
        let context = self.base.loss_in_every_batch().filter(|_| gaps.in_base)?;
        Some(Obstacle::IncompleteBase { why: context.incomplete?, run_id: self.shown_id(context) })
    }

    fn shown_id(&self, context: &Context) -> String {
        let source = self.sources.get(context.unstored.source as usize);
        source.and_then(|source| source.shown_id()).unwrap_or(&context.run_id).to_owned()
    }

    /// Whether a comparison could find fault with the new side, even without a base.
    #[cfg(feature = "analysis")]
    pub(crate) fn may_fail_alone(&self, gate: &crate::judge::gate::Gate) -> bool {
        gate.has_bounds()
            || self.dataset().subjects.measures().any(|measure| measure.has_bounds())
            || self.incomplete_run(Gaps { in_new: false, in_base: false }).is_some()
    }
}
