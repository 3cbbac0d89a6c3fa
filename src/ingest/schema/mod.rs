//! JSON Schemas of the files, made from the types and key tables that the writers use.

mod fields;
mod files;
mod lines;
mod rules;

use serde_json::{Value as Json, json};

#[cfg(feature = "cli")]
pub(crate) use fields::merge;
pub(crate) use rules::{Rule, Rules};

use crate::formats::rabbit::Format;
use crate::formats::rabbit::read::{FileKind, Table};
use crate::model::nearest;
use crate::support::{Error, Result};

type Make = fn() -> Json;

/// Each schema's name, the files that it describes, and its body.
const SCHEMAS: [(&str, &str, Make); 11] = [
    ("perf_test_results", "perf_test_results.csv", || files::rows(Table::Results)),
    ("gpu_monitoring", "gpu_monitoring.csv and gpu_monitoring.yml", || files::rows(Table::Samples)),
    ("session_properties", "session_properties.csv", || files::rows(Table::Sessions)),
    ("perf_script_test_results", "perf_script_test_results.csv", || files::rows(Table::Metrics)),
    ("baseline", "A baseline, such as base_perf.csv", || files::rows(Table::Baseline)),
    ("test_results", "test_results.yml", || files::entries(Table::Results)),
    ("perf_test_results_yaml", "perf_test_results.yml", files::rows_by_name),
    ("perf_script_test_results_yaml", "perf_script_test_results.yaml", || {
        files::entries(Table::Metrics)
    }),
    ("session_data", "session_data.yml", || files::row(Table::Sessions)),
    ("record", "A line of the input of `perfscribe record`", lines::record),
    ("journal", "A line of a journal", lines::journal),
];

/// The name of each schema, with the files that it describes.
pub fn schema_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    SCHEMAS.iter().map(|(name, files, _)| (*name, *files))
}

/// The name of a RABBIT file's schema.
pub(crate) fn name_of(file: FileKind, path: &std::path::Path) -> &'static str {
    let is_flat_yaml = file == FileKind { table: Table::Results, format: Format::Yaml }
        && path.file_stem().is_some_and(|stem| stem == "perf_test_results");
    let usual = if is_flat_yaml { "perf_test_results.yml" } else { file.file_name() };
    let found = SCHEMAS.iter().find(|(_, files, _)| files.split(' ').any(|name| name == usual));
    found.filter(|_| file.table != Table::Baseline).map_or("baseline", |(name, ..)| name)
}

/// A JSON Schema 2020-12 as text, by its name or by the name of a file that it describes.
///
/// ```
/// assert!(perfscribe::schema("gpu_monitoring.csv")?.contains("power_draw__W"));
/// # Ok::<(), perfscribe::Error>(())
/// ```
pub fn schema(name: &str) -> Result<String> {
    let wanted = name.trim_end_matches(".json").trim_end_matches(".schema").replace('-', "_");
    let is_wanted = |(name, files, _): &&(&str, &str, Make)| {
        *name == wanted || files.split(' ').any(|file| file.contains('.') && file == wanted)
    };
    let Some((name, files, make)) = SCHEMAS.iter().find(is_wanted) else {
        let names = SCHEMAS.map(|(name, ..)| name);
        let guess = nearest(&wanted, &names).map(|near| format!("did you mean `{near}`?"));
        let advice = guess.unwrap_or_else(|| format!("the schemas are {}", names.join(", ")));
        return Err(Error::Usage(format!("there is no schema {name:?}; {advice}")));
    };
    let mut schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": format!("urn:perfscribe:{name}"),
        "title": files,
    });
    fields::merge(&mut schema, make());
    Ok(format!("{schema:#}\n"))
}
