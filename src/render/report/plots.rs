//! The post-processors' plots. They are embedded as images, so no script in them can run.

use std::path::{Component, Path, PathBuf};

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;

use super::overview::Entry;
use crate::support::IoContext;

const ALL_BYTES: u64 = 3 << 20;

#[derive(Default, Template)]
#[template(path = "report/plot.html")]
pub(super) struct Plot {
    pub(super) number: usize,
    /// How many tests have this plot.
    pub(super) tests: usize,
    path: PathBuf,
    is_too_large: bool,
    base64: Option<String>,
}

pub(super) struct Plots(IndexMap<PathBuf, Plot>);

/// A test's SVG attachments. Paths outside the run directory's `post` folder are ignored.
fn paths(entry: &Entry) -> Vec<PathBuf> {
    let is_ours = |path: &&Path| {
        path.starts_with("post")
            && path.components().all(|part| matches!(part, Component::Normal(_)))
            && path.extension().is_some_and(|extension| extension == "svg")
    };
    let own = entry.test.result.attachments.iter().map(Path::new).filter(is_ours);
    own.filter_map(|path| Some(entry.test.directory()?.join(path))).collect()
}

impl Plots {
    pub(super) fn of(entries: &[Entry], warnings: &mut Vec<String>) -> Self {
        let (mut plots, mut room) = (IndexMap::new(), ALL_BYTES);
        for path in entries.iter().flat_map(paths) {
            let number = plots.len();
            let load = |path: &PathBuf| {
                let size =
                    path.metadata().map_or(0, |it| if it.is_file() { it.len() } else { u64::MAX });
                let is_too_large = size > room;
                let mut plot = Plot { number, path: path.clone(), is_too_large, ..Plot::default() };
                match (!is_too_large).then(|| std::fs::read(path).cannot("read", path)) {
                    Some(Ok(svg)) => {
                        (plot.base64, room) = (Some(BASE64_STANDARD.encode(svg)), room - size)
                    }
                    Some(Err(error)) => warnings.push(error.to_string()),
                    None => {}
                }
                plot
            };
            plots.entry(path).or_insert_with_key(load).tests += 1;
        }
        Self(plots)
    }

    /// The plots that several tests have, which the page shows only once.
    pub(super) fn shared(&self) -> impl Iterator<Item = &Plot> {
        self.0.values().filter(|plot| plot.tests > 1)
    }

    pub(super) fn of_test(&self, entry: &Entry) -> impl Iterator<Item = &Plot> {
        paths(entry).into_iter().filter_map(|path| self.0.get(&path))
    }
}
