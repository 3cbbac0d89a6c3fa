//! Gathers several run directories into one.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use super::directory::file_names;
use super::masked_copy::{JournalMasker, Renames};
use super::recovery::is_recovery;
use super::{RepairReport, RunDirectory};
use crate::journal::{JournalFile, is_locked, written_length};
use crate::secrets;
use crate::support::{
    BUFFER_BYTES, IoContext, Result, Span, check_line_length, files, if_present, open_regular,
    read_line,
};

impl RunDirectory {
    /// Copies the journals, logs and attachments of `sources` into `target`, and builds its RABBIT files.
    ///
    /// The sources stay as they are, and merging one again adds only what is new in it.
    /// Secrets that an earlier release stored are masked in the copies of journals and logs.
    pub fn merge(sources: &[Self], target: impl AsRef<Path>) -> Result<RepairReport> {
        let target = Self::create(target.as_ref())?;
        for source in sources {
            // The journals come first, so that each of their results finds its log.
            let renames = copy_journals(source, &target)?;
            copy_new(&source.logs(), &target.logs(), &renames, Content::Log)?;
            copy_new(&source.attachments(), &target.attachments(), &renames, Content::Other)?;
        }
        target.repair()
    }
}

#[derive(Clone, Copy)]
enum Content {
    Log,
    Other,
}

/// Names are unique to a writer and journals only grow, so the longer copy is the later one.
///
/// A recovery journal is never replaced. The target may have written its own, from the logs that it
/// had then, and its RABBIT files agree with that one.
fn copy_journals(source: &RunDirectory, target: &RunDirectory) -> Result<Renames> {
    let mut renames = Renames::default();
    for name in source.journal_names()? {
        let (path, old) = (source.journal(&name), target.journal(&name));
        if !path.is_file() {
            continue;
        }
        let journal = JournalFile::new(&path, &[]).open()?;
        // In the copy, a test that is still running would pass for one that crashed.
        let live = is_locked(&journal).then(|| source.index(&name, None).ok()?).flatten();
        let end = live.map(|live| live.end_of_entries());
        let length = || end.map_or_else(|| written_length(&path), |end| Ok(end.written));
        let lines = (&*journal).take(end.map_or(u64::MAX, |end| end.offset));
        let masker = JournalMasker::new(&mut renames);
        if old.exists() && (is_recovery(&name) || written_length(&old)? >= length()?) {
            // Only its lines tell the names that its logs have in the copy.
            copy_lines(lines, masker, io::sink()).cannot("read", &path)?;
            continue;
        }
        let copy = target.journals().join(format!("{name}.jsonl"));
        files::replace(&copy, |new| {
            copy_lines(lines, masker, new).and_then(|()| new.sync_data()).cannot("write", &copy)
        })?;
    }
    files::sync_folder(&target.journals());
    Ok(renames)
}

/// Stops within a line that is past the limit, where every reader stops and warns.
fn copy_lines(source: impl Read, mut masker: JournalMasker, target: impl Write) -> io::Result<()> {
    let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
    let (mut target, mut line) = (BufWriter::with_capacity(BUFFER_BYTES, target), Vec::new());
    loop {
        let read = read_line(&mut source, &mut line);
        masker.mask(&mut line);
        target.write_all(&line)?;
        if check_line_length(&line).is_err() || read? == 0 {
            return target.flush();
        }
    }
}

/// A file that vanishes has been joined to another or renamed, so the folder is gone through again.
fn copy_new(from: &Path, to: &Path, renames: &Renames, content: Content) -> Result<()> {
    let mut is_stale = true;
    while std::mem::take(&mut is_stale) {
        for name in file_names(from)?.iter().filter(|name| !name.starts_with('.')) {
            let source = from.join(name);
            match copy_if_longer(&source, &to.join(renames.file_name(name)), content) {
                Err(_) if if_present(source.symlink_metadata()).is_ok_and(|it| it.is_none()) => {
                    is_stale = true
                }
                copied => copied?,
            }
        }
    }
    Ok(())
}

fn copy_if_longer(source: &Path, copy: &Path, content: Content) -> Result<()> {
    let found = fs::metadata(source).cannot("read", source)?;
    if found.is_dir() && !source.is_symlink() {
        return copy_new(source, copy, &Renames::default(), content);
    } else if !found.is_file() || fs::metadata(copy).is_ok_and(|old| old.len() >= found.len()) {
        return Ok(());
    }
    let mut file = File::open(source).cannot("read", source)?;
    // A log only grows, so a file that begins otherwise is no earlier copy, but somebody's own.
    if let Some(old) = if_present(open_regular(copy)).cannot("read", copy)?
        && !begins_with(&file, &old).cannot("read", source)?
    {
        return Ok(());
    }
    copy.parent().map_or(Ok(()), fs::create_dir_all).cannot("write", copy)?;
    files::replace(copy, |mut new| {
        let copied = match content {
            Content::Log => secrets::known().copy_masked(&mut file, new).map(drop),
            Content::Other => io::copy(&mut file, &mut new).map(drop),
        };
        copied.cannot("write", copy)
    })
}

fn begins_with(file: &File, start: &File) -> io::Result<bool> {
    let length = start.metadata()?.len();
    for offset in (0..length).step_by(BUFFER_BYTES) {
        let range = offset..length.min(offset + BUFFER_BYTES as u64);
        if Span::new(file, range.clone()).into_bytes()? != Span::new(start, range).into_bytes()? {
            return Ok(false);
        }
    }
    Ok(true)
}
