//! Reads any path as tables of observations, and a table as runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::deriver::Deriver;
use crate::formats::table::parquet_in::{MAGIC, ParquetFile};
use crate::formats::table::{
    Builder, Context, Partition, Row, Table, VALID, asv, csv_in, github_benchmark, partition,
};
use crate::formats::text_input::TextFile;
use crate::history_store::{Store, repeats};
use crate::model::{
    Derived, Found, HostProperties, HostUsage, Kept, Metric, Number, Outcome, PerfResult, Run,
    SessionProperties, Timestamp, parameters,
};
use crate::run_dir::{Keep, ReadOptions};
use crate::support::{Allowance, IoContext, Progress, Result, ResultLimit, some_of};

/// A source whose values are a table already.
pub(crate) enum Kind {
    Store,
    Asv(Vec<PathBuf>),
    Parquet(Vec<PathBuf>),
    Csv,
    GithubBenchmark(PathBuf),
}

impl Kind {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        if path.is_dir() {
            let asv = || Some(asv::files_in(path)).filter(|files| !files.is_empty()).map(Self::Asv);
            let pages = || {
                ["data.js", "dev/bench/data.js"]
                    .into_iter()
                    .find_map(|file| Self::of(&path.join(file)))
            };
            let parts = || partition::files_in(path).map(Self::Parquet);
            return Store::is_at(path)
                .then_some(Self::Store)
                .or_else(asv)
                .or_else(pages)
                .or_else(parts);
        }
        // A pipe can be read only once.
        let head =
            path.is_file().then(|| TextFile::open(path).and_then(|file| file.head()))?.ok()?;
        let text = String::from_utf8_lossy(&head);
        match () {
            () if head.starts_with(MAGIC) => Some(Self::Parquet(vec![path.to_owned()])),
            () if github_benchmark::recognise(&text) => {
                Some(Self::GithubBenchmark(path.to_owned()))
            }
            () if asv::recognise(&text) => Some(Self::Asv(vec![path.to_owned()])),
            () if text.trim_start().starts_with(['{', '[', '<']) => None,
            () => csv_in::recognise(&head).map(|_| Self::Csv),
        }
    }
}

/// Observations, with what went wrong in reading them.
#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) tables: Vec<Table>,
    pub(crate) warnings: Vec<String>,
    /// What could not be read, and is missing here.
    pub(crate) errors: Vec<String>,
}

impl Tables {
    /// Reads each path once, and takes a row that several tables have from the first.
    pub(crate) fn of(paths: &[PathBuf], derived: &[Derived], progress: &Progress) -> Result<Self> {
        let (mut all, mut others, deriver) = (Self::default(), Vec::new(), Deriver::new(derived));
        let real = |path: &PathBuf| path.canonicalize().unwrap_or(path.clone());
        for path in
            IndexMap::<_, _>::from_iter(paths.iter().map(|path| (real(path), path))).into_values()
        {
            match Kind::of(path) {
                Some(kind) => all.add_table(kind, path, progress)?,
                None => others.push(path),
            }
        }
        all.tables.iter_mut().for_each(|table| deriver.add_rows(table));
        let mut ends = Vec::from_iter(all.tables.iter().map(|table| table.rows.len()).enumerate());
        let last = all.tables.len();
        ends.extend(all.add_runs(&others, &deriver, progress)?.into_iter().map(|end| (last, end)));
        all.warnings.extend(deriver.notes());
        // A run may lie in several paths, such as its directory and a history.
        if paths.len() > 1 || !others.is_empty() {
            repeats::remove(&mut all.tables, &ends);
        }
        Ok(all)
    }

    /// It is an error if they have no row.
    #[cfg(feature = "cli")]
    pub(crate) fn with_rows(self, paths: &[PathBuf]) -> Result<Self> {
        if self.tables.iter().any(|table| !table.rows.is_empty()) {
            return Ok(self);
        }
        let cause = self
            .errors
            .iter()
            .chain(&self.warnings)
            .next()
            .map_or(String::new(), |problem| format!(" ({problem})"));
        Err(crate::support::Error::unusable(&paths[0], format!("it holds no result{cause}")))
    }

    fn add_table(&mut self, kind: Kind, path: &Path, progress: &Progress) -> Result<()> {
        let Self { tables, warnings, errors } = self;
        match kind {
            Kind::Store => tables.extend(Store::open(path)?.read(progress, warnings)?),
            Kind::Asv(files) => tables.extend(asv::read(&files, progress, warnings, errors)),
            Kind::GithubBenchmark(path) => {
                tables.push(github_benchmark::read(&TextFile::open(&path)?, warnings)?)
            }
            Kind::Csv => {
                progress.expect_files([&path.to_owned()]);
                let table = csv_in::read(&TextFile::open(path)?, progress, warnings)?;
                warnings.extend(unknown_states(&table, path));
                tables.push(table);
            }
            Kind::Parquet(files) => {
                let mut builder = Builder::default();
                let allowance = Allowance::for_files(&files);
                for file in &files {
                    ParquetFile::open(std::fs::File::open(file).cannot("read", file)?, file)?
                        .read(&Partition::of(file), &allowance, &mut builder)?;
                }
                warnings.extend(unknown_states(&builder.table, path));
                tables.push(builder.table);
            }
        }
        Ok(())
    }
}

