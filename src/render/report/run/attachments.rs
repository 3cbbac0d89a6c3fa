//! The post-processors' plots and tables. A plot is embedded as an image, so no script in it can run.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::{IndexMap, IndexSet};

use super::entries::Entry;
use crate::formats::rabbit::spreadsheet;
use crate::formats::text_input::TextFile;
use crate::model::RecordedTest;
use crate::render::charts::themed;
use crate::render::report::address::address;
use crate::render::report::gallery::{Exhibit, Gallery};
use crate::render::report::{CAPTION_START, TABLES_FOLDER};
use crate::run_dir::shown_path;
use crate::support::{IoContext, Result, figure};

/// What all plots may take, and what all tables may.
const ALL_BYTES: u64 = 3 << 20;
const MOST_TABLES_OF_TEST: usize = 4;
const MOST_ROWS: usize = 30;
/// How much of a table is read for those rows.
const TABLE_BYTES: u64 = 64 << 10;

enum Shown {
    Nothing,
    /// As base64.
    Plot(String),
    /// Each cell has its text, and whether it is a number.
    Table {
        rows: Vec<Vec<(String, bool)>>,
        has_more: bool,
        /// What the post-processor says of it.
        caption: Option<String>,
    },
}

#[derive(Template)]
#[template(path = "run/attachment.html")]
pub(super) struct Attachment {
    /// Within its run directory.
    path: PathBuf,
    shown: Shown,
    tests: IndexSet<String>,
}

pub(super) struct Attachments(IndexMap<PathBuf, Attachment>);

fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "csv")
}

/// Tables, and then plots. Paths outside the run directory's `post` folder are ignored.
fn paths(test: &RecordedTest) -> Vec<(PathBuf, &Path)> {
    let is_ours = |path: &&Path| {
        path.starts_with("post")
            && path.components().all(|part| matches!(part, Component::Normal(_)))
    };
    let own = || test.result.attachments.iter().map(Path::new).filter(is_ours);
    // Where a post-processor has made tables for the page, its others are long lists of events.
    let is_for_page =
        |path: &Path| path.parent().is_some_and(|folder| folder.ends_with(TABLES_FOLDER));
    let has_own_tables = own().any(is_for_page);
    let tables = own().filter(|path| is_table(path) && is_for_page(path) == has_own_tables);
    let plots = own().filter(|path| path.extension().is_some_and(|extension| extension == "svg"));
    let shown = tables.take(MOST_TABLES_OF_TEST).chain(plots);
    shown.filter_map(|path| Some((test.directory()?.join(path), path))).collect()
}

/// Takes its size from `room`.
fn read(path: &Path, room: &mut u64) -> Result<Shown> {
    let metadata = path.metadata().cannot("read", path)?;
    let size = if is_table(path) { metadata.len().min(TABLE_BYTES) } else { metadata.len() };
    if !metadata.is_file() || size > *room {
        return Ok(Shown::Nothing);
    }
    if !is_table(path) {
        let svg = themed(&TextFile::open(path)?.read_all(&mut Vec::new())?);
        *room -= size;
        return Ok(Shown::Plot(BASE64_STANDARD.encode(svg)));
    }
    let file = TextFile::open(path)?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(file.reader().take(TABLE_BYTES));
    let cell = |cell: &[u8]| {
        let text = String::from_utf8_lossy(spreadsheet::unguard(cell)).into_owned();
        match text.parse::<f64>() {
            Ok(number) if text.contains('.') => (figure(number), true),
            parsed => (text, parsed.is_ok()),
        }
    };
    let records = reader.byte_records().map_while(|record| record.ok()).take(MOST_ROWS + 2);
    let mut rows: Vec<Vec<_>> = records.map(|record| record.iter().map(cell).collect()).collect();
    let read = reader.position().byte();
    // The last row may be one too many, or cut short.
    let has_more = rows.len() > MOST_ROWS + 1 || read >= TABLE_BYTES;
    rows.truncate(rows.len().saturating_sub(has_more.into()));
    *room = room.saturating_sub(read);
    let caption = match rows.last().map(Vec::as_slice) {
        Some([(text, _)]) => text.strip_prefix(CAPTION_START).map(str::to_owned),
        _ => None,
    };
    rows.pop_if(|_| caption.is_some());
    Ok(Shown::Table { rows, has_more, caption })
}

impl Attachments {
    pub(super) fn of(entries: &[Entry], warnings: &mut Vec<String>) -> Self {
        let (mut all, mut room) = (IndexMap::new(), [ALL_BYTES; 2]);
        for entry in entries {
            let tests = entry.attempts.iter().map(|attempt| attempt.test);
            let files =
                tests.flat_map(|test| paths(test).into_iter().map(move |file| (test, file)));
            for (test, (whole, path)) in files {
                let load = |whole: &PathBuf| {
                    let shown = read(whole, &mut room[usize::from(is_table(path))]);
                    let shown = shown.map_err(|error| warnings.push(error.to_string())).ok();
                    shown.map(|shown| Attachment {
                        path: shown_path(path, &test.result.perf_case_name),
                        shown,
                        tests: IndexSet::new(),
                    })
                };
                if let Some(attachment) = all.entry(whole).or_insert_with_key(load) {
                    attachment.tests.insert(entry.name.clone());
                }
            }
        }
        Self(all.into_iter().filter_map(|(path, attachment)| Some((path, attachment?))).collect())
    }

    /// Those that several tests have, which the page holds only once.
    pub(super) fn shared(&self) -> Gallery {
        let exhibit = |attachment: &Attachment| {
            let title = attachment.path.to_string_lossy().into_owned();
            let tests = attachment.tests.iter().cloned().collect();
            Exhibit {
                address: address("file", &title),
                title,
                figures: vec![attachment.to_string()],
                tests,
            }
        };
        let shared = self.0.values().filter(|attachment| attachment.tests.len() > 1);
        Gallery { title: "Post-processors", exhibits: shared.map(exhibit).collect() }
    }

    /// Those that no other test has.
    pub(super) fn of_test(&self, test: &RecordedTest) -> Vec<&Attachment> {
        let own = paths(test).into_iter().filter_map(|(path, _)| self.0.get(&path));
        own.filter(|attachment| attachment.tests.len() == 1).collect()
    }
}
