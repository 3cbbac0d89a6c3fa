//! What a reader of profiles assumed or worked around.

use crate::support::{coded_enum, counted, figure, some_of};

coded_enum! {
    /// What a reader of profiles assumed or worked around.
    enum Note {
        CutOff = "cut_off" => "it is cut off, so only what comes before the cut counts",
        Damaged { count: u64, line: u64 } = "damaged_records" => format!(
            "skipped {}, the first on line {line}",
            counted(*count, "damaged record")
        ),
        Forwarded { text: String } = "reader_warning" => text,
        TooManyNames = "too_many_names" =>
            "it has too many different names to keep, so the later ones are summed as (other names)",
        RateAssumed { rate: f64 } = "rate_assumed" => format!(
            "Folded stacks do not say how often they were sampled; {} times a second is assumed, \
             and --rate states it.",
            figure(*rate)
        ),
        Counted { event: String } = "not_a_time" => format!(
            "The profile counts {event}, and has no times; where seconds are needed, a billion stand for one."
        ),
        OtherEvents { used: String, others: Vec<String> } = "other_events" => format!(
            "The samples of {used} count, and those of {} do not.",
            some_of(others, 3)
        ),
        Overlap { share: f64 } = "streams_overlap" => format!(
            "Work on several streams overlaps, so the parts add up to {:.0}% more than the time that passed. \
             A part that runs beside another may grow at no cost.",
            100.0 * share
        ),
        BackgroundThreads = "background_threads" =>
            "Background threads that only wait, or that run no operator and mark no range, are left out.",
        WholeGraphs = "whole_graphs" =>
            "Each CUDA graph is one kernel here; `nsys profile --cuda-graph-trace=node` shows those within.",
        Summed { count: usize } = "profiles_summed" => format!("The figures are the sums of {count} profiles."),
    }
}

/// Counts the records of a file that could not be read.
#[derive(Default)]
pub(super) struct Damage {
    count: u64,
    first_line: u64,
}

impl Damage {
    pub(super) fn add(&mut self, line: impl FnOnce() -> u64) {
        if self.count == 0 {
            self.first_line = line();
        }
        self.count += 1;
    }

    pub(super) fn note(&self) -> Option<Note> {
        (self.count > 0).then_some(Note::Damaged { count: self.count, line: self.first_line })
    }
}

/// Whether a note with this code says that some of a profile is lost.
pub(super) fn is_loss(code: &str) -> bool {
    matches!(code, "cut_off" | "damaged_records" | "reader_warning" | "too_many_names")
}