/// A warning, since a team's own word for success would leave all its values unjudged.
fn unknown_states(table: &Table, path: &Path) -> Option<String> {
    let known = [VALID, "invalid", "failed", "skipped", "expected_failure"];
    let states = table.subjects.iter().map(|subject| subject.state.as_str());
    let unknown = BTreeSet::from_iter(states.filter(|state| !known.contains(state)));
    (!unknown.is_empty()).then(|| {
        format!(
            "{}: the state {} is taken for a failure; write `valid` where the value counts",
            path.display(),
            some_of(&Vec::from_iter(unknown), 3)
        )
    })
}

impl Context {
    /// Its run, without results.
    pub(crate) fn run(&self) -> Run {
        let session = SessionProperties {
            start_timestamp: Some(Timestamp::from_unix_micros(self.time)),
            hostname: self.hostname.clone(),
            nvidia_driver_version: self.driver.as_deref().into(),
            trt_change_id: self.commit.as_deref().into(),
            trt_branch: self.branch.clone(),
            commit_timestamp: self.commit_time.map(Timestamp::from_unix_micros),
            cuda_version: self.cuda.as_deref().into(),
            host_properties: self.cpu.is_some().then(|| {
                Box::new(HostProperties {
                    cpu_model: self.cpu.clone(),
                    ..HostProperties::default()
                })
            }),
            ..SessionProperties::default()
        };
        Run { run_id: self.run_id.clone(), sessions: vec![session], ..Run::default() }
    }

    /// A result of it, without metrics.
    pub(crate) fn result(&self, name: String, rank: Option<u32>, state: &str) -> PerfResult {
        let [sm_clk, mem_clk] = self.clocks.map(|clock| Some(Number::Int(clock?.into())));
        let mut result = PerfResult {
            rank,
            sm_clk,
            mem_clk,
            hostname: self.hostname.clone(),
            device_subtype: self.machine.clone(),
            host_usage: self
                .is_busy
                .then(|| Box::new(HostUsage { busy: true, ..HostUsage::default() })),
            ..PerfResult::new(name)
        };
        let outcome = match state {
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

/// For those who need whole results, such as `show` and `report`.
pub(super) fn read_as_runs<T>(
    kind: Kind,
    path: &Path,
    options: ReadOptions,
    keep: Keep<T>,
) -> Result<Found<T>> {
    // All runs are held, and the results of one at a time.
    let limit = match &kind {
        Kind::Store => ResultLimit::for_file_of(u64::MAX),
        _ => ResultLimit::for_file_of(path.metadata().map_or(0, |file| file.len())),
    };
    let mut read = Tables::default();
    read.add_table(kind, path, &Progress::default())?;
    let mut table = Table::joined(read.tables);
    table.sort_by_time();
    let mut rows = std::mem::take(&mut table.rows);
    rows.retain(|row| options.run_id.is_none_or(|wanted| wanted == table.context(row).run_id));
    let has_several_environments =
        table.contexts.iter().any(|context| context.environment != table.contexts[0].environment);
    let (run_of, mut runs) =
        (|row: &Row| (table.context(row).time, &table.context(row).run_id), Vec::new());
    for rows in rows.chunk_by(|left, right| run_of(left) == run_of(right)) {
        let mut results = IndexMap::<_, Vec<PerfResult>>::new();
        let mut attempts_with_metric = foldhash::HashMap::default();
        let mut result_count = 0;
        for row in rows {
            let (context, subject) = (table.context(row), table.subject(row));
            let metric = subject.metric.as_ref().map(|name| Metric {
                unit: subject.unit.clone(),
                better: subject.better,
                ..Metric::new(name, row.value)
            });
            let key =
                (row.context, &subject.name, &subject.parameters, subject.rank, &subject.state);
            let test = results.entry(key);
            // A metric that comes again is another attempt's.
            let earlier = attempts_with_metric.entry((test.index(), &subject.metric)).or_insert(0);
            let attempt = *earlier;
            *earlier += usize::from(metric.is_some());
            let attempts = test.or_default();
            if attempt == attempts.len() {
                let label = context
                    .environment
                    .as_deref()
                    .filter(|_| has_several_environments)
                    .unwrap_or_default();
                let name = super::parts::labelled(&subject.name, label);
                attempts.push(PerfResult {
                    parameters: parameters::from_cell(subject.parameters.as_deref()),
                    ..context.result(name, subject.rank, &subject.state)
                });
                result_count += 1;
                limit.check(result_count, path)?;
            }
            attempts[attempt].metrics.extend(metric);
        }
        let (run, recorded_at) = (table.context(&rows[0]).run(), table.context(&rows[0]).time);
        let kept = |result: PerfResult| {
            Ok(Kept { test: keep(&run, result.into())?, recorded_at, shared_gpu: false })
        };
        let tests = results.into_values().flatten().map(kept).collect::<Result<_>>()?;
        runs.push((run, tests));
        limit.check(runs.len(), path)?;
    }
    Ok(Found { runs, warnings: read.warnings, errors: read.errors })
}
