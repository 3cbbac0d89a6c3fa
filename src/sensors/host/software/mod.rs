//! The versions and settings that may explain a change. It starts no program and loads no package.

mod container;
#[cfg(feature = "cli")]
mod installs;
mod interpreter;
mod packages;
mod python;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

#[cfg(feature = "cli")]
pub(crate) use self::installs::{LocalInstall, is_site, local_installs};
pub(crate) use self::python::Python;
use super::Workload;
use crate::model::Map;
use crate::support::open_regular;

/// A process's environment variables. Those that are empty or not text are left out.
type Variables = BTreeMap<String, String>;

/// Patterns for what to record beyond the defaults.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MoreSoftware {
    packages: Vec<String>,
    variables: Vec<String>,
}

pub(super) fn of(workload: &Workload) -> Map {
    collect(workload, &current_variables(), Path::new("/"))
}

fn current_variables() -> Variables {
    let as_text = |(name, value): (OsString, OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    env::vars_os().filter_map(as_text).filter(|(_, value)| !value.is_empty()).collect()
}

fn collect(workload: &Workload, variables: &Variables, root: &Path) -> Map {
    let directory = workload.directory.as_deref().unwrap_or(Path::new("."));
    let python = workload.python.clone().or_else(|| {
        let interpreter = interpreter::of_command(&workload.command, directory, variables)?;
        Python::at(&interpreter, directory, variables)
    });
    let more = &workload.more_software;
    let mut found = BTreeMap::new();
    if let Some(python) = python {
        found.extend(packages::installed(&python.path, &more.packages));
        found.insert("python".to_owned(), python.version);
    }
    found.extend(container::describe(variables, root));
    found.extend(variables::settings(variables, &more.variables));
    found.into_iter().map(|(name, text)| (name, text.into())).collect()
}

/// The names in a folder. One that cannot be read has none.
fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// The start of a regular file, as text. Whatever else is at the path must not block the run.
fn start_of(path: &Path) -> Option<String> {
    const ENOUGH: usize = 8192;
    let mut bytes = Vec::with_capacity(ENOUGH);
    open_regular(path).ok()?.take(ENOUGH as u64).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The value in a line `KEY = VALUE` or `KEY="VALUE"`.
fn setting<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(name, _)| name.trim() == key)?;
    Some(value.trim().trim_matches('"')).filter(|value| !value.is_empty())
}
