//! The page of `explain`: the time that each part added, and a differential flame graph.

use std::path::{Path, PathBuf};

use askama::Template;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::page::Content;
use crate::judge::explain::{Explanation, PartChange, amount, signed};
use crate::render::explanation::{headline, most_changed, notes};
use crate::render::flame::{Tile, tiles};
use crate::support::{CodedNote, Result};

const MOST_BARS: usize = 25;
pub(crate) const MOST_FLAME_GRAPHS: usize = 20;
const ROW_PIXELS: usize = 19;

struct Bar<'a> {
    part: &'a PartChange,
    added: String,
    figures: String,
    /// In percent of the chart's width.
    left: f64,
    width: f64,
}

struct Section<'a> {
    headline: [String; 2],
    bars: Vec<Bar<'a>>,
    /// Where the bars begin, in percent.
    zero: f64,
    tiles: Vec<Tile>,
    /// Each side's word, with the name and the address of each of its files.
    files: Vec<(&'static str, Vec<(String, String)>)>,
}

#[derive(Template)]
#[template(path = "explanation.html")]
struct Overview<'a> {
    sections: Vec<Section<'a>>,
    notes: Vec<CodedNote>,
}

impl<'a> Section<'a> {
    fn of(explanation: &'a Explanation, has_flame_graph: bool, page: &Path) -> Self {
        let unit = explanation.unit.as_deref();
        let parts = most_changed(explanation, MOST_BARS);
        let least = parts.iter().map(|part| part.added).fold(0.0, f64::min);
        let most = parts.iter().map(|part| part.added).fold(f64::MIN_POSITIVE, f64::max);
        let place = |added: f64| 100.0 * (added - least) / (most - least);
        let bar = |part: &'a PartChange| {
            let noise = part.noise.map(|noise| format!(" ± {}", amount(noise, unit)));
            Bar {
                part,
                added: signed(part.added, unit) + &noise.unwrap_or_default(),
                figures: format!("{} to {}", amount(part.base, unit), amount(part.new, unit)),
                left: place(part.added.min(0.0)),
                width: (place(part.added) - place(0.0)).abs(),
            }
        };
        let links = |files: &[PathBuf]| {
            files.iter().map(|file| (file.display().to_string(), address(file, page))).collect()
        };
        let sides = ["Base", "New"]
            .into_iter()
            .zip(&explanation.files)
            .filter(|(_, files)| !files.is_empty());
        Self {
            headline: headline(explanation),
            bars: parts.into_iter().map(bar).collect(),
            zero: place(0.0),
            tiles: if has_flame_graph { tiles(&explanation.stacks, unit) } else { Vec::new() },
            files: sides.map(|(word, files)| (word, links(files))).collect(),
        }
    }

    fn flame_height(&self) -> usize {
        self.tiles.iter().map(|tile| (tile.depth + 1) * ROW_PIXELS).max().unwrap_or(0)
    }
}

/// The way from the page to a file, which holds when both are moved together.
fn address(file: &Path, page: &Path) -> String {
    let [file, page] = [file, page].map(|path| std::path::absolute(path).unwrap_or_default());
    let folder = page.parent().unwrap_or(&page);
    let shared = file.iter().zip(folder).take_while(|(own, other)| own == other).count();
    let up = folder.iter().skip(shared).map(|_| "..".to_owned());
    let down = file.iter().skip(shared).map(|name| {
        percent_encode(name.as_encoded_bytes(), NON_ALPHANUMERIC).to_string().replace("%2E", ".")
    });
    up.chain(down).collect::<Vec<_>>().join("/")
}

/// Returns the file to open.
pub(crate) fn write_explanations(
    all: &[Explanation],
    general: &[CodedNote],
    output: &Path,
) -> Result<PathBuf> {
    let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    let page = if is_folder { output.join("index.html") } else { output.to_owned() };
    let section = |(index, explanation)| Section::of(explanation, index < MOST_FLAME_GRAPHS, &page);
    let overview = Overview {
        sections: all.iter().enumerate().map(section).collect(),
        notes: notes(all, general),
    };
    Content { overview: overview.to_string(), ..Content::default() }.write(
        "What got slower",
        output,
        &mut Vec::new(),
    )
}
