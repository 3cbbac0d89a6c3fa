//! The settings that a project states once, in `perfscribe.toml` or in `pyproject.toml`.

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use super::console::{self, printable_path};
use crate::formats::text_input::{LARGEST_TOML, TextFile};
use crate::judge::gate::{Gate, PYPROJECT};
use crate::secrets;
use crate::sensors::host::MoreSoftware;
use crate::support::{Error, Result};

const USUAL_FOLDERS: [&str; 2] = ["perf-results", "perf-history"];

/// The nearest file with settings, from the working directory up to the root of its repository.
fn find() -> Option<PathBuf> {
    let has_section = |file: &PathBuf| {
        let text = TextFile::open(file).and_then(|file| file.read_all(&mut Vec::new()));
        let is_header =
            |line: &str| line.trim_start().trim_start_matches('[').starts_with("tool.perfscribe");
        text.is_ok_and(|text| text.lines().any(is_header))
    };
    let current = std::env::current_dir().ok()?;
    let depth = current.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    (0..=depth).map(|up| PathBuf::from_iter(std::iter::repeat_n("..", up))).find_map(|folder| {
        let [own, shared] = ["perfscribe.toml", PYPROJECT]
            .map(|name| Some(folder.join(name)).filter(|it| it.is_file()));
        own.or_else(|| shared.filter(has_section))
    })
}

/// The `given` config, or else the project's.
pub(super) fn gate(given: Option<&Path>) -> Result<Gate> {
    let found = given.is_none().then(find).flatten();
    found.iter().for_each(|file| {
        console::tell(&format!("Using the settings in {}\n", printable_path(file)))
    });
    let mut gate = given.or(found.as_deref()).map_or(Ok(Gate::default()), Gate::from_file)?;
    console::warn(std::mem::take(&mut gate.warnings));
    Ok(gate)
}

/// Whether the `given` config, or else the project's, sets a bound.
pub(super) fn has_bounds(given: Option<&Path>) -> Result<bool> {
    let file = given.map(Path::to_owned).or_else(find);
    file.map_or(Ok(false), |file| Ok(Gate::from_file(file)?.has_bounds()))
}

/// The project's `[software]`. A fault elsewhere in the file is for the commands that need that part.
pub(super) fn more_software() -> Result<MoreSoftware> {
    let Some(file) = find() else { return Ok(MoreSoftware::default()) };
    let Some(section) = software_section(&file) else { return Ok(MoreSoftware::default()) };
    section.try_into().map_err(|error: toml::de::Error| {
        let form = "write [software] with the lists `packages` and `variables`";
        Error::unusable(&file, format!("software: {}; {form}", error.message()))
    })
}

fn software_section(file: &Path) -> Option<toml::Value> {
    let too_large = "settings must be under 4 MiB";
    let text = TextFile::open(file).ok()?.read_under(LARGEST_TOML, too_large, &mut Vec::new());
    let settings: toml::Value = toml::from_str(&text.ok()?).ok()?;
    let own = if file.ends_with(PYPROJECT) {
        settings.get("tool")?.get("perfscribe")?
    } else {
        &settings
    };
    own.get("software").cloned()
}

/// Takes up the project's secret names, and makes its folders the defaults wherever the usual ones are.
pub(super) fn apply(command: Command) -> Result<Command> {
    let Some(file) = find() else { return Ok(command) };
    let Gate { output, history, secret_names, .. } = Gate::from_file(&file)?;
    if !secret_names.is_empty() {
        secrets::known().add_names(secret_names.iter().map(String::as_str));
        secrets::known().learn_from_process();
    }
    let folders = USUAL_FOLDERS.into_iter().zip([output, history]);
    let folders = folders.filter_map(|(usual, own)| Some((usual, file.parent()?.join(own?))));
    Ok(folders.fold(command, |mut command, (usual, own)| {
        // Deferred options must be built before their defaults can be replaced.
        command.build();
        replace_default(command, usual, Box::leak(own.into_boxed_path()))
    }))
}

/// Whether the command was left with a folder that the project's settings might have replaced.
pub(super) fn takes_a_usual_folder(matches: &ArgMatches) -> bool {
    let is_usual = |id: &str| {
        let mut values = matches.get_raw(id).into_iter().flatten();
        matches.value_source(id) == Some(ValueSource::DefaultValue)
            && values.any(|value| USUAL_FOLDERS.iter().any(|usual| value == *usual))
    };
    matches.ids().any(|id| is_usual(id.as_str()))
        || matches.subcommand().is_some_and(|(_, inner)| takes_a_usual_folder(inner))
}

fn replace_default(command: Command, usual: &str, own: &'static Path) -> Command {
    command
        .mut_args(|it| {
            if it.get_default_values() == [usual] { it.default_value(own.as_os_str()) } else { it }
        })
        .mut_subcommands(|command| replace_default(command, usual, own))
}
