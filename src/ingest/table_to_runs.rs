//! Reads a table as runs, for the commands that need whole results.

use std::path::Path;

use indexmap::IndexMap;

use super::rows_of_runs::BENCHMARK_VERSION;
use super::table_kind::TableKind;
use crate::dataset::{Context, Measure, Row, Subject, Subjects, Table, Threshold, VALID, labelled};
use crate::formats::import::Imported;
use crate::model::{
    Found, HostProperties, HostUsage, Kept, Metric, Number, Outcome, PerfResult, Run,
    SessionProperties, Timestamp, parameters,
};
use crate::run_dir::{Keep, ReadOptions};
use crate::support::{Progress, Result, ResultLimit};

impl Context {
    /// Its run, without results.
    pub(crate) fn run(&self) -> Run {
        let host = HostProperties {
            cpu_model: self.cpu.clone(),
            dirty: self.dirty,
            ..HostProperties::default()
        };
        let session = SessionProperties {
            start_timestamp: Some(Timestamp::from_unix_micros(self.time)),
            hostname: self.hostname.clone(),
            nvidia_driver_version: self.driver.as_deref().into(),
            trt_change_id: self.commit.as_deref().into(),
            trt_branch: self.branch.clone(),
            commit_timestamp: self.commit_time.map(Timestamp::from_unix_micros),
            commit_depth: self.commit_depth,
            cuda_version: self.cuda.as_deref().into(),
            environment: self.environment.clone(),
            batch: self.batch.clone(),
            shard: self.shard.clone(),
            software: parameters::from_cell(self.software.as_deref()),
            incomplete: self.incomplete,
            host_properties: (host != HostProperties::default()).then(|| Box::new(host)),
            ..SessionProperties::default()
        };
        Run { run_id: self.run_id.clone(), sessions: vec![session], ..Run::default() }
    }

    /// A result of it, without metrics.
    fn result(&self, subject: &Subject) -> PerfResult {
        let [sm_clk, mem_clk] = self.clocks.map(|clock| Some(Number::Int(clock?.into())));
        let mut result = PerfResult {
            rank: subject.rank,
            parameters: parameters::from_cell(subject.parameters),
            sm_clk,
            mem_clk,
            hostname: self.hostname.clone(),
            device_subtype: self.machine.clone(),
            host_usage: self
                .is_busy
                .then(|| Box::new(HostUsage { busy: true, ..HostUsage::default() })),
            ..PerfResult::new(subject.name)
        };
        let outcome = match subject.ending.state.as_str() {
            VALID => Outcome::Passed,
            "invalid" => Outcome::Invalid,
            "skipped" => Outcome::Skipped,
            "expected_failure" => Outcome::ExpectedFailure,
            _ => Outcome::Failed,
        };
        result.conclude(outcome, None);
        result
    }
}

fn metric_of(measure: &Measure, value: f64) -> Metric {
    let mut metric = Metric {
        threshold: measure.threshold.and_then(Threshold::of_user),
        absolute_threshold: measure
            .absolute_threshold
            .and_then(Threshold::of_user)
            .map(Number::Float),
        part_of: measure.part_of.clone(),
        max: measure.max.map(|bound| bound.0),
        min: measure.min.map(|bound| bound.0),
        ..measure.with_value(value)
    };
    if let Some(version) = &measure.version {
        metric.extra.insert(BENCHMARK_VERSION.to_owned(), version.as_str().into());
    }
    metric
}

