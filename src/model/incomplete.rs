//! Why a run may lack some of its results.

string_enum! {
    /// Why a run may lack some of its results. The later ones are the graver.
    #[derive(PartialOrd, Ord)]
    #[non_exhaustive]
    pub enum Incomplete {
        /// Its session has no end. Its writer was killed, is still running, or never closes it.
        Unclosed = "unclosed",
        /// A crash, a signal or the user ended it early.
        Interrupted = "interrupted",
        /// Its file ends too soon.
        CutOff = "cut_off",
        /// A part of its file cannot be read.
        Damaged = "damaged",
    }
}

#[cfg(feature = "compare")]
impl Incomplete {
    /// Whether results were lost, and not merely never measured. Nothing tells what those were.
    pub(crate) fn has_lost_results(self) -> bool {
        self >= Self::CutOff
    }

    /// The code of the obstacle that it is to a gate.
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Unclosed | Self::Interrupted => "run_ended_early",
            Self::CutOff => "file_cut_off",
            Self::Damaged => "file_damaged",
        }
    }

    /// Such as "run.json is cut off".
    pub(crate) fn clause(self, run_id: &str) -> String {
        match self {
            Self::Unclosed => format!("run {run_id} did not reach its end"),
            Self::Interrupted => format!("run {run_id} ended early"),
            Self::CutOff => format!("{run_id} is cut off"),
            Self::Damaged => format!("the journal of run {run_id} is damaged"),
        }
    }
}
