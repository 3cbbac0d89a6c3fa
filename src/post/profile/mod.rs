//! Profiles: the files of PyTorch, Nsight Systems, perf, py-spy and valgrind, each as a [`Profile`].

mod attached;
mod cachegrind;
mod folded;
mod format;
mod lane;
mod names;
mod note;
mod nsys;
mod perf;
mod perf_line;
mod set;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod timeline;
mod trace;

use std::path::{Path, PathBuf};

pub(super) use self::attached::FOLDER;
pub(crate) use self::attached::attached_profiles;
use self::format::{Format, refusal};
use self::note::Note;
pub(crate) use self::set::{ProfileSet, losses};
pub(super) use self::tally::Tally;
use super::{Otf2, PostProcessor, Processed, Progress, Vacc, result};
use crate::formats::text_input::TextFile;
use crate::ingest::find;
use crate::model::Profile;
use crate::support::{Coded, Error, IoContext, Result, parallel};

/// Reads profiles. Its inputs are files, or folders of them.
///
/// ```no_run
/// let profile = perfscribe::post::Profiles::default().read("trace.json.gz")?;
/// for part in profile.timeline().take(3) {
///     println!("{}: {} s", part.id, part.seconds);
/// }
/// # Ok::<(), perfscribe::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Profiles {
    /// How many samples of folded stacks make a second. If unset, 100.
    pub rate: Option<f64>,
}

impl PostProcessor for Profiles {
    /// Sums up all inputs as one result. Recording it keeps the largest parts, and a copy of each file.
    fn process_with(&self, inputs: &[PathBuf], progress: &Progress) -> Result<Processed> {
        let set = self.read_all(inputs, progress)?;
        let ProfileSet { files, profiles } = &set;
        if let Some(other) = profiles.iter().position(|own| own.counted != profiles[0].counted) {
            let reason = format!(
                "it measures something else than {}; give one at a time",
                files[0].display()
            );
            return Err(Error::unusable(&files[other], reason));
        }
        let mut sum = Profile::sum(profiles);
        set.add_notes_to(&mut sum.notes);
        if profiles.len() > 1 {
            sum.notes.push(Note::Summed { count: profiles.len() }.coded());
        }
        Ok(Processed {
            results: vec![result(Profile::WHOLE.to_owned(), Vec::new(), None)],
            warnings: losses(&sum.notes),
            profile: Some(sum),
            originals: set.files,
            ..Processed::default()
        })
    }
}

impl Profiles {
    /// Reads one file, whose content tells its format. It may be gzipped.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Profile> {
        self.read_with(path.as_ref(), &Progress::default())
    }

    /// Gives at least one profile.
    pub(crate) fn read_all(&self, inputs: &[PathBuf], progress: &Progress) -> Result<ProfileSet> {
        let mut files = Vec::new();
        for input in inputs {
            let found = if input.is_dir() { profiles_in(input)? } else { vec![input.clone()] };
            if found.is_empty() {
                return Err(Error::unusable(input, "the folder holds no profile; name the files"));
            }
            files.extend(found);
        }
        if files.is_empty() {
            return Err(Error::usage("give at least one profile"));
        }
        progress.expect_files(&files);
        let profiles = parallel::map(&files, |file| self.read_with(file, progress));
        Ok(ProfileSet { files, profiles: profiles.into_iter().collect::<Result<_>>()? })
    }

    fn read_with(&self, path: &Path, progress: &Progress) -> Result<Profile> {
        if path.is_dir() {
            return of_vacc(path);
        }
        let file = TextFile::open(path)?;
        let profile = match Format::of(&file)? {
            Some(Format::Trace) => {
                trace::read(file.reader_with_progress(|bytes| progress.advance(bytes)), path)?
            }
            Some(Format::Nsys) => nsys::read(path)?,
            Some(Format::Perf) => perf::read(&file, progress)?,
            Some(Format::Folded) => folded::read(&file, progress, self.rate)?,
            Some(Format::Cachegrind) => cachegrind::read(&file, progress)?,
            Some(Format::Vacc) => of_vacc(path)?,
            Some(Format::Otf2) => profile_of(&Otf2 { find_waits: false, ..Otf2::default() }, path)?,
            other => return Err(refusal(path, other)),
        };
        if profile.parts.is_empty() {
            let cause: String =
                losses(&profile.notes).iter().map(|loss| format!(" ({loss})")).collect();
            let reason = format!(
                "it holds no sample and no event with a duration{cause}; profile some work"
            );
            return Err(Error::unusable(path, reason));
        }
        Ok(profile)
    }
}

fn profile_of(processor: &dyn PostProcessor, path: &Path) -> Result<Profile> {
    let processed = processor.process(&[path.to_owned()])?;
    let notes = processed.warnings.into_iter().map(|text| Note::Forwarded { text }.coded());
    Ok(Profile { notes: notes.collect(), ..processed.profile.unwrap_or_default() })
}

fn of_vacc(path: &Path) -> Result<Profile> {
    let traces = tempfile::tempdir().cannot("write in", &std::env::temp_dir())?;
    profile_of(&Vacc { output: traces.path().to_owned(), ..Vacc::default() }, path)
}

fn format_of(path: &Path) -> Option<Format> {
    Format::of(&TextFile::found(path).ok()?).ok()?
}

/// The vacc logs of a folder are one job, so the folder stands for them. Folded stacks have no sure
/// sign, so they count only where there is no other profile.
fn profiles_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut folded = Vec::new();
    let mut unconverted = Vec::new();
    for file in find::entries(folder)? {
        match format_of(&file) {
            Some(Format::Vacc) => return Ok(vec![folder.to_owned()]),
            Some(Format::NsysReport | Format::PerfData) => unconverted.push(file),
            // A log's lines may end in numbers too.
            Some(Format::Folded) if file.extension().is_some_and(|own| own == "log") => {}
            Some(Format::Folded) => folded.push(file),
            Some(_) => found.push(file),
            None => {}
        }
    }
    Ok([found, folded, unconverted].into_iter().find(|files| !files.is_empty()).unwrap_or_default())
}

/// Whether a path is a profile or a folder of profiles, and not results.
pub(crate) fn holds_profiles(path: &Path) -> bool {
    if path.is_dir() {
        !find::holds_runs(path) && profiles_in(path).is_ok_and(|found| !found.is_empty())
    } else {
        // A pipe can be read only once, and results seldom come through one.
        (path.exists() && !path.is_file()) || format_of(path).is_some()
    }
}