/// Joins the rows of each attempt at a test. Gives each result with its first row.
pub(crate) fn results_of_rows<'a>(
    rows: impl Iterator<Item = &'a Row>,
    context_of: impl Fn(&Row) -> &'a Context,
    subjects: &'a Subjects,
) -> impl Iterator<Item = (Row, PerfResult)> {
    let mut tests = IndexMap::<_, Vec<Vec<Row>>>::new();
    let mut attempts_with_metric = foldhash::HashMap::default();
    for row in rows {
        let subject = subjects.get(row.subject);
        let test = tests.entry((
            row.context,
            subject.name,
            subject.parameters,
            subject.rank,
            &subject.ending.state,
        ));
        // A metric that comes again is another attempt's.
        let earlier = attempts_with_metric.entry((test.index(), subject.metric())).or_insert(0);
        let attempt = *earlier;
        *earlier += usize::from(subject.measure.is_some());
        let attempts = test.or_default();
        if attempt == attempts.len() {
            attempts.push(Vec::new());
        }
        attempts[attempt].push(*row);
    }
    tests.into_values().flatten().map(move |rows| {
        let mut result = context_of(&rows[0]).result(&subjects.get(rows[0].subject));
        result.metrics = rows
            .iter()
            .filter_map(|row| Some(metric_of(subjects.measure(row.subject)?, row.value)))
            .collect();
        (rows[0], result)
    })
}

/// The table sorted by time, and how many results or runs it may give.
fn read_whole(
    kind: TableKind,
    path: &Path,
    warnings: &mut Vec<String>,
    errors: &mut Vec<String>,
) -> Result<(Table, ResultLimit)> {
    let limit = match &kind {
        TableKind::Store => ResultLimit::for_file_of(u64::MAX),
        _ => ResultLimit::for_file_of(path.metadata().map_or(0, |file| file.len())),
    };
    let tables = kind.read(path, &Progress::default(), warnings, errors, &mut Vec::new())?;
    let mut table = Table::joined(tables);
    table.sort_by_time();
    Ok((table, limit))
}

/// All runs are held, and the results of one at a time.
pub(super) fn read_as_runs<T>(
    kind: TableKind,
    path: &Path,
    options: ReadOptions,
    keep: Keep<T>,
) -> Result<Found<T>> {
    let mut found = Found::default();
    let (mut table, limit) = read_whole(kind, path, &mut found.warnings, &mut found.errors)?;
    let mut rows = std::mem::take(&mut table.rows);
    rows.retain(|row| options.run_id.is_none_or(|wanted| wanted == table.context(row).run_id));
    let has_several_environments =
        table.contexts.iter().any(|context| context.environment != table.contexts[0].environment);
    for rows in
        rows.chunk_by(|left, right| table.context(left).run_key() == table.context(right).run_key())
    {
        let first = table.context(&rows[0]);
        let run = first.run();
        let mut tests = Vec::new();
        for (row, mut result) in
            results_of_rows(rows.iter(), |row| table.context(row), &table.subjects)
        {
            if let Some(environment) =
                table.context(&row).environment.as_deref().filter(|_| has_several_environments)
            {
                result.perf_case_name = labelled(&result.perf_case_name, environment);
            }
            tests.push(Kept {
                test: keep(&run, result.into())?,
                recorded_at: first.time,
                shared_gpu: false,
            });
            limit.check(tests.len(), path)?;
        }
        found.runs.push((run, tests));
        limit.check(found.runs.len(), path)?;
    }
    Ok(found)
}

/// The runs of asv or of github-action-benchmark at a path, or `None` if it holds something else.
pub(crate) fn import_table(
    path: &Path,
    warnings: &mut Vec<String>,
    errors: &mut Vec<String>,
) -> Result<Option<Vec<Imported>>> {
    let (format, kind) = match TableKind::of(path) {
        Some(kind @ TableKind::Asv(_)) => ("asv", kind),
        Some(kind @ TableKind::GithubBenchmark(_)) => ("github-action-benchmark", kind),
        _ => return Ok(None),
    };
    let (table, limit) = read_whole(kind, path, warnings, errors)?;
    limit.check(table.rows.len(), path)?;
    let imported = |rows: &[Row]| {
        let results = results_of_rows(rows.iter(), |row| table.context(row), &table.subjects);
        Imported {
            path: path.to_owned(),
            format,
            session: table.context(&rows[0]).run().sessions.pop(),
            results: results.map(|(_, result)| (result, Default::default())).collect(),
            ..Imported::default()
        }
    };
    Ok(Some(
        table.rows.chunk_by(|left, right| left.context == right.context).map(imported).collect(),
    ))
}
