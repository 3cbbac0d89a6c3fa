//! What there is to say of a comparison or a history as a whole.

use super::cause::{Cause, CauseKind};
use super::policy::Policy;
use super::remark::date;
use super::stats::changes::FEWEST_VALUES;
use crate::dataset::Measure;
use crate::ingest::infer::Inference;
use crate::model::Incomplete;
use crate::support::{coded_enum, counted, percent, quantity, quoted, some_of};

/// Tests, metrics or runs that a note is about.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Names {
    pub(crate) count: usize,
    listed: String,
}

impl Names {
    /// Lists so many of them, and counts the others.
    pub(crate) fn new(names: &[impl AsRef<str>], most: usize) -> Self {
        Self { count: names.len(), listed: some_of(names, most) }
    }

    fn tests(&self) -> String {
        counted(self.count as u64, "test")
    }
}

impl std::fmt::Display for Names {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.listed)
    }
}

/// A test that has disappeared, beside a similar one that has appeared.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LikelyRename {
    pub(super) from: String,
    to: String,
    /// Such as "latency went from 100 ms to 500 ms (+400%)".
    comparison: String,
    /// The change as a share, positive if it is to the worse.
    pub(super) worsening: f64,
}

impl LikelyRename {
    pub(super) fn new(
        [from, to]: [&str; 2],
        measure: &Measure,
        [before, after]: [f64; 2],
        policy: &Policy,
    ) -> Self {
        let change = (after - before) / before.abs();
        let [old, new] = [before, after]
            .map(|value| quantity(value, measure.unit.as_deref().unwrap_or_default()));
        Self {
            from: from.to_owned(),
            to: to.to_owned(),
            comparison: format!("{} went from {old} to {new} ({})", measure.name, percent(change)),
            worsening: if policy.is_worse(before, after) { change.abs() } else { -change.abs() },
        }
    }
}

/// Such as "3 runs (a, b, c)" or "12 earlier runs (a to l)".
pub(crate) fn describe_runs(ids: &[String], noun: &str) -> String {
    let mut distinct = ids.to_vec();
    distinct.dedup();
    let names = match &distinct[..] {
        [first, _, _, _, .., last] => format!("{first} to {last}"),
        few => some_of(few, 4),
    };
    format!("{} ({names})", counted(ids.len() as u64, noun))
}

fn sentence_of(cause: &Cause) -> String {
    let Cause { kind, name, from, to } = cause;
    match kind {
        CauseKind::Software => format!("{}.", cause.clause()),
        CauseKind::HostSetting if ["kernel", "governor"].contains(&name.as_str()) => {
            format!("The {name} changed from {from} to {to} at this run.")
        }
        _ => format!("The sides differ in their {name}: {from} in the base, {to} in the new."),
    }
}

const STATE_IT: &str = "state it when you record, or as `better` in --config";

