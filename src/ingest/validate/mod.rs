//! Checks files against the schemas, then across fields and across files.

mod agreement;
mod json_lines;
mod rows;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::agreement::Content;
use self::rows::Checker;
use crate::formats::rabbit::read::{self, FileKind, Table};
use crate::formats::text_input::TextFile;
use crate::ingest::find;
use crate::ingest::schema::name_of;
use crate::run_dir::{Journals, RunDirectory};
use crate::support::{
    Error, Finding, Findings, IoContext, Result, Severity, WHOLE_FILE, lossy, parallel,
};

/// How far below a directory results are looked for.
const DEEPEST_SEARCH: usize = 4;

/// What [`validate`] found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// Each file that was checked.
    pub files: Vec<CheckedFile>,
    /// The faults, file by file and line by line.
    pub findings: Vec<Finding>,
}

/// A file that was checked.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct CheckedFile {
    /// Its path.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// The name of the [schema](crate::schema()) that its content has, if any.
    pub schema: Option<&'static str>,
    /// How many rows, entries or lines of data it holds.
    pub rows: u64,
}

impl Validation {
    /// How many findings of a severity there are, counting repeats once.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// Checks a RABBIT file, a journal, the input of `record`, or a directory of them.
///
/// A fault in a file is a finding. An error means that there was nothing to check.
///
/// ```
/// use perfscribe::Severity;
///
/// let validation = perfscribe::validate("tests/fixtures/journal-v1/gpu_monitoring.csv")?;
/// assert_eq!(validation.count(Severity::Error), 0);
/// # Ok::<(), perfscribe::Error>(())
/// ```
pub fn validate(path: impl AsRef<Path>) -> Result<Validation> {
    let (path, mut validation) = (path.as_ref(), Validation::default());
    if std::fs::metadata(path).cannot("read", path)?.is_dir() {
        validation.directory(path, 0)?;
    } else {
        validation.take(check_file(path, TextFile::open(path), false)?);
    }
    if validation.files.is_empty() {
        let reason =
            "no RABBIT file or journal is in it or below it; name a run directory or a file";
        return Err(Error::unusable(path, reason));
    }
    Ok(validation)
}

/// A file that has been checked by itself.
struct Checked {
    file: CheckedFile,
    findings: Findings,
    /// For a RABBIT file, what it is and what it holds.
    content: Option<(FileKind, Content)>,
}

fn check_file(path: &Path, opened: Result<TextFile>, keeps_content: bool) -> Result<Checked> {
    let mut findings = Findings::new(path);
    let mut checker = Checker::new(keeps_content);
    let (mut schema, mut identity) = (None, None);
    match opened {
        Err(Error::Unusable { reason, .. }) => {
            findings.error(WHOLE_FILE, format_args!("that {reason}"), "text")
        }
        Err(error) => return Err(error),
        Ok(file) => {
            schema = json_lines::check(&file, &mut checker, &mut findings)?;
            if schema.is_none() {
                identity = read::read(&file, &mut checker, &mut findings)?;
            }
        }
    }
    let schema = schema.or(identity.map(|identity| name_of(identity, path)));
    let file = CheckedFile { file: path.to_owned(), schema, rows: checker.rows };
    Ok(Checked { file, findings, content: identity.zip(checker.content) })
}

impl Validation {
    fn take(&mut self, checked: Checked) {
        self.files.push(checked.file);
        self.findings.extend(checked.findings.into_sorted());
    }

    fn directory(&mut self, path: &Path, depth: usize) -> Result<()> {
        let dir = RunDirectory::open(path).ok();
        let (journals, snapshot) = dir.as_ref().map(Journals::behind_files).transpose()?.unzip();
        let snapshot = snapshot.unwrap_or_default();
        let mut named = find::by_name(path)?;
        named.retain(|(path, _)| snapshot.has(path));
        let has_peers = journals.is_some() || named.len() > 1;
        let mut views = parallel::map(&named, |(path, _)| {
            check_or_report(path, snapshot.open(path), has_peers)
        });
        // A file whose content does not match its name is not compared with the others.
        for view in &mut views {
            view.content.take_if(|(found, _)| Table::of_file_name(&view.file.file) != Some(*found));
        }
        let missing = agreement::check(path, journals.as_ref(), &snapshot, &mut views)?;
        let mut others = find::by_content(path)?;
        if let Some(dir) = &dir {
            others.extend(dir.journal_names()?.iter().map(|name| dir.journal(name)));
        }
        let others =
            parallel::map(&others, |path| check_or_report(path, TextFile::found(path), false));
        views.into_iter().chain(others).for_each(|checked| self.take(checked));
        self.findings.extend(missing);
        if depth == DEEPEST_SEARCH {
            return Ok(());
        }
        let own_folders: &[_] = if dir.is_some() { &["journal", "logs", "post"] } else { &[] };
        for below in find::entries(path)? {
            let is_own = own_folders.iter().any(|name| below.ends_with(name));
            if below.is_dir() && !below.is_symlink() && !is_own {
                self.directory(&below, depth + 1)?;
            }
        }
        Ok(())
    }
}

/// A file that cannot be read does not hide the others of its directory.
fn check_or_report(path: &Path, opened: Result<TextFile>, keeps_content: bool) -> Checked {
    check_file(path, opened, keeps_content).unwrap_or_else(|error| {
        let mut findings = Findings::new(path);
        let found = format_args!("that perfscribe {error}");
        findings.error(WHOLE_FILE, found, "a file that can be read");
        let file = CheckedFile { file: path.to_owned(), schema: None, rows: 0 };
        Checked { file, findings, content: None }
    })
}
