//! The post-processors' plots. As images they can run no script, whoever wrote their files.

use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;

use super::html::Html;
use super::overview::Entry;
use crate::support::IoContext;

const ALL_BYTES: u64 = 3 << 20;

/// By their paths: each as an image, and how many tests have it.
pub(super) struct Plots(IndexMap<PathBuf, (String, usize)>);

/// Only those within the run directory's `post`.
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
            let image = |path: &PathBuf| {
                let (mut page, size) = (
                    Html::default(),
                    path.metadata()
                        .map_or(0, |found| if found.is_file() { found.len() } else { u64::MAX }),
                );
                if size > room {
                    page.element(
                        r#"p class="note""#,
                        &format!("To keep the page small, {} is left out.", path.display()),
                    );
                } else if let Ok(svg) = std::fs::read(path)
                    .cannot("read", path)
                    .map_err(|error| warnings.push(error.to_string()))
                {
                    room -= size;
                    page.raw(r#"<img alt="The plot "#)
                        .text(&path.file_name().unwrap_or_default().to_string_lossy());
                    page.raw(format_args!(
                        r#"" src="data:image/svg+xml;base64,{}">"#,
                        BASE64_STANDARD.encode(svg)
                    ));
                }
                (page.0, 0)
            };
            plots.entry(path).or_insert_with_key(image).1 += 1;
        }
        Self(plots)
    }

    /// Those of several tests stand once.
    pub(super) fn write_shared(&self, page: &mut Html) {
        let shared = self.0.values().enumerate().filter(|(_, (_, tests))| *tests > 1);
        let images: String = shared
            .map(|(number, (image, _))| format!(r#"<div id="plot{number}">{image}</div>"#))
            .collect();
        if !images.is_empty() {
            page.raw(format_args!("<section><h2>Plots</h2>{images}</section>"));
        }
    }

    pub(super) fn write_own(&self, page: &mut Html, entry: &Entry) {
        for (number, _, (image, tests)) in
            paths(entry).iter().filter_map(|path| self.0.get_full(path))
        {
            match tests {
                1 => page.raw(image),
                _ => page.raw(format_args!(
                    r##"<p><a href="#plot{number}">Its plot, with other tests</a></p>"##
                )),
            };
        }
    }
}
