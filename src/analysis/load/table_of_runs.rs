//! Turns recorded runs, and other harnesses' files, into a table of observations.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use xxhash_rust::xxh3::Xxh3;

use super::deriver::Deriver;
use super::parts::{Part, clashes, labelled, labels};
use super::tables::Tables;
use crate::formats::table::{Context, Subject, Table};
use crate::model::{
    Found, Kept, Number, Observation, Outcome, RecordedTest, Run, SessionProperties, State,
    Timestamp,
};
use crate::run_dir::ReadOptions;
use crate::support::{Progress, Result, counted, some_of};

/// A test's rows, and what may tell it from another of the same name.
type Test = Kept<(Range<usize>, Option<Box<str>>)>;

impl Tables {
    /// Adds one table, and returns where the rows of each path and of each journaled run end in it.
    pub(super) fn add_runs(
        &mut self,
        paths: &[&PathBuf],
        deriver: &Deriver,
        progress: &Progress,
    ) -> Result<Vec<usize>> {
        let (mut table, mut runs, mut running) = (Table::default(), Vec::new(), 0);
        let (mut paired, mut ends) = (indexmap::IndexSet::new(), Vec::new());
        for path in paths {
            let options = ReadOptions { for_verdicts: true, ..ReadOptions::default() };
            let Found { runs: found, warnings, errors } =
                super::read(path, options, &mut |run, mut test| {
                    // Their size is not known beforehand, so the bar only shows that work goes on.
                    progress.advance(256);
                    // The two sides would pass for repeats of one commit.
                    if test.result.ab_round.is_some() {
                        paired.insert(run.run_id.clone());
                        return Ok((0..0, None));
                    }
                    running += u64::from(test.result.outcome == Some(Outcome::Running));
                    deriver.add_to(&mut test.result);
                    Ok(add_test(&mut table, run, &test))
                })?;
            ends.push(table.rows.len());
            self.warnings.extend(warnings);
            self.errors.extend(errors);
            runs.extend(found.into_iter().map(|(run, mut tests)| {
                tests.retain(|kept| !kept.test.0.is_empty());
                (run, tests, *path)
            }));
        }
        runs.retain(|(_, tests, _)| !tests.is_empty());
        let journaled = runs.iter().filter(|(_, tests, _)| tests[0].recorded_at != 0);
        ends.extend(
            journaled.filter_map(|(_, tests, _)| tests.iter().map(|it| it.test.0.end).max()),
        );
        ends.sort_unstable();
        self.warnings.extend(
            (running > 0)
                .then(|| format!("{} still running, and left out", counted(running, "test"))),
        );
        let paired = some_of(&Vec::from_iter(paired), 3);
        self.warnings.extend((!paired.is_empty()).then(|| {
            format!("paired runs are left out ({paired}); `perfscribe compare` judges them, and `show --json` has their values")
        }));
        self.warnings.extend(complete_contexts(&mut table, &runs));
        self.warnings.extend(label_namesakes(&mut table, &runs));
        self.tables.push(table);
        Ok(ends)
    }
}

/// Adds a test's rows with what the test itself knows. Its run's facts come when all sessions are read.
fn add_test(table: &mut Table, run: &Run, test: &RecordedTest) -> (Range<usize>, Option<Box<str>>) {
    let (result, first, mut variant) = (&test.result, table.rows.len(), None);
    let megahertz = |clock: Option<Number>| {
        Some(clock?.as_f64()).filter(|clock| *clock > 0.0).map(|clock| clock.round() as u32)
    };
    let context = table.add_context(Context {
        time: result.start_time.filter(|_| run.began().is_none()).map_or(0, Timestamp::unix_micros),
        machine: result.device_subtype.clone(),
        hostname: result.hostname.clone(),
        clocks: [result.sm_clk, result.mem_clk].map(megahertz),
        is_busy: result.ran_on_busy_machine(),
        ..Context::default()
    });
    let parameters = crate::model::parameters::to_cell(&result.parameters);
    for observation in
        Observation::of(run, test).filter(|_| result.outcome != Some(Outcome::Running))
    {
        variant = variant.or_else(|| observation.variant().map(Into::into));
        let subject = Subject {
            name: observation.name().to_owned(),
            parameters: parameters.clone(),
            rank: observation.rank(),
            state: observation
                .state()
                .map(State::as_str)
                .or(result.state_word())
                .unwrap_or("unknown")
                .to_owned(),
            metric: observation.metric().map(str::to_owned),
            unit: observation.unit().map(str::to_owned),
            better: observation.better(),
            resolution: observation.resolution().map(f64::to_bits),
        };
        table.add(context, subject, observation.value().unwrap_or(f64::NAN));
    }
    (first..table.rows.len(), variant)
}

