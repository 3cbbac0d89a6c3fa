//! Profiles both sides after their verdict. Nothing of these runs is recorded as a result.

use std::path::{Path, PathBuf};

use super::contender::Contender;
use super::event::Event;
use super::pairing::{Pairing, foremost};
use super::profiler::{PY_SPY_FILE, Profiler};
use super::stop::Stop;
use crate::judge::compare::{Row, Verdict};
use crate::judge::explain::{Explanation, Measured};
use crate::measure::Warning;
use crate::measure::command::{JobResult, Placeholders, Signals};
use crate::measure::suite::Suite;
use crate::measure::temporary::temporary_folder;
use crate::model::{Better, Outcome, Side};
use crate::post::profile::ProfileSet;
use crate::post::{Profiles, Progress};
use crate::run_dir::{LogOpener, copy_without_secrets};
use crate::support::{Error, Result};

const SIDES: [Side; 2] = [Side::Base, Side::New];

#[derive(Clone)]
pub(crate) struct Profiling {
    pub(crate) profiler: Profiler,
    /// How many profiles each side gets.
    pub(crate) runs: u32,
}

/// Where a paired run keeps one side's profiles.
pub(crate) fn profiles_folder(run_directory: &Path, run_id: &str, side: Side) -> PathBuf {
    run_directory.join("profiles").join(run_id).join(side.as_str())
}

/// The row that the profiles are to explain: the foremost that regressed, or else the foremost.
fn row_to_explain(rows: &[Row]) -> Option<&Row> {
    foremost(rows.iter().filter(|row| row.verdict == Verdict::Regressed))
        .or_else(|| foremost(rows.iter()))
}

fn measured(row: &Row) -> Option<Measured> {
    Some(Measured {
        metric: row.metric.clone(),
        base: row.base?,
        new: row.new?,
        unit: row.unit.clone(),
        is_rate: row.better == Better::Higher,
    })
}

impl Pairing<'_> {
    /// `None` unless profiles were asked for. A failure is only a warning, since the verdict stands.
    pub(crate) fn explain(
        &self,
        contenders: [Contender; 2],
        run_id: &str,
        rows: &[Row],
        signals: &mut Signals,
    ) -> Result<Option<Explanation>, Stop> {
        let Some(profiling) = &self.profiling else { return Ok(None) };
        let explained = self.profile(profiling, contenders, run_id, signals).and_then(|sides| {
            let row = row_to_explain(rows);
            let mut explanation = ProfileSet::explain(sides, row.and_then(measured))?;
            explanation.notes.retain(|note| {
                profiling.profiler != Profiler::PySpy || note.code != "rate_assumed"
            });
            // The profile of a suite is that of all its tests.
            let only_test = row.filter(|row| rows.iter().all(|other| other.name == row.name));
            Ok(match only_test {
                Some(row) => explanation.named(&row.name),
                None => explanation,
            })
        });
        self.clean_up(contenders, signals);
        match explained {
            Ok(explanation) => Ok(Some(explanation)),
            Err(Stop::Error(error)) => {
                self.warn(Warning::NotProfiled { cause: error.to_string() });
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    /// The sides take turns in going first, so that a drift of the machine is no part's change.
    fn profile(
        &self,
        profiling: &Profiling,
        contenders: [Contender; 2],
        run_id: &str,
        signals: &mut Signals,
    ) -> Result<[ProfileSet; 2], Stop> {
        let mut sides: [ProfileSet; 2] = Default::default();
        for round in 1..=profiling.runs {
            (self.report)(Event::Profiling { round, of: profiling.runs });
            let first = round as usize % 2;
            for index in [first, 1 - first] {
                let kept = profiles_folder(&self.output, run_id, SIDES[index]);
                let folder = temporary_folder()?;
                let log = kept.with_extension("log");
                self.run_profiler(
                    &profiling.profiler,
                    contenders[index],
                    folder.path(),
                    &log,
                    signals,
                )?;
                let read =
                    Profiles::default().read_all(&[folder.path().to_owned()], &Progress::default());
                let read = read.map_err(|error| {
                    let cause =
                        error.to_string().replace(&*folder.path().to_string_lossy(), "{profile}");
                    Error::Usage(format!("{cause}. The profiler's output is in {}", log.display()))
                })?;
                sides[index].profiles.extend(read.profiles);
                for file in read.files {
                    let copy = copy_without_secrets(&file, &kept);
                    let warn = |error: Error| self.warn(Warning::Forwarded(error.to_string()));
                    sides[index].files.push(copy.map_err(warn).unwrap_or(file));
                }
            }
        }
        Ok(sides)
    }

    fn run_profiler(
        &self,
        profiler: &Profiler,
        contender: Contender,
        folder: &Path,
        log_path: &Path,
        signals: &mut Signals,
    ) -> Result<(), Stop> {
        let suite = Suite::of(contender.words)?;
        let values = suite.as_ref().map_or_else(Placeholders::default, Suite::placeholders);
        let job = self.job.with(&contender.invocation(), &values)?;
        // perf's own file holds pieces of the program's memory, so it is not kept.
        let scratch = temporary_folder()?;
        let check = |ended: JobResult| match ended.outcome {
            Outcome::Passed => Ok(()),
            Outcome::Interrupted => Err(Stop::interrupted(&ended)),
            _ => Err(Error::Usage(format!("{}; see {}", ended.reason, log_path.display())).into()),
        };
        job.prepare(signals).map_or(Ok(()), check)?;
        for command in
            profiler.commands(&job.command, contender.worktree.is_some(), folder, scratch.path())?
        {
            let log = LogOpener::new(log_path.to_owned(), String::new());
            let ended = log.describe(command.run_into_log(log.open()?, signals))?;
            log.end()?;
            // py-spy may fail to reap the program after it has written a whole profile.
            let has_written = *profiler == Profiler::PySpy && folder.join(PY_SPY_FILE).exists();
            if !(has_written && ended.outcome == Outcome::Failed) {
                check(ended)?;
            }
        }
        Ok(())
    }
}
