//! Says what was inferred, and which flag would state it.

use crate::support::{coded_enum, counted, some_of};

coded_enum! {
    enum Inference {
        EnvironmentsFromFolders { names: Vec<String> } = "environments_from_folders" => format!(
            "The folders {} have the same tests, and are taken for environments; --environment states one.",
            some_of(names, 4)
        ),
        NamesFromFiles { names: Vec<String> } = "names_from_files" => format!(
            "Different tests share the names {}, which get that of their file; if the files are successive runs, number them.",
            some_of(names, 3)
        ),
        NamesFromVariants { names: Vec<String> } = "names_from_variants" => format!(
            "Different tests share the names {}, which get their network_name, flags or parameters.",
            some_of(names, 3)
        ),
        NamesFromShards { names: Vec<String> } = "names_from_shards" => format!(
            "Several jobs of one batch run {}, which get the name of their shard; --environment keeps whole jobs apart.",
            some_of(names, 3)
        ),
        TimeOfFile { files: Vec<String> } = "time_from_file" => format!(
            "{} states no time, so that of the file is assumed.",
            some_of(files, 3)
        ),
        BatchOfSeveralCommits { commits: Vec<String> } = "batch_of_several_commits" => format!(
            "The latest runs are of different tests and of the commits {}, and are taken for one batch; --batch states it.",
            some_of(commits, 3)
        ),
        BatchOfSeveralDays { first: String, last: String } = "batch_of_several_days" => format!(
            "The runs from {first} to {last} are of different tests, and are taken for one batch; --batch states it."
        ),
        MainBranch { chosen: Option<String>, others: Vec<String> } = "main_branch_assumed" => format!(
            "{} taken for the main one, and {} left out; --branch chooses.",
            chosen.as_ref().map_or("The runs that name no branch are".to_owned(), |name| format!("The branch {name} is")),
            some_of(others, 3)
        ),
        RunsWithoutBranch { count: usize, branch: String } = "branch_assumed" => format!(
            "{} without a branch taken as runs of {branch}; `history add --branch` states it.",
            counted(*count as u64, "run")
        ),
        CommitsDatedAfterRuns { commits: Vec<String> } = "commit_dated_after_run" => format!(
            "The date of {} lies after its first run, so that run gives its place in the order.",
            some_of(commits, 3)
        ),
        DatesContradictRuns { earlier: String, later: String } = "commit_order_uncertain" => format!(
            "The order of the commits is taken from their dates, but the runs came in another: {earlier} is dated before {later} and first ran after it. \
             After a rebase the dates mislead; run this in the repository, where git can tell."
        ),
    }
}
