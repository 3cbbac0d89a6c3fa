//! The results of airspeed velocity (asv): a folder for each machine, with a file for each commit.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::dataset::{Context, ENTRY_BYTES, Ending, Measure, ROW_BYTES, Subject, Table, VALID};
use crate::formats::json::{Json, lenient};
use crate::formats::text_input::{TextFile, counted_time};
use crate::model::{Better, Map, parameters};
use crate::support::{Allowance, Error, Progress, parallel};

const FILES_PER_TABLE: usize = 64;
const NOT_A_RESULT: &str = "it is not a result file of asv in version 1 or 2";

/// Whether a file that begins so is one result file.
pub(crate) fn recognise(head: &str) -> bool {
    head.trim_start().starts_with('{')
        && ["\"commit_hash\"", "\"env_name\""].iter().all(|key| head.contains(key))
}

/// The result files of a results folder, of one machine's folder, or of the project that has them.
pub(crate) fn files_in(dir: &Path) -> Vec<PathBuf> {
    let results = ["", "results", ".asv/results"].map(|below| dir.join(below));
    let has_machine = |folder: &Path| folder.join("machine.json").is_file();
    // A folder that gathers the machines of several jobs has no `benchmarks.json`.
    let is_results = |folder: &&PathBuf| {
        let below = || folder.read_dir().into_iter().flatten().flatten();
        folder.join("benchmarks.json").is_file()
            || has_machine(folder)
            || below().any(|entry| has_machine(&entry.path()))
    };
    let entries = results
        .iter()
        .find(is_results)
        .into_iter()
        .flat_map(|folder| WalkDir::new(folder).max_depth(2).sort_by_file_name())
        .flatten();
    let is_result = |path: &PathBuf| {
        path.extension().is_some_and(|end| end == "json")
            && !path.ends_with("machine.json")
            && path.with_file_name("machine.json").is_file()
    };
    entries.map(walkdir::DirEntry::into_path).filter(is_result).collect()
}

/// A file that cannot be read costs only itself, and goes to `errors`.
pub(crate) fn read(
    files: &[PathBuf],
    progress: &Progress,
    warnings: &mut Vec<String>,
    errors: &mut Vec<String>,
) -> Vec<Table> {
    let open =
        |path: &Path, warnings: &mut Vec<String>| lenient::read(&TextFile::found(path)?, warnings);
    let described = files.first().and_then(|file| Some(file.parent()?.join("../benchmarks.json")));
    let benchmarks = described.and_then(|path| open(&path, warnings).ok()).unwrap_or_default();
    let benchmarks = by_name(&benchmarks);
    progress.expect_files(files);
    let allowance = Allowance::for_files(files);
    let read = parallel::map(files.chunks(FILES_PER_TABLE), |files| {
        let (mut table, mut warnings, mut errors) = (Table::default(), Vec::new(), Vec::new());
        for path in files {
            let added = open(path, &mut warnings).and_then(|root| {
                // A benchmark's parameters follow its values, so a cut would put those under another name.
                if root.as_object().is_some() && !root.is_whole() {
                    warnings.retain(|warning| *warning != lenient::cut_off_warning(path));
                    return Err(Error::unusable(path, "it is cut off; restore it, or remove it"));
                }
                let rows_before = table.rows.len();
                add_file(&mut table, &root, &benchmarks, &allowance).map_err(|cause| {
                    table.rows.truncate(rows_before);
                    Error::unusable(path, cause)
                })
            });
            errors.extend(added.err().map(|error| error.to_string()));
            progress.advance(path.metadata().map_or(0, |file| file.len()));
        }
        (table, warnings, errors)
    });
    let keep = |(table, own_warnings, own_errors)| {
        warnings.extend(own_warnings);
        errors.extend(own_errors);
        table
    };
    read.into_iter().map(keep).collect()
}

/// A suite may have thousands of benchmarks, too many to search for each.
fn by_name(object: &Json) -> HashMap<&str, &Json> {
    object.as_object().into_iter().flatten().map(|(name, it)| (name.as_str(), it)).collect()
}

