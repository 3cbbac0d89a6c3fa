//! What there is to say of one row of a comparison, or of one change in a history.

use super::cause::Cause;
use crate::model::{Better, Side, Timestamp};
use crate::support::{coded_enum, counted, figure, percent, quantity, some_of};

pub(crate) fn date(time: i64) -> chrono::NaiveDate {
    Timestamp::from_unix_micros(time).naive().date()
}

fn after_colon(reason: &Option<String>) -> String {
    reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"))
}

coded_enum! {
    enum Remark {
        // What else may have moved the value.
        Cause { cause: Cause } = cause.code() => cause.clause(),
        ClockChanged { clock: &'static str, from: f64, to: f64 } = "clock_changed" =>
            format!("the {clock} clock changed from {} to {} MHz", figure(*from), figure(*to)),
        ClocksDiffer { clock: &'static str, base: f64, new: f64 } = "clock_changed" =>
            format!("{clock} clocks differ ({} and {} MHz)", figure(*base), figure(*new)),
        Throttled { side: Side, reasons: Vec<String> } = "throttled" =>
            format!("{side} throttled ({})", some_of(reasons, 4)),
        Busy { side: Side } = "busy_machine" => format!("{side} ran on a busy machine"),
        BusyAround { when: &'static str } = "busy_machine" => format!("the machine was busy in the runs {when} it"),
        SharedGpu { side: Side } = "shared_gpu" => format!("{side} shared its GPU"),

        // The direction.
        DirectionUnknown = "direction_unknown" =>
            "nothing says which way is good, so a change either way fails; state `better`",
        DirectionContradicted { own: Better } = "direction_contradicted" => format!(
            "the baseline's sign says that {} is better, but the new side says {own}",
            if *own == Better::Lower { Better::Higher } else { Better::Lower }
        ),

        // A change in a history.
        Drift { runs: usize } = "drift" => format!("a drift over {}", counted(*runs as u64, "run")),
        SameCommit = "same_commit" => "the commit is the same on both sides, so the cause is not in it",
        Dirty { when: &'static str, commit: String } = "dirty_checkout" =>
            format!("the checkout {when} it had uncommitted changes on top of {commit}"),
        UncertainStart { from: String, to: String } = "uncertain_start" =>
            format!("given the noise, it may lie anywhere in {from}..{to}"),
        ValuesAreZero = "values_are_zero" => "the values are 0; check that it still measures",
        Returned { run_id: String, time: i64 } = "values_returned" =>
            format!("the values returned at {run_id} on {}", date(*time)),
        FixedRegression = "fixed_regression" => "it fixed a regression",
        CreptBack = "values_crept_back" => "the values have crept back",
        PerhapsBack { runs: usize } = "values_perhaps_back" =>
            format!("the values are back for {}, too few to be sure", counted(*runs as u64, "run")),
        SizeNow { change: f64 } = "size_now" => format!("with later changes it is now {}", percent(*change)),
        SeenIn { runs: usize } = "seen_in_few_runs" => format!("seen in {}", counted(*runs as u64, "run")),
        Accepted { on: Option<i64>, reason: String } = "accepted" =>
            format!("accepted{}: {reason}", on.map_or(String::new(), |time| format!(" on {}", date(time)))),
        FailingFor { state: String, runs: usize } = "failing" => format!("{state} in its last {runs} runs"),
        TestStopped = "test_stopped" => "the test has stopped running",
        OnlySomeMoved { moved: Vec<String>, others: Vec<String> } = "only_some_machines_moved" =>
            format!("only {} moved, and not {}", some_of(moved, 3), some_of(others, 3)),

        // The base of a row.
        NewLevel { used: usize, all: usize } = "base_changed_level" =>
            format!("the base changed its level; its last {used} of {all} runs count"),
        OutliersLeftOut { count: usize } = "base_outliers" =>
            format!("{} of the base left out", counted(*count as u64, "outlying run")),
        BaseMayHaveMoved { runs: usize, level: f64, unit: String } = "base_may_have_moved" => format!(
            "the base was at {} in its last {}, too few to be sure",
            quantity(*level, unit),
            if *runs == 1 { "run".to_owned() } else { format!("{runs} runs") }
        ),
        UsualMode = "base_has_this_mode" =>
            "this test alternates between two speeds, and this is one of them; more runs would settle it",
        BaseHasRegressed { branch: String, change: f64, since: i64 } = "base_has_open_regression" =>
            format!("{branch} itself has an open regression: {} since {}", percent(*change), date(*since)),
        BaseHasSuspect { branch: String, change: f64, since: i64 } = "base_has_suspect" =>
            format!("{branch} itself may have regressed: {} since {}", percent(*change), date(*since)),
        BaseFailsToo = "base_fails_too" => "it fails in the base's latest run too",
        StaleBase { last_run: i64 } = "stale_base" =>
            format!("not judged, since the base last ran it on {}; `perfscribe ab` measures both sides now", date(*last_run)),
        BaseOnOtherSetups { setups: Vec<String> } = "base_on_other_machine" =>
            format!("not judged, since the base has it only on {}", some_of(setups, 3)),
        AmbiguousBase { names: Vec<String> } = "ambiguous_base" => format!(
            "the base has it as {}; keep one, or record with --test-prefix and compare the CSV file",
            some_of(names, 2)
        ),

        // The values of a row.
        TestFailed { state: String, reason: Option<String> } = "test_failed" =>
            format!("the test is {state}{}", after_colon(reason)),
        TestDidNotRun { state: String, reason: Option<String> } = "test_did_not_run" =>
            format!("the test is {state}{}", after_colon(reason)),
        OtherUnit { value: f64, unit: String } = "unit_of_other_kind" =>
            format!("the base is {value} in {unit}; record both in one unit"),
        OtherVersion = "benchmark_version_changed" => "not judged, since the benchmark's own code has changed",
        NotFinite = "not_finite" => "a value is not finite; mend the measurement",
        TimeOfZero = "time_of_zero" => "a time of 0 or less is no improvement; check the measurement",
        MixedTests = "tests_not_told_apart" => "one run has it several times, with very different values",
        MeansCompared = "means_compared" => "means are compared, since not every run has a median",
        MeanAgainstMedian = "mean_against_median" => "one value is a mean and the other a median; record both alike",
        BuildTimeNeverCounts = "build_time_never_counts" => "BUILD_TIME never counts",
        LenientThresholds = "lenient_thresholds" => "the base's thresholds let this change of 50% or more pass",

        // Bounds and tails.
        AboveMax { bound: f64, unit: String } = "above_max" => format!("it must be at most {}", quantity(*bound, unit)),
        BelowMin { bound: f64, unit: String } = "below_min" => format!("it must be at least {}", quantity(*bound, unit)),
        WithinBounds = "within_bounds" => "within its bounds",
        TailByChance { beyond: usize, samples: usize } = "tail_by_chance" =>
            format!("it rests on {beyond} of {samples} samples, which chance explains"),
        TailTooThin { beyond: usize, samples: usize } = "tail_too_thin" => format!(
            "it rests on {beyond} of {samples} samples, as a disturbed run's might; three new runs would settle it"
        ),
        TailWithoutSamples = "tail_without_samples" =>
            "a table has no samples to tell this from an outlier; compare the runs themselves, or several a side",

        // What would settle a row.
        SamplesScatter = "samples_scatter" =>
            "its samples scatter too widely; more samples, or several runs a side, would settle it",
        RunsScatter { noise: f64, runs: Option<u32> } = "runs_scatter" => format!(
            "its runs differ by {:.1}%; {} would settle it",
            100.0 * noise,
            runs.map_or("a quieter machine or a wider limit".to_owned(), |runs| format!("about {runs} runs a side"))
        ),
        PerhapsBetter = "perhaps_better" => "perhaps better, but not clearly",

        // A paired run.
        NoPairs = "no_pairs" => "no round has it on both sides",
        FewerPairs { pairs: usize, rounds: usize } = "fewer_pairs" =>
            format!("only {pairs} of {rounds} rounds have it on both sides"),
        SomeSpikes { spikes: usize, rounds: usize } = "some_spikes" => format!(
            "the new side was far worse in {spikes} of {rounds} rounds; more rounds tell whether that is chance"
        ),
        ManySpikes { spikes: usize, rounds: usize } = "many_spikes" =>
            format!("the new side was far worse in {spikes} of {rounds} rounds, which is too often for chance"),
        LeansWorse = "leans_worse" => "not settled, but clearly worse, so it fails",
        FloorDecides { floor: f64, unit: String } = "floor_decides" => format!(
            "a change below {} does not count, since it is measured no finer; `absolute` in the config overrules that",
            quantity(*floor, unit)
        ),
        NotExact = "not_exact" => "it is declared exact, but differs from round to round",
        MoreRounds { rounds: u64 } = "more_rounds" => format!("about {} would settle it", counted(*rounds, "more round")),
        TooManyRounds { rounds: u64 } = "too_many_rounds" =>
            format!("it would take {rounds} more rounds or beyond; use a quieter machine or another limit"),
    }
}
