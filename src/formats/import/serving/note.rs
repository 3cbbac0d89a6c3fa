//! What a reader says about a file that does not state its whole workload.

use crate::support::coded_enum;

coded_enum! {
    enum Note {
        MeanLengths = "mean_lengths" => "it does not state the lengths that were asked for, so its \
            tests are named by the mean lengths of their requests",
        Unstated { what: &'static str } = "workload_unstated" => format!(
            "it does not state its {what}, so tests that differ only in that share a name; \
             tell them apart with `run -L` or --environment"
        ),
        SeveralRuns = "several_runs" => "it has several runs of one workload. The last has the \
            workload's name, and the others are named as earlier runs",
        CollectiveFromName { collective: String } = "collective_from_name" => format!(
            "it does not state its collective, which is taken for {collective} from the name of \
             the file or the command"
        ),
    }
}
