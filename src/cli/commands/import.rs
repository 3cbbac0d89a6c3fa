//! `perfscribe import`.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::cli::console::{counted, printable};
use crate::cli::options::Files;
use crate::cli::{UNUSABLE, console};
use crate::formats::import::{FORMATS, Imported};
use crate::formats::rabbit::section_header;
use crate::ingest::find::{Search, harness_sources};
use crate::ingest::infer::labels::label_namesakes;
use crate::ingest::{harness_file, import_table};
use crate::model::PerfResult;
use crate::session::Recorder;
use crate::support::{Error, IoContext, Result, some_of};

/// Record the results of other harnesses, such as pytest-benchmark, criterion or Google Benchmark
///
/// Reads pytest-benchmark, pytest-codspeed, JUnit XML, criterion, libtest, divan, Google Benchmark,
/// hyperfine, NVBench, asv, github-action-benchmark's data.js, and the benchmarks of vLLM, SGLang,
/// TensorRT-LLM, genai-perf, aiperf, llama.cpp, nccl-tests and OSU. A file is recognised by its content.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe import benchmark.json junit.xml
  perfscribe import target/criterion -o perf-results
  cargo bench > out.txt 2>&1; perfscribe import out.txt")]
pub(crate) struct Arguments {
    /// Files, or directories that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    files: Files,
}

pub(crate) fn run(Arguments { paths, files }: &Arguments) -> Result<u8> {
    let (mut is_complete, mut journal_only) = (true, None);
    for path in paths {
        let mut search = Search::default();
        let found = find(path, &mut search);
        let (warnings, errors) = search.end();
        console::warn(warnings);
        errors.iter().for_each(|error| console::error(error));
        is_complete &= errors.is_empty();
        let Ok(found) = found.map_err(|error| console::error(&error.to_string())) else {
            is_complete = false;
            continue;
        };
        for imported in found {
            let line = format!(
                "{}: {} of {}",
                imported.path.display(),
                counted(imported.results.len() as u64, "result"),
                imported.format
            );
            let recorder = record(imported, files)?;
            is_complete &= recorder.views_are_current();
            journal_only = Some(recorder.is_journal_only());
            console::print(&(printable(&line) + "\n"))?;
        }
    }
    if let Some(journal_only) = journal_only {
        console::print(&files.closing_line(journal_only))?;
    }
    Ok(if is_complete { 0 } else { UNUSABLE })
}

fn find(path: &Path, search: &mut Search) -> Result<Vec<Imported>> {
    if let Some(runs) = import_table(path, &mut search.warnings, &mut search.errors)? {
        return with_results(runs, path);
    }
    let sources = harness_sources(path)?;
    let found = sources.iter().filter_map(|source| search.import(source).transpose());
    let mut found = with_results(found.collect::<Result<_>>()?, path)?;
    search.warnings.extend(name_apart(&mut found, path));
    Ok(found)
}

fn with_results(mut found: Vec<Imported>, path: &Path) -> Result<Vec<Imported>> {
    let reason = match found.first() {
        Some(imported) => format!(
            "it is a file of {}, but holds no whole result; it may be cut off",
            imported.format
        ),
        None => format!("it holds no results of {FORMATS}; `perfscribe export` takes RABBIT files"),
    };
    found.retain(|imported| !imported.results.is_empty());
    if found.is_empty() { Err(Error::unusable(path, reason)) } else { Ok(found) }
}

/// Returns a warning if some names had to be labelled.
fn name_apart(found: &mut [Imported], root: &Path) -> Option<String> {
    let mut files = Vec::from_iter(found.iter_mut().map(|imported| {
        (
            harness_file(imported, root),
            Vec::from_iter(imported.results.iter_mut().map(|(result, _)| result)),
        )
    }));
    let tests = |results: &[&mut PerfResult]| {
        HashSet::<_>::from_iter(
            results.iter().map(|it| (it.perf_case_name.clone(), it.framework.clone())),
        )
    };
    // Files with just the same tests, such as `before.json` and `after.json`, are successive runs.
    if files.windows(2).all(|pair| tests(&pair[0].1) == tests(&pair[1].1)) {
        return None;
    }
    let names = label_namesakes(&mut files);
    (!names.is_empty()).then(|| {
        format!("several files have {}, which get their file's name; if those are successive runs, name each file", some_of(&names, 3))
    })
}

/// Returns the recorder, closed.
fn record(Imported { session, results, .. }: Imported, files: &Files) -> Result<Recorder> {
    let recorder = Recorder::open(&files.output, &files.settings())?;
    if let Some(mut session) = session {
        files.labels.apply(&mut session);
        recorder.session(session, Vec::new())?;
    }
    for (mut result, output) in results {
        let text: String = output
            .sections()
            .map(|(name, text)| section_header(name, &result.perf_case_name) + &text)
            .collect();
        let log = || {
            tempfile::NamedTempFile::new()
                .and_then(|mut log| log.write_all(text.as_bytes()).map(|()| log))
        };
        let log =
            (!text.is_empty()).then(log).transpose().cannot("write in", &std::env::temp_dir())?;
        result.log_file = log.as_ref().map(|log| log.path().to_owned());
        recorder.finish(recorder.number(), result, Vec::new(), Some(Vec::new()))?;
    }
    recorder.close()?;
    console::warn(recorder.take_warnings());
    Ok(recorder)
}
