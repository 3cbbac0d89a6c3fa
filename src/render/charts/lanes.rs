//! A lane for each rank, in which each slice of time is divided among what the rank did then.

use std::fmt::Write;

use super::frame::Frame;
use super::scale::Scale;
use super::svg::{Anchor, MARGIN, Px, Svg};
use super::text::LINE;
use super::{Pen, PlotOptions, text};
use crate::support::{in_time, range, time_unit};

const MOST_LANES: usize = 64;
const SLICES: usize = 600;

/// Each wait lies within MPI, and that within any.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    LateSender,
    LateReceiver,
    Collective,
    Mpi,
    Any,
}

/// In the order of [`Activity`], each without those before it.
const LEGEND: [(Pen, &str); 5] = [
    (Pen(1), "waits for a late sender"),
    (Pen(4), "waits for a late receiver"),
    (Pen(3), "waits in a collective"),
    (Pen(6), "other time in MPI"),
    (Pen(5), "outside MPI"),
];

#[derive(Clone)]
pub(crate) struct Lane {
    time: Scale,
    /// For each slice, how much of it each activity fills, summed over the lane's ranks.
    slices: Vec<[f64; 5]>,
}

impl Lane {
    pub(crate) fn add(&mut self, activity: Activity, seconds: [f64; 2]) {
        let [start, end] =
            seconds.map(|time| self.time.share(time).clamp(0.0, 1.0) * SLICES as f64);
        for at in start as usize..(end.ceil() as usize).min(SLICES) {
            self.slices[at][activity as usize] += end.min(at as f64 + 1.0) - start.max(at as f64);
        }
    }
}

pub(crate) struct Lanes {
    ranks: Vec<u32>,
    time: Scale,
    lanes: Vec<Lane>,
}

impl Lanes {
    pub(crate) fn ranks_a_lane(ranks: usize) -> usize {
        ranks.div_ceil(MOST_LANES).max(1)
    }

    /// The axis spans the `seconds`.
    pub(crate) fn new(ranks: Vec<u32>, seconds: impl Iterator<Item = f64>) -> Self {
        let (first, last) = range(seconds);
        let (time, count) =
            (Scale::linear(first, last), ranks.len().div_ceil(Self::ranks_a_lane(ranks.len())));
        Self { ranks, time, lanes: vec![Lane { time, slices: vec![[0.0; 5]; SLICES] }; count] }
    }

    pub(crate) fn each_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.lanes.iter_mut()
    }

    /// Takes a rank's place among the ranks.
    pub(crate) fn of(&mut self, place: usize) -> &mut Lane {
        &mut self.lanes[place / Self::ranks_a_lane(self.ranks.len())]
    }

    pub(crate) fn chart(&self, is_aligned: bool, options: &PlotOptions) -> String {
        let heading = options.title_or("What each rank's main thread did");
        let mut svg = Svg::new(options.width_or(1000.0));
        svg.heading(heading);
        let blocks = Vec::from_iter(self.ranks.chunks(Self::ranks_a_lane(self.ranks.len())));
        let label = |block: &&[u32]| match block {
            [first, .., last] => format!("ranks {first} to {last}"),
            _ => format!("rank {}", block[0]),
        };
        let slice = in_time((self.time.max - self.time.min) / SLICES as f64);
        let aligned = if is_aligned { " The clocks disagreed, and are aligned." } else { "" };
        svg.paragraph(&format!(
            "A lane's height is shared by what was done within each {slice}.{aligned}"
        ));
        svg.bottom += LINE / 2.0;
        let labels = Vec::from_iter(blocks.iter().map(label));
        let left = MARGIN + 6.0 + labels.iter().map(|it| text::width(it)).fold(0.0, f64::max);
        let lanes = self.lanes.len().max(1) as f64;
        let height = options.height_or((lanes * 40.0).min(lanes.max(40.0) * LINE)) / lanes;
        let (unit, factor) = time_unit(self.time.max);
        let x = Scale::linear(self.time.min * factor, self.time.max * factor);
        let frame = Frame::new(&mut svg, left, height * lanes, x, x);
        let mut paths = LEGEND.map(|_| String::new());
        for (at, ((lane, block), label)) in self.lanes.iter().zip(blocks).zip(labels).enumerate() {
            let (bottom, room) = (frame.top + (at as f64 + 0.94) * height, 0.88 * height);
            if at % (LINE / height).ceil() as usize == 0 {
                svg.text((left - 6.0, bottom - room / 2.0), Anchor::End, &label);
            }
            let tops = |[sender, receiver, collective, mpi, any]: [f64; 5]| {
                let tops = [sender, sender + receiver, sender + receiver + collective, mpi, any];
                tops.map(|top| (bottom - room * (top / block.len() as f64).min(1.0)).round())
            };
            let tops = Vec::from_iter(lane.slices.iter().copied().map(tops));
            for (layer, path) in paths.iter_mut().enumerate() {
                let (floor, mut done) = (bottom.round(), 0);
                // A layer that adds nothing to the one before it is not drawn, and not in the legend.
                if tops.iter().all(|it| it[layer] >= if layer == 0 { floor } else { it[layer - 1] })
                {
                    continue;
                }
                let _ = write!(path, "M{} {floor}", Px(left));
                for run in tops.chunk_by(|one, next| one[layer] == next[layer]) {
                    done += run.len();
                    let x = left + (frame.right - left) * done as f64 / SLICES as f64;
                    let _ = write!(path, "V{}H{}", run[0][layer], Px(x));
                }
                let _ = write!(path, "V{floor}z");
            }
        }
        let drawn = || paths.iter().zip(LEGEND).filter(|(path, _)| !path.is_empty()).rev();
        drawn().for_each(|(path, (pen, _))| {
            svg.path(path, format_args!(r#"fill="{}""#, pen.colour()))
        });
        frame.x_axis(&mut svg, &format!("time ({unit})"));
        svg.legend(drawn().map(|(_, entry)| entry));
        svg.finish(heading)
    }
}
