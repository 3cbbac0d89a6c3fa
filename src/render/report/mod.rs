//! Pages of results, which work offline: that of a run, and that of the trends over many.

mod address;
mod banner;
#[cfg(feature = "cli")]
mod explanation;
mod gallery;
mod page;
mod run;
mod table;
mod trend;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

pub(crate) use self::address::CommitUrl;
#[cfg(feature = "cli")]
pub(crate) use self::explanation::{MOST_FLAME_GRAPHS, write_explanations};
use self::page::Content;
#[cfg(feature = "cli")]
pub(crate) use self::page::PAGE_FILE;
use crate::dataset::Context;
use crate::ingest::{Reading, TableKind, Tables};
use crate::ingest::{find, load_with, sort_by_time};
use crate::judge::compare::{Gate, Sides};
use crate::judge::history::History;
use crate::model::{Contents, Incomplete, Run};
use crate::run_dir::ReadOptions;
use crate::support::{Error, Progress, Result, counted, some_of};

/// The folder, among a result's attachments, of the tables that a page shows.
pub(crate) const TABLES_FOLDER: &str = "tables";
/// Such a table may end in a row of one cell that begins so, and says what its figures are.
const CAPTION_START: &str = "# ";

/// The last row of a table that has the first `shown` of `all` rows, whose figures are `what`.
pub(crate) fn caption_row(shown: usize, all: usize, what: &str) -> String {
    let cut = if shown < all {
        format!("These are the first {shown} of {all} rows. ")
    } else {
        String::new()
    };
    format!("\"{CAPTION_START}{cut}{what}\"\n")
}

/// Writes an HTML page of the results at `path`, and returns the warnings.
///
/// With a `base`, or if the latest run is a paired run, the page shows the latest run and the gate's
/// verdict on it. Otherwise a history, or several runs of the same tests, give a page of trends.
/// If `output` is a folder, it gets a site: `index.html`, and files that this loads when needed.
pub fn report(
    path: impl AsRef<Path>,
    base: &[PathBuf],
    gate: &Gate,
    output: impl AsRef<Path>,
) -> Result<Vec<String>> {
    let (paths, progress) = (&[path.as_ref().to_owned()], &Progress::default());
    let report = Report { paths, base, gate, commit_url: None, progress };
    report.write(output.as_ref()).map(|(_, warnings)| warnings)
}

pub(crate) struct Report<'a> {
    pub(crate) paths: &'a [PathBuf],
    pub(crate) base: &'a [PathBuf],
    pub(crate) gate: &'a Gate,
    pub(crate) commit_url: Option<&'a CommitUrl>,
    pub(crate) progress: &'a Progress,
}

fn is_paired(run: &Run) -> bool {
    run.results.iter().any(|test| test.result.ab_round.is_some())
}

/// The last part of each of the first few paths.
fn names(paths: &[PathBuf]) -> String {
    some_of(
        &Vec::from_iter(IndexSet::<_>::from_iter(paths.iter().map(|it| find::last_part(it)))),
        3,
    )
}

/// Says on the page that results are missing from it.
fn unreadable(errors: &[String]) -> Option<String> {
    let count = counted(errors.len() as u64, "part");
    (!errors.is_empty())
        .then(|| format!("{count} of the files could not be read: {}", some_of(errors, 2)))
}

/// A session without an end is no sign, since some harnesses never close theirs.
fn incomplete(runs: &[Run]) -> Option<String> {
    runs.iter().find_map(|run| {
        let why = run.incomplete().filter(|why| *why != Incomplete::Unclosed)?;
        Some(format!("Results may be missing, since {}.", why.clause(&run.run_id)))
    })
}

