//! What a paired run reports as it goes.

use crate::judge::compare::Row;
use crate::measure::Warning;
use crate::measure::revisions::Commit;
use crate::model::Side;

pub(crate) enum Event<'a> {
    /// The same one may come again in every round.
    Warning(Warning),
    RevisionsFound {
        base: &'a Commit,
        new: &'a Commit,
        /// How many uncommitted files the new side has on top of its commit.
        changed_files: usize,
    },
    Building(&'a Commit),
    SideBegins {
        round: u32,
        side: Side,
    },
    /// The verdicts so far, the worst first. A long run is not judged after every round.
    Judged {
        round: u32,
        rows: &'a [Row],
    },
    /// Another round would not fit into the budget.
    BudgetSpent,
    /// No more rounds come, for whatever reason.
    RoundsEnded,
    Profiling {
        round: u32,
        of: u32,
    },
    /// A signal ended the rounds. Those before it are recorded.
    RoundsInterrupted,
}
