//! What the names of files and folders say about the runs in them.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::catalog::Catalog;
use super::selection::Loaded;
use crate::analysis::load::find::last_part;
use crate::analysis::load::parts::{NUMBER, without_stamps};
use crate::support::{Error, Result, natural};

/// Labels perfscribe's own runs by their folders. `paths` has the paths as they were given.
pub(super) fn label_folders<D>(runs: &mut [Loaded<D>], paths: &[&PathBuf]) {
    for loaded in runs.iter_mut().filter(|loaded| loaded.run.file.is_none()) {
        let name = |folder: &Path| match folder.strip_prefix(paths[loaded.path]) {
            Ok(below) if below != Path::new("") => below.to_string_lossy().into_owned(),
            _ => last_part(folder),
        };
        let name = loaded.run.folder.as_deref().map_or(loaded.run.run_id.clone(), name);
        loaded.label = without_stamps(&name);
    }
}

/// Puts files in the folders that their paths name, if both sides have several of the same names.
///
/// A shell makes such paths of `base/*` and `new/*`, where each has a folder for each compiler.
pub(super) fn restore_folders<D>(runs: &mut [Loaded<D>], paths: &[&PathBuf]) {
    let folder =
        |path: &&PathBuf| last_part(path.parent().filter(|_| path.is_file()).unwrap_or(path));
    let (folders, mut sides) =
        (Vec::from_iter(paths.iter().map(folder)), [0, 1].map(|_| HashSet::default()));
    for loaded in runs.iter().filter(|loaded| loaded.run.file.is_some()) {
        sides[usize::from(loaded.on_new_path)].insert(&folders[loaded.path]);
    }
    if sides[0].intersection(&sides[1]).count() > 1 {
        for Loaded { run, path, .. } in runs {
            let Some(file) = &mut run.file else { continue };
            file.folder = format!("{}/{}", folders[*path], file.folder);
            file.path = format!("{}/{}", folders[*path], file.path);
        }
    }
}

/// Drops the base's copy of a file of the new side, which would be judged against itself.
///
/// `paths` has the real paths. Journals have ids, by which their copies are found later.
pub(super) fn drop_new_files_from_base<D>(
    runs: &mut Vec<Loaded<D>>,
    paths: &[&PathBuf],
    catalog: &Catalog,
) {
    let mut of_base = HashMap::<_, Vec<usize>>::default();
    for (index, loaded) in runs.iter().enumerate() {
        if !loaded.on_new_path && loaded.recorded_at().is_none() {
            of_base.entry(loaded.digest(catalog)).or_default().push(index);
        }
    }
    let mut copies = HashSet::default();
    for index in (0..runs.len()).rev() {
        let new = &runs[index];
        if of_base.is_empty() || !new.on_new_path || new.recorded_at().is_some() {
            continue;
        }
        // Equal values alone prove nothing, since counts of instructions do not vary.
        let is_copy = |other: &usize| {
            let (other, name) = (&runs[*other], &new.run.run_id);
            let is_dated = || NUMBER.find_iter(name).any(|number| number.len() >= 8);
            paths[new.path].starts_with(paths[other.path])
                || (other.run.run_id == *name && is_dated())
        };
        let Some(equal) = of_base.get_mut(&new.digest(catalog)) else { continue };
        if let Some(position) = equal.iter().rposition(is_copy) {
            let copy = equal.remove(position);
            copies.insert(copy);
            // Its folder is then named as those of the base's other nights are.
            runs[index].run.file = runs[copy].run.file.clone();
            runs[index].on_base_path = true;
        }
    }
    let mut indices = 0..;
    runs.retain(|_| indices.next().is_some_and(|index| !copies.contains(&index)));
}

fn have_times<D>(runs: &[Loaded<D>]) -> bool {
    runs.iter().all(|loaded| loaded.run.began().is_some())
}

/// Gives labelled files their stamps, and sorts by those where there are no times.
///
/// By name, every night of `a-1.json` would come before the first of `b-1.json`.
pub(super) fn order_files<D>(runs: &mut [Loaded<D>]) {
    let numbers =
        |path: &str| Vec::from_iter(NUMBER.find_iter(path).map(|it| it.as_str().to_owned()));
    for path in runs.chunk_by_mut(|left, right| left.path == right.path) {
        let mut series = HashMap::<_, Vec<_>>::default();
        for loaded in path.iter_mut() {
            let Some(file) = &mut loaded.run.file else { continue };
            file.stamp = numbers(&file.path);
            for own in numbers(&loaded.label) {
                let position = file.stamp.iter().rposition(|number| *number == own);
                position.map(|position| file.stamp.remove(position));
            }
            series.entry(&loaded.label).or_default().push(&mut file.stamp);
        }
        // A number that every night has, as in `sha256-1.json`, says nothing of their order.
        for mut stamps in series.into_values().filter(|stamps| stamps.len() > 1) {
            while stamps.iter().all(|stamp| stamp.len() > 1 && stamp[0] == stamps[0][0]) {
                stamps.iter_mut().for_each(|stamp| _ = stamp.remove(0));
            }
        }
        if !have_times(path) {
            path.sort_by_cached_key(|it| (it.stamp().is_empty(), natural(&it.stamp().join(" "))));
        }
    }
}

/// Refuses to take the files from `first` on for the latest of a path if nothing says that they are.
pub(super) fn check_order<D>(path: &[Loaded<D>], first: usize) -> Result<()> {
    let Some([before, latest]) = first.checked_sub(1).and_then(|index| path.get(index..=first))
    else {
        return Ok(());
    };
    let mut numbers = before.stamp().iter().zip(latest.stamp());
    let is_commit = |id: &String| id.contains(char::is_alphabetic);
    let is_unknown = match numbers.find(|(before, latest)| before != latest) {
        Some((before, latest)) => is_commit(before) || is_commit(latest),
        None => before.stamp() == latest.stamp() && before.label != latest.label,
    };
    if is_unknown && before.run.file.is_some() && latest.run.file.is_some() && !have_times(path) {
        let (before, latest) = (before.id(), latest.id());
        return Err(Error::Usage(format!(
            "nothing says whether {before} or {latest} is the later run; name the new file itself"
        )));
    }
    Ok(())
}
