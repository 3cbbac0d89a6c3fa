//! Describes another harness's file by what it shares with that file of other nights.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::formats::import::Imported;
use crate::model::HarnessFile;

/// Leaves out what changes from night to night: counters, dates and commit ids.
fn without_numbers(text: &str) -> String {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[0-9a-f]{7,}|[0-9]+").expect("the pattern is fixed"));
    NUMBER.replace_all(text, "").trim_matches(|mark: char| !mark.is_alphanumeric()).to_owned()
}

/// Describes a file that was found at or below `root`.
pub(crate) fn harness_file(imported: &Imported, root: &Path) -> HarnessFile {
    let folder = imported.path.parent().and_then(|folder| folder.strip_prefix(root).ok());
    let folder = without_numbers(&folder.unwrap_or(Path::new("")).to_string_lossy());
    let stem = super::find::stem(&imported.path).to_string_lossy().into_owned();
    // pytest-benchmark saves each run under its number and a name of the user's choice.
    let is_saved_run = imported.format == "pytest-benchmark"
        && stem.get(4..5) == Some("_")
        && stem.starts_with('0');
    let [exact, series] = [stem.clone(), without_numbers(&stem)].map(|stem| {
        let stem = if is_saved_run { "" } else { &stem };
        let program = imported.program.as_deref().filter(|program| !stem.contains(program));
        let parts = [folder.as_str(), stem, program.unwrap_or_default()];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/")
    });
    HarnessFile { exact, series, is_blank: imported.format.is_empty() }
}