coded_enum! {
    enum Note {
        Inferred { inference: Inference } = inference.code() => inference.to_string(),
        NotDerived { cause: String } = "not_derived" => format!("There is {cause}."),

        // Which runs count.
        Excluded { runs: Names } = "runs_excluded" => format!("The decisions exclude {runs}."),
        UnknownExclusions { runs: Names } = "unknown_excluded_runs" =>
            format!("The decisions exclude runs that this history does not have: {runs}."),
        UnknownAcceptances { runs: Names } = "unknown_accepted_runs" => format!(
            "The decisions accept nothing at {runs}, since no such run is judged; `at` takes a run's id."
        ),
        UnknownTests { tests: Names } = "unknown_decided_tests" =>
            format!("The decisions name tests that this history does not have: {tests}."),
        DirtyRunsLeftOut { runs: Names } = "dirty_runs_left_out" => format!(
            "Left out, since they had uncommitted changes and their commit was also measured without: {runs}."
        ),
        RunFromFuture { run_id: String, time: i64 } = "run_from_future" => format!(
            "The run {run_id} is dated {}, and until then no other run makes a change new; if its clock was wrong, exclude it.",
            date(*time)
        ),
        EarlierRunsLeftOut { runs: Vec<String> } = "earlier_runs_left_out" => format!(
            "The new side leaves out {}; --new-runs takes more, and one --batch keeps runs together.",
            describe_runs(runs, "earlier run")
        ),
        PairedRunsLeftOut { runs: Vec<String> } = "paired_runs_left_out" =>
            format!("The sides leave out {}; --new-run judges one.", describe_runs(runs, "paired run")),
        OtherRunsBesidePaired { runs: Vec<String> } = "earlier_runs_left_out" =>
            format!("The directory also has {}; --new-run judges one.", describe_runs(runs, "earlier run")),
        OwnSettingsApply { settings: Vec<String> } = "own_settings_apply" =>
            format!("The run's own {} applies.", settings.join(", ")),
        RoundsLeftOut { count: usize } = "rounds_left_out" =>
            format!("The verdict leaves out {} that did not end.", counted(*count as u64, "round")),
        ResultsOfNoRound { count: usize } = "results_of_no_round" =>
            format!("The verdict leaves out {} of no round.", counted(*count as u64, "result")),
        NoBase = "no_base" => "There is no base, so only bounds are checked, and the rest is not judged.",
        ComparedWithItself = "compared_with_itself" =>
            "The base has no other run than the new one, so that is compared with itself.",

        // What no gate passes.
        Unreadable { problems: Names } = "unreadable_rows" =>
            format!("Values are missing, since not everything can be read: {problems}."),
        Incomplete { why: Incomplete, run_id: String } = why.code() =>
            format!("The latest results are incomplete, since {}; run it again.", why.clause(run_id)),
        OutOfBounds { series: Names } = "out_of_bounds" => format!("Out of bounds now: {series}."),

        // The health of tests.
        Failing { tests: Names } = "failing" => format!("Failing now: {tests}."),
        Stopped { tests: Names } = "stopped" => format!("Stopped running: {tests}."),
        Unmeasured { series: Names } = "no_longer_measured" =>
            format!("No longer measured, although the test passes: {series}."),
        EarlyStep { series: Names } = "early_step" =>
            format!("Worse than in their first runs, which are too few to confirm that: {series}."),
        SlowMachine { machine: String, since: i64, slow: usize, all: usize } = "slow_machine" => format!(
            "{slow} of the {all} series on {machine} are worse since {}, and no other machine's are, so that is taken to be the machine's.",
            date(*since)
        ),
        LikelyRename { rename: LikelyRename } = "likely_rename" => format!(
            "A test may have been renamed, and its {}. If so, run: perfscribe history rename HISTORY {} {}",
            rename.comparison, quoted(&rename.from), quoted(&rename.to)
        ),
        LeftOutOfSummary { count: usize } = "left_out_of_summary" => format!(
            "Left out are {count} series that began later, have stopped, or have no direction or ratio."
        ),
        Flaky { tests: Names } = "flaky" => format!("Flaky, since they fail now and then: {tests}."),
        Noisy { series: Names } = "noisy" =>
            format!("Noisy, so a change as small as the limit takes many runs to show: {series}."),
        Quarantined { tests: Names } = "quarantined" => format!("Quarantined, and not judged: {tests}."),
        Short { series: Names } = "too_few_values" =>
            format!("Not judged, since it takes {FEWEST_VALUES} values to confirm a change: {series}."),
        OtherUnit { series: Names } = "unit_of_other_kind" =>
            format!("Older values in a unit of another kind are left out: {series}."),
        OtherVersion { series: Names } = "benchmark_version_changed" =>
            format!("The benchmark's own code has changed, so the values of its other versions are left out: {series}."),
        NothingToJudge = "nothing_to_judge" => "No series has a value to judge.",

        // The policy.
        AssumedLower { metrics: Names } = "direction_assumed" =>
            format!("Lower is assumed to be better for {metrics}; {STATE_IT}."),
        AssumedHigher { metrics: Names } = "direction_assumed" =>
            format!("Higher is assumed to be better for {metrics}; {STATE_IT}."),
        NoDirection { metrics: Names } = "direction_unknown" =>
            format!("No direction is known for {metrics}, so a change either way fails; {STATE_IT}."),
        Contradicted { metrics: Names } = "direction_contradicted" => format!(
            "Warning: the sign of the baseline's threshold contradicts the direction of {metrics}, so a change either way is a regression. A positive threshold means that lower is better."
        ),
        UnusedRule { pattern: String } = "rule_matches_nothing" => format!("The rule for {pattern:?} matches no metric."),
        UnusedPattern { pattern: String } = "pattern_matches_nothing" => format!("The pattern {pattern:?} matches no metric."),
        RemovedByPatterns { rows: u64 } = "removed_by_patterns" =>
            format!("--only and --ignore removed {}.", counted(*rows, "row")),
        RemovedByRules { rows: u64 } = "removed_by_rules" =>
            format!("The rules of the config removed {}.", counted(*rows, "row")),
        ThresholdsDecide { metrics: usize } = "thresholds_decide" =>
            format!("The base's thresholds, and not the limits given, judge {}.", counted(*metrics as u64, "metric")),
        Lenient { tests: Names } = "lenient_thresholds" => format!(
            "The base's thresholds let a change of 50% or more pass in {} ({tests}); tighten them.", tests.tests()
        ),
        BadThreshold { tests: Names } = "threshold_not_a_number" => format!(
            "A threshold of the base is not a number in {} ({tests}), so the limit decides.", tests.tests()
        ),

        // Namesakes.
        Repeated { tests: Names } = "repeated_tests" => format!(
            "One run has {} more than once ({tests}), and their median counts; if they are different tests, name them apart.", tests.tests()
        ),
        MixedTests { series: Names } = "tests_not_told_apart" => format!(
            "One run has very different values under one name, so nothing can pass; give each test a name of its own, or its run an --environment: {series}."
        ),
        OlderName { metrics: Names } = "metric_renamed" =>
            format!("The sides have {metrics} under an older and a newer name, which are compared as one."),

        // Machines side by side.
        RatiosTo { runs: usize, machine: String } = "ratios" => format!(
            "Each value is {}, and ratios are to {machine}.",
            match *runs {
                1 => "the latest on its machine".to_owned(),
                usize::MAX => "the median of its machine's runs".to_owned(),
                count => format!("the median of its machine's latest {count} runs"),
            }
        ),
        SeveralCommits { commits: Names } = "several_commits" =>
            format!("The values are from several commits ({commits}), so the code may differ too."),
        BusyMachines { machines: Names } = "busy_machine" => format!("The machine was busy for some values of {machines}."),
        OtherUnitBeside { metrics: Names } = "unit_of_other_kind" =>
            format!("Values of {metrics} in a unit of another kind are left out."),

        // The sides of a comparison.
        Cause { cause: Cause } = cause.code() => sentence_of(cause),
        Throttled { tests: Names } = "throttled" => format!("A GPU was throttled in {} with a value.", tests.tests()),
        SharedGpu { tests: Names } = "shared_gpu" => format!("A GPU was shared in {}.", tests.tests()),
        Busy { tests: Names } = "busy_machine" => format!(
            "The machine was busy in {}, which may be the cause of a change; `perfscribe doctor` says how to quiet it.", tests.tests()
        ),
        BusyInPairs { tests: Names } = "busy_machine" =>
            format!("The machine was busy in {}. Pairs allow for that, but take more rounds.", tests.tests()),
        ClocksDiffer { tests: Names } = "clock_changed" => format!("The sides' clocks differ in {}.", tests.tests()),
        ThinEvidence { metrics: usize } = "thin_evidence" => format!(
            "The evidence is thin for {}: one run a side cannot show the noise from run to run. Give --base several runs, or measure the two in pairs with `perfscribe ab`.",
            counted(*metrics as u64, "metric")
        ),
        NewTestsFailed { count: usize } = "new_tests_failed" =>
            format!("{} that the base lacks did not pass.", counted(*count as u64, "test")),
        NewLevel { tests: Names } = "base_changed_level" =>
            format!("The base changed its level in {}, and is taken from there on.", tests.tests()),
        BaseHasProblems { tests: Names } = "base_has_problems" => format!(
            "The base itself has regressed or fails in {} ({tests}), which does not count against the new side; `perfscribe history changes` tells more.",
            tests.tests()
        ),
        StoppedInBase { count: usize } = "stopped" =>
            format!("The base leaves out {} that stopped running.", counted(*count as u64, "test")),
        StaleBase { tests: Names } = "stale_base" => format!(
            "The base has not run {} of late ({tests}), so they are not judged; `perfscribe ab` measures both sides now.", tests.tests()
        ),
        NoBaseOnSetup { new: Names, base: Names } = "base_on_other_machine" => format!(
            "The base has no run on {new}, but only on {base}, so those tests are not judged. `perfscribe ab` measures both sides here; \
             if it is the same setup under another name, give --machine or --environment."
        ),
        OtherSetups { setups: Names } = "other_setups_not_compared" =>
            format!("The base's rows for {setups} are not compared, since the new side has no run there."),
    }
}

impl From<Inference> for Note {
    fn from(inference: Inference) -> Self {
        Self::Inferred { inference }
    }
}