fn add_file(
    table: &mut Table,
    root: &Json,
    benchmarks: &HashMap<&str, &Json>,
    allowance: &Allowance,
) -> Result<(), &'static str> {
    let commit = root["commit_hash"].text().ok_or(NOT_A_RESULT)?;
    let results = root["results"].as_object().ok_or(NOT_A_RESULT)?;
    if root["version"].number().is_some_and(|version| version > 2.0) {
        return Err(NOT_A_RESULT);
    }
    // Version 2 has a list for each benchmark, and version 1 an object or a bare value.
    let field = |entry: &Json, name: &str| match root["result_columns"]
        .items()
        .iter()
        .position(|column| *column == name)
    {
        Some(column) => entry[column].clone(),
        None if name == "result" && entry.as_object().is_none() => entry.clone(),
        None => entry[name].clone(),
    };
    let micros = |time: &Json| counted_time(time.number()?.trunc());
    let starts = by_name(&root["started_at"]);
    let started = |(name, entry): &(String, Json)| {
        micros(&field(entry, "started_at")).or_else(|| micros(starts.get(&**name)?))
    };
    let (machine, environment) = (root["params"]["machine"].text(), root["env_name"].text());
    let short = String::from_iter(commit.chars().take(8));
    let context = table.add_context(Context {
        run_id: Vec::from_iter([Some(short), environment.clone()].into_iter().flatten()).join("-"),
        time: results
            .iter()
            .filter_map(started)
            .min()
            .or(micros(&root["date"]))
            .ok_or(NOT_A_RESULT)?,
        commit: Some(commit),
        commit_time: micros(&root["date"]),
        machine,
        environment,
        ..Context::default()
    });
    let versions = by_name(&root["benchmark_version"]);
    let grids: Vec<Grid> = results
        .iter()
        .map(|(name, entry)| Grid {
            name,
            result: field(entry, "result"),
            parameters: field(entry, "params"),
            version: field(entry, "version").text().or_else(|| versions.get(&**name)?.text()),
        })
        .collect();
    let most_bytes = |grid: &Grid| grid.subject_bytes().saturating_mul(grid.count() as u64);
    allowance.check(grids.iter().map(most_bytes).fold(0, u64::saturating_add))?;
    for grid in &grids {
        let Grid { name, parameters, .. } = grid;
        let values = grid.values();
        let described = benchmarks.get(name).copied().unwrap_or(&Json::Null);
        let subjects_before = table.subjects.len();
        let measure = Measure { version: grid.version.clone(), ..measure(name, described) };
        let [valid, failed, skipped] = [VALID, "failed", "skipped"].map(Ending::new);
        for index in 0..grid.count() {
            let choices = choices(parameters.items(), index);
            let name = name_with(name, &choices);
            let parameters = parameters::to_cell(&parameters_of(&choices, described));
            let value = values.get(index).and_then(Json::number);
            let subject = match value {
                None => Subject::new(&name, &failed, None),
                Some(value) if value.is_nan() => Subject::new(&name, &skipped, None),
                Some(_) => Subject::new(&name, &valid, Some(&measure)),
            };
            table.add(
                context,
                &Subject { parameters: parameters.as_deref(), ..subject },
                value.unwrap_or(f64::NAN),
            );
        }
        let new_subjects = (table.subjects.len() - subjects_before) as u64;
        allowance.spend(grid.count() as u64 * ROW_BYTES + new_subjects * grid.subject_bytes())?;
    }
    Ok(())
}

/// One benchmark's values, for every combination of its parameters.
struct Grid<'a> {
    name: &'a str,
    result: Json,
    /// The choices of each parameter.
    parameters: Json,
    /// A hash of the benchmark's own code.
    version: Option<String>,
}

impl Grid<'_> {
    fn values(&self) -> &[Json] {
        self.result.as_array().unwrap_or(std::slice::from_ref(&self.result))
    }

    fn count(&self) -> usize {
        if !self.result.is_null() {
            return self.values().len();
        }
        // A benchmark that failed as a whole has one null for all its combinations.
        let counts = self.parameters.items().iter().map(|choices| choices.items().len());
        counts.fold(1, usize::saturating_mul)
    }

    /// About the most memory that one combination takes. Its choices are in its name and parameters.
    fn subject_bytes(&self) -> u64 {
        const PARAMETER_NAME_BYTES: usize = 16;
        let length =
            |choice: &Json| choice.as_str().map_or_else(|| choice.to_string().len(), str::len);
        let longest = |choices: &Json| choices.items().iter().map(length).max().unwrap_or(0);
        let parameters = self.parameters.items().iter();
        let text: usize =
            parameters.map(|choices| PARAMETER_NAME_BYTES + 2 * longest(choices)).sum();
        ENTRY_BYTES + (self.name.len() + text) as u64
    }
}

/// The choices of one combination, of which the last parameter changes fastest.
fn choices(parameters: &[Json], mut index: usize) -> Vec<String> {
    let mut choices = Vec::from_iter(parameters.iter().rev().filter_map(|choices| {
        let choice = choices.items().get(index.checked_rem(choices.items().len())?)?;
        index /= choices.items().len();
        Some(choice.text().unwrap_or_else(|| choice.to_string()))
    }));
    choices.reverse();
    choices
}

/// Each choice is as Python's `repr` spells it. asv itself numbers the parameters without a name.
fn parameters_of(choices: &[String], described: &Json) -> Map {
    let parameter = |(at, choice): (usize, &String)| {
        let value = match choice.as_str() {
            "True" | "False" => (choice == "True").into(),
            quoted if quoted.starts_with('\'') => quoted.trim_matches('\'').into(),
            other => parameters::typed(other),
        };
        (described["param_names"][at].text().unwrap_or_else(|| format!("param{}", at + 1)), value)
    };
    choices.iter().enumerate().map(parameter).collect()
}

fn name_with(name: &str, choices: &[String]) -> String {
    let label =
        choices.iter().map(|choice| choice.trim_matches('\'')).collect::<Vec<_>>().join(",");
    if choices.is_empty() { name.to_owned() } else { format!("{name}[{label}]") }
}

fn measure(name: &str, described: &Json) -> Measure {
    let function = name.rsplit('.').next().unwrap_or(name).to_lowercase();
    let is = |kind: &str| {
        described["type"].as_str().map_or(function.starts_with(kind), |own| own.starts_with(kind))
    };
    let (metric, unit) = match [is("time"), is("peakmem"), is("mem")] {
        [true, ..] => ("time", Some("s".to_owned())),
        [_, true, _] => ("peak_memory", Some("B".to_owned())),
        [.., true] => ("memory", Some("B".to_owned())),
        _ => ("value", described["unit"].text().filter(|unit| unit != "unit")),
    };
    let better = (metric != "value").then_some(Better::Lower);
    Measure { unit, better, ..Measure::new(metric) }
}
