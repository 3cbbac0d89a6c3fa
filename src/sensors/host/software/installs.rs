//! The Python packages that were installed from a folder, as by `pip install -e .`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::python::{Python, virtual_environment};
use super::{Variables, current_variables, interpreter, names_in, start_of};

#[derive(Debug, PartialEq)]
pub(crate) enum LocalInstall {
    /// A `.pth` file puts this folder on the search path.
    SearchedFolder(PathBuf),
    /// A project's folder, whose modules are copied or found by an import hook.
    Project { folder: PathBuf, modules: Vec<String> },
}

impl LocalInstall {
    pub(crate) fn folder(&self) -> &Path {
        match self {
            Self::SearchedFolder(folder) | Self::Project { folder, .. } => folder,
        }
    }
}

/// The interpreter that a command would use, and what it has from folders outside its environment.
/// `changed` are the variables in which the command differs from this process.
pub(crate) fn local_installs(
    command: &[OsString],
    directory: &Path,
    changed: &[(&str, Option<OsString>)],
) -> Option<(PathBuf, Vec<LocalInstall>)> {
    let mut variables: Variables = current_variables();
    for (name, value) in changed {
        match value.as_ref().and_then(|value| value.to_str()) {
            Some(value) => variables.insert((*name).to_owned(), value.to_owned()),
            None => variables.remove(*name),
        };
    }
    // Its entries are no installations.
    variables.remove("PYTHONPATH");
    let interpreter = interpreter::of_command(command, directory, &variables)?;
    let path = Python::at(&interpreter, directory, &variables)?.path;
    let (sites, searched): (Vec<PathBuf>, Vec<PathBuf>) =
        path.into_iter().partition(|it| is_site(it));

    let mut installs: Vec<LocalInstall> = sites.iter().flat_map(|site| projects_in(site)).collect();
    // A project that is imported through a searched folder needs no second entry.
    installs.retain(|project| !searched.iter().any(|folder| folder.starts_with(project.folder())));
    installs.extend(searched.into_iter().map(LocalInstall::SearchedFolder));
    let environment = virtual_environment(&interpreter);
    installs.retain(|install| {
        let mut own_folders = sites.iter().map(PathBuf::as_path).chain(environment);
        !own_folders.any(|own| install.folder().starts_with(own))
    });
    Some((interpreter, installs))
}

/// Whether packages are installed into this folder.
pub(crate) fn is_site(folder: &Path) -> bool {
    folder.ends_with("site-packages") || folder.ends_with("dist-packages")
}

fn projects_in(site: &Path) -> impl Iterator<Item = LocalInstall> {
    let metadata = names_in(site).filter(|name| name.ends_with(".dist-info"));
    metadata.filter_map(|name| project_of(site, &name))
}

/// `None` unless the installer has recorded that the package came from a folder.
fn project_of(site: &Path, metadata: &str) -> Option<LocalInstall> {
    let read = |file: &str| start_of(&site.join(metadata).join(file));
    let origin: serde_json::Value = serde_json::from_str(&read("direct_url.json")?).ok()?;
    origin.get("dir_info")?;
    let encoded = origin.get("url")?.as_str()?.strip_prefix("file://")?;
    let bytes: Vec<u8> = percent_decode_str(encoded).collect();
    let listed = read("top_level.txt").unwrap_or_default();
    let modules = listed.split_whitespace().chain(metadata.split('-').next());
    Some(LocalInstall::Project {
        folder: OsStr::from_bytes(&bytes).into(),
        modules: modules.map(str::to_owned).collect(),
    })
}
