//! The energy of blocks within a test.
//!
//! The GPU's counter moves about every 100 ms, so it is within a tenth only over a second or more.
//! Shorter blocks of one name are therefore measured together, as a stretch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::shared::Shared;
use super::span::{Span, TestGpus};
use crate::model::EnergyMethod;

/// How much a stretch's blocks must add up to.
const LEAST_TIME: Duration = Duration::from_secs(1);
/// How much else it may hold, whose power counts as if it were the blocks'.
const MOST_BETWEEN: Duration = Duration::from_millis(100);

/// Blocks of one name that follow one another, with one reading before them and one after.
struct Stretch {
    span: Span,
    began: Instant,
    blocks: u32,
    in_blocks: Duration,
}

/// A block that has begun. Dropping it drops its stretch.
pub(crate) struct Block {
    /// Without one, it is measured alone.
    name: Option<String>,
    stretch: Option<Stretch>,
    began: Instant,
}

/// What is known of the blocks of one name.
#[derive(Default)]
struct Series {
    name: String,
    stretch: Option<Stretch>,
    /// Each GPU's method, once there is a value.
    methods: Option<Vec<Option<EnergyMethod>>>,
    in_blocks: Duration,
    had_no_reading: bool,
    was_shared: bool,
}

/// The blocks of one test, by their names in lower case.
#[derive(Default)]
pub(super) struct Blocks {
    series: IndexMap<String, Series>,
}

impl Blocks {
    pub(super) fn begin(
        &mut self,
        shared: &Arc<Shared>,
        gpus: &TestGpus,
        name: Option<&str>,
    ) -> Block {
        let stretch = shared.sampler_for(&gpus.selection).map(|_| {
            let series = name.and_then(|name| self.series.get_mut(&name.to_lowercase()));
            let is_dense = |it: &Stretch| it.began.elapsed() <= it.in_blocks + MOST_BETWEEN;
            series.and_then(|series| series.stretch.take()).filter(is_dense).unwrap_or_else(|| {
                let span = Span::of_part(shared, gpus);
                Stretch { span, began: Instant::now(), blocks: 0, in_blocks: Duration::ZERO }
            })
        });
        let name = name.filter(|_| stretch.is_some()).map(str::to_owned);
        Block { name, stretch, began: Instant::now() }
    }

    /// Returns the block's seconds. If it completes its stretch, also returns the mean joules of
    /// that stretch's blocks, over all GPUs.
    pub(super) fn end(&mut self, block: Block, gpus: &TestGpus) -> (f64, Option<f64>) {
        let Block { name, stretch, began } = block;
        let time = began.elapsed();
        let mut alone = Series::default();
        let series = match name {
            Some(name) => self
                .series
                .entry(name.to_lowercase())
                .or_insert(Series { name, ..Series::default() }),
            None => &mut alone,
        };
        (time.as_secs_f64(), stretch.and_then(|stretch| series.add(stretch, time, gpus)))
    }

    /// For each name that got no energy, the reason, and whether longer blocks would have got some.
    pub(super) fn notes(&self) -> impl Iterator<Item = (String, bool)> {
        self.series.values().filter(|series| series.methods.is_none()).map(|series| {
            let reason = if series.was_shared {
                "another test shared its GPU"
            } else if series.had_no_reading {
                "a GPU gave no reading"
            } else if series.in_blocks < LEAST_TIME {
                "its blocks add up to under 1 s"
            } else {
                "its blocks are under 1 s and too far apart"
            };
            (format!("no {}_energy: {reason}", series.name), !series.was_shared)
        })
    }
}

impl Series {
    fn add(&mut self, mut stretch: Stretch, time: Duration, gpus: &TestGpus) -> Option<f64> {
        self.in_blocks += time;
        (stretch.blocks, stretch.in_blocks) = (stretch.blocks + 1, stretch.in_blocks + time);
        if stretch.in_blocks < LEAST_TIME {
            self.stretch = Some(stretch);
            return None;
        }
        let usage = stretch.span.end_gpus(gpus).usage;
        self.was_shared |= usage.iter().any(|gpu| gpu.shared == Some(true));
        let each = usage.iter().map(|gpu| gpu.mean_power_w.filter(|_| gpu.has_whole_energy()));
        let watts: Option<f64> = each.sum();
        self.had_no_reading |= watts.is_none();
        let (watts, methods) = (watts?, Vec::from_iter(usage.iter().map(|gpu| gpu.energy_method)));
        // One metric never mixes the counter with integrated power.
        (*self.methods.get_or_insert_with(|| methods.clone()) == methods)
            .then(|| watts * stretch.in_blocks.as_secs_f64() / f64::from(stretch.blocks))
    }
}
