//! A Python interpreter's version and search path, from the files around it.

use std::path::{Path, PathBuf};

use super::{Variables, names_in, setting, start_of};

#[derive(Debug, Clone)]
pub(crate) struct Python {
    pub(crate) version: String,
    /// The folders that packages are imported from, as in `sys.path`.
    pub(crate) path: Vec<PathBuf>,
}

impl Python {
    /// `None` if the files do not tell, as for a version manager's shim.
    pub(super) fn at(interpreter: &Path, directory: &Path, variables: &Variables) -> Option<Self> {
        let environment = virtual_environment(interpreter);
        let config = environment.and_then(|folder| start_of(&folder.join("pyvenv.cfg")));
        let config = config.unwrap_or_default();
        let binary = interpreter.canonicalize().ok()?;
        let base = match setting(&config, "home") {
            Some(home) => Path::new(home).parent()?,
            None => binary.parent()?.parent()?,
        };
        let name = versioned_name(&binary, environment.unwrap_or(base))?;

        let site_packages = |prefix: &Path| prefix.join("lib").join(&name).join("site-packages");
        let mut sites = Vec::from_iter(environment.map(site_packages));
        if environment.is_none() || setting(&config, "include-system-site-packages") == Some("true")
        {
            let home =
                variables.get("HOME").filter(|_| !variables.contains_key("PYTHONNOUSERSITE"));
            sites.extend(home.map(|home| site_packages(&Path::new(home).join(".local"))));
            sites.extend(system_sites(base, &name));
        }
        let first = variables.get("PYTHONPATH").into_iter().flat_map(|list| list.split(':'));
        let mut path: Vec<PathBuf> = first.map(|folder| directory.join(folder)).collect();
        for site in sites {
            let added = added_by_path_files(&site);
            path.push(site);
            path.extend(added);
        }

        // An environment's own record goes stale when its base is upgraded.
        let version = version_in_header(base, &name)
            .or_else(|| version_in_config(&config))
            .unwrap_or_else(|| name.trim_start_matches("python").to_owned());
        Some(Self { version, path })
    }
}

/// The environment whose `bin` holds this program.
pub(super) fn virtual_environment(program: &Path) -> Option<&Path> {
    program.parent()?.parent().filter(|folder| folder.join("pyvenv.cfg").is_file())
}

/// The name of the interpreter's folders in `lib` and `include`, such as `python3.12`.
fn versioned_name(binary: &Path, prefix: &Path) -> Option<String> {
    let is_versioned = |name: &String| name.starts_with("python3.");
    let own = binary.file_name()?.to_str()?.to_owned();
    Some(own).filter(is_versioned).or_else(|| names_in(&prefix.join("lib")).find(is_versioned))
}

/// Those of Debian, of Fedora, and of CPython's own layout.
fn system_sites(base: &Path, name: &str) -> [PathBuf; 6] {
    [
        format!("local/lib/{name}/dist-packages"),
        "lib/python3/dist-packages".to_owned(),
        format!("local/lib64/{name}/site-packages"),
        format!("local/lib/{name}/site-packages"),
        format!("lib64/{name}/site-packages"),
        format!("lib/{name}/site-packages"),
    ]
    .map(|folder| base.join(folder))
}

/// The folders that a site's `.pth` files list.
fn added_by_path_files(site: &Path) -> Vec<PathBuf> {
    let mut files: Vec<String> = names_in(site).filter(|name| name.ends_with(".pth")).collect();
    files.sort();
    let is_folder =
        |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("import ");
    let mut folders = Vec::new();
    for text in files.iter().filter_map(|file| start_of(&site.join(file))) {
        folders.extend(text.lines().map(str::trim).filter(is_folder).map(|line| site.join(line)));
    }
    folders
}

fn version_in_header(base: &Path, name: &str) -> Option<String> {
    let text = start_of(&base.join("include").join(name).join("patchlevel.h"))?;
    text.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["#define", "PY_VERSION", version] => Some(version.trim_matches('"').to_owned()),
        _ => None,
    })
}

/// venv writes `version`, uv `version_info`, and virtualenv adds `.final.0` to that.
fn version_in_config(config: &str) -> Option<String> {
    let version = setting(config, "version").or_else(|| setting(config, "version_info"))?;
    Some(version.trim_end_matches(".final.0").to_owned())
}