impl Report<'_> {
    /// Returns the file to open, and the warnings.
    pub(crate) fn write(&self, output: &Path) -> Result<(PathBuf, Vec<String>)> {
        let mut content =
            if self.base.is_empty() { self.alone()? } else { self.against(self.base)? };
        let mut warnings = std::mem::take(&mut content.warnings);
        let title = match &self.gate.title {
            Some(title) => crate::secrets::known().mask(title).into_owned(),
            None => names(self.paths),
        };
        let written = content.write(&title, output, &mut warnings)?;
        // A damaged line of samples may lie within several tests.
        Ok((written, Vec::from_iter(IndexSet::<String>::from_iter(warnings))))
    }

    fn against(&self, base: &[PathBuf]) -> Result<Content> {
        let (sides, runs) = Sides::load_whole(base, self.paths, self.gate)?;
        let comparison = self.gate.judge(&sides)?.comparison(usize::MAX, true)?;
        let base_runs = sides.base_runs();
        let base = run::Base { comparison: &comparison, name: names(base), runs: &base_runs };
        Ok(run::page(&runs, Some(&base), None, self.commit_url).after(sides.warnings.clone()))
    }

    fn alone(&self) -> Result<Content> {
        let is_one_run = self.gate.new_run.is_some();
        // A table has no logs or samples, so its trends need nothing that its rows lack.
        let is_table = |path: &&PathBuf| !is_one_run && TableKind::of(path).is_some();
        let (tables, others): (Vec<_>, Vec<_>) = self.paths.iter().partition(is_table);
        let (mut contents, mut doubt) = (self.load(others)?, None);
        if tables.is_empty() && contents.runs.last().is_some_and(is_paired) {
            match self.against(self.paths) {
                Ok(content) => return Ok(content),
                // A paired run in which a side failed has no verdict, but its logs are worth a page.
                Err(error) => doubt = Some(error.to_string()),
            }
            contents.runs.drain(..contents.runs.len() - 1);
            contents.warnings.extend(doubt.clone());
        } else if !is_one_run && (!tables.is_empty() || contents.runs.len() > 1) {
            if let Some(content) = self.trends(&contents.runs)? {
                return Ok(content);
            }
            if !tables.is_empty() {
                contents = self.load(self.paths.iter().collect())?;
            }
        }
        let Contents { runs, warnings, errors } = contents;
        if runs.iter().all(|run| run.results.is_empty()) {
            let reason = match &self.gate.new_run {
                Some(id) => {
                    format!("it has no run {id:?} with a result; `perfscribe show` lists its runs")
                }
                None => "it holds no result to report".to_owned(),
            };
            return Err(Error::unusable(&self.paths[0], reason));
        }
        if doubt.is_none() && self.has_bounds(&runs) {
            match self.against(&[]) {
                Ok(content) => return Ok(content),
                Err(error) => doubt = Some(error.to_string()),
            }
        }
        let doubt = doubt.or_else(|| unreadable(&errors)).or_else(|| incomplete(&runs));
        Ok(run::page(&runs, None, doubt, self.commit_url).after([warnings, errors].concat()))
    }

    fn has_bounds(&self, runs: &[Run]) -> bool {
        let mut metrics =
            runs.iter().flat_map(|run| &run.results).flat_map(|test| &test.result.metrics);
        self.gate.has_bounds() || metrics.any(|metric| metric.max.or(metric.min).is_some())
    }

    fn load(&self, paths: Vec<&PathBuf>) -> Result<Contents> {
        let options =
            ReadOptions { run_id: self.gate.new_run.as_deref(), ..ReadOptions::default() };
        let (mut all, is_several) = (Contents::default(), paths.len() > 1);
        for path in paths {
            let Contents { runs, warnings, errors } = load_with(path, options)?;
            all.runs.extend(runs);
            all.warnings.extend(warnings);
            all.errors.extend(errors);
        }
        if is_several {
            sort_by_time(&mut all.runs, |run| [run.began(), None]);
        }
        Ok(all)
    }

    /// `None` if no test ran twice. `runs` are those that may have logs and samples.
    fn trends(&self, runs: &[Run]) -> Result<Option<Content>> {
        let Gate { branch, machine, environment, derived, .. } = self.gate;
        let tables = Tables::of(self.paths, &Reading::of_rows(derived, self.progress))?;
        let errors = tables.errors.clone();
        let is_wanted = |context: &Context| {
            (machine.is_none() || context.machine == *machine)
                && (environment.is_none() || context.environment == *environment)
        };
        let history = History::of_tables(tables, self.paths, branch.as_deref(), &is_wanted)?;
        if let Some(machine) = machine.as_ref().filter(|_| history.contexts().is_empty()) {
            let reason =
                format!("no run is on the machine {machine:?}; leave out --machine to see all");
            return Err(Error::unusable(&self.paths[0], reason));
        }
        let is_chosen = branch.is_some() || machine.is_some() || environment.is_some();
        if history.contexts().is_empty() || !(is_chosen || history.has_trend()) {
            return Ok(None);
        }
        let content = trend::page(&history, runs, unreadable(&errors), self);
        Ok(Some(content.after([history.warnings, errors].concat())))
    }
}