/// Gives each row its run's id, time and commit. Returns a warning if a time had to be assumed.
fn complete_contexts(table: &mut Table, runs: &[(Run, Vec<Test>, &PathBuf)]) -> Option<String> {
    let (mut undated, partial) = (Vec::new(), std::mem::take(&mut table.contexts));
    for (order, (run, tests, path)) in runs.iter().enumerate() {
        let rows = || tests.iter().flat_map(|kept| kept.test.0.clone());
        let of_tests = || {
            rows()
                .map(|row| partial[table.rows[row].context as usize].time)
                .filter(|time| *time != 0)
                .min()
        };
        let time =
            run.began().or_else(of_tests).or(Some(tests[0].recorded_at).filter(|at| *at != 0));
        let run_id = time.map_or_else(
            || format!("{}@{:016x}", run.run_id, fingerprint(table, rows())),
            |_| run.run_id.clone(),
        );
        undated.extend(time.is_none().then_some(&run.run_id));
        let (time, mut numbers) =
            (time.unwrap_or_else(|| modified(run, path) + order as i64), HashMap::default());
        for row in rows() {
            let old = table.rows[row].context;
            let whole = || {
                table.add_context(completed(
                    Context { run_id: run_id.clone(), time, ..partial[old as usize].clone() },
                    run,
                ))
            };
            table.rows[row].context = *numbers.entry(old).or_insert_with(whole);
        }
    }
    (!undated.is_empty())
        .then(|| format!("{} states no time, so that of the file is assumed", some_of(&undated, 3)))
}

/// Adds what the run's sessions say, that of the same host first.
fn completed(context: Context, run: &Run) -> Context {
    let own = run
        .sessions
        .iter()
        .rfind(|session| session.hostname.is_some() && session.hostname == context.hostname);
    let sessions = Vec::from_iter(own.into_iter().chain(run.sessions.iter().rev()));
    let first = |field: fn(&SessionProperties) -> Option<String>| {
        sessions.iter().find_map(|session| field(session))
    };
    Context {
        commit: first(SessionProperties::commit),
        commit_time: sessions
            .iter()
            .find_map(|session| session.commit_timestamp)
            .map(Timestamp::unix_micros),
        branch: first(|session| session.branch().map(str::to_owned)),
        cpu: first(|session| session.cpu_model().map(str::to_owned)),
        machine: context.machine.clone().or_else(|| first(SessionProperties::device_subtype)),
        hostname: context.hostname.clone().or_else(|| first(|session| session.hostname.clone())),
        driver: first(|session| session.nvidia_driver_version.to_label()),
        cuda: first(|session| session.cuda_version.to_label()),
        ..context
    }
}

/// Tells a run without a time from another of the same name, and is the same for a copy.
fn fingerprint(table: &Table, rows: impl Iterator<Item = usize>) -> u64 {
    let mut hash = Xxh3::new();
    for row in rows.map(|row| &table.rows[row]) {
        hash.update(table.subject(row).name.as_bytes());
        hash.update(&row.value.to_le_bytes());
    }
    hash.digest()
}

fn modified(run: &Run, path: &Path) -> i64 {
    let own = run
        .file
        .as_ref()
        .filter(|_| path.is_dir())
        .map_or(path.to_owned(), |file| path.join(&file.path));
    let time = own.metadata().and_then(|file| file.modified());
    time.map_or(0, |time| chrono::DateTime::<chrono::Utc>::from(time).timestamp_micros())
}

/// Names apart, as `compare` does, the tests that one run has for several networks or in several files.
fn label_namesakes(table: &mut Table, runs: &[(Run, Vec<Test>, &PathBuf)]) -> Option<String> {
    let name_of = |test: &Test| table.subject(&table.rows[test.test.0.start]).name.as_str();
    let mut by_variant = HashSet::new();
    for (_, tests, _) in runs {
        let mut variants = HashMap::default();
        for (test, variant) in tests.iter().filter_map(|test| Some((test, test.test.1.as_ref()?))) {
            by_variant.extend(
                (*variants.entry(name_of(test)).or_insert(variant) != variant)
                    .then(|| name_of(test).to_owned()),
            );
        }
    }
    let files =
        || runs.iter().filter_map(|(run, tests, path)| Some((run.file.as_ref()?, tests, path)));
    let parts = Vec::from_iter(files().map(|(file, tests, _)| {
        let metrics = tests
            .iter()
            .flat_map(|test| test.test.0.clone())
            .map(|row| table.subject(&table.rows[row]));
        Part {
            file,
            tests: metrics.map(|subject| (&subject.name, &subject.metric)).collect(),
            digest: 0,
            is_base: false,
        }
    }));
    // Files that are named one by one and have just the same tests are successive runs.
    let are_successive = files().all(|(.., path)| path.is_file())
        && parts.iter().all(|part| part.tests == parts[0].tests);
    let labels = labels(&parts);
    let shared = clashes(
        parts
            .iter()
            .map(|part| &part.tests)
            .zip(labels.iter().map(String::as_str))
            .filter(|_| !are_successive),
    );
    let by_file = HashSet::<String>::from_iter(shared.into_keys().map(|(name, _)| (*name).clone()));

    let mut labels = labels.iter();
    for (run, tests, _) in runs {
        let file = run.file.as_ref().and_then(|_| labels.next());
        for Kept { test: (rows, variant), .. } in tests {
            let name = &table.subject(&table.rows[rows.start]).name;
            let own = [
                variant.as_deref().filter(|_| by_variant.contains(name)),
                file.filter(|_| by_file.contains(name)).map(String::as_str),
            ];
            for (label, row) in own
                .into_iter()
                .flatten()
                .flat_map(|label| rows.clone().map(move |row| (label, row)))
            {
                let subject = table.subject(&table.rows[row]);
                table.rows[row].subject = table
                    .subjects
                    .insert_full(Subject {
                        name: labelled(&subject.name, label),
                        ..subject.clone()
                    })
                    .0 as u32;
            }
        }
    }
    let mut names = Vec::from_iter(by_variant.union(&by_file));
    names.sort_unstable();
    (!names.is_empty()).then(|| {
        format!(
            "different tests share the names {}, which get that of their file or network",
            some_of(&names, 3)
        )
    })
}
