//! One self-contained page of results.

mod details;
mod overview;
mod plots;

use std::io::Write;
use std::path::{Path, PathBuf};

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;

use self::details::Details;
use self::overview::{Entry, Overview};
use self::plots::Plots;
use crate::analysis::compare::{Gate, Policy, Sides};
use crate::analysis::load::{find, load_with};
use crate::run_dir::ReadOptions;
use crate::support::{Error, Result, parallel, publish_bytes};

/// Past this many tests their details are compressed, and unpacked when one is opened.
const MOST_UNPACKED: usize = 100;
const TESTS_PER_PACK: usize = 50;
/// The script shows more rows on demand. Without the script, all rows show.
const ROWS_AT_FIRST: usize = 200;

#[derive(Template)]
#[template(path = "report/index.html")]
struct Page<'a> {
    title: String,
    overview: Overview<'a>,
    plots: &'a Plots,
    is_packed: bool,
    /// The HTML of each test's details or, if they are packed, the text of each pack.
    bodies: Vec<String>,
}

/// Writes an HTML page of the results at `path`, and returns the warnings.
///
/// With a `base`, the page begins with the gate's verdict and shows the latest run alone. So it does
/// without one if the latest run is a paired run.
pub fn report(
    path: impl AsRef<Path>,
    base: &[PathBuf],
    gate: &Gate,
    output: impl AsRef<Path>,
) -> Result<Vec<String>> {
    let path = path.as_ref();
    let (runs, comparison, mut warnings) = if base.is_empty() {
        let contents = load_with(path, ReadOptions::default())?;
        let mut latest = contents.runs.last().into_iter().flat_map(|run| &run.results);
        let both = [path.to_owned()];
        let is_paired = latest.any(|test| test.result.ab_round.is_some());
        let mut warnings = [contents.warnings, contents.errors].concat();
        match is_paired.then(|| Sides::load(&both, &both, gate)) {
            Some(Ok(_)) => {
                drop(contents.runs);
                return report(path, &both, gate, output);
            }
            // A paired run in which a side failed has no verdict, but its logs are worth a page.
            unjudged => warnings.extend(unjudged.and_then(Result::err).map(|it| it.to_string())),
        }
        (contents.runs, None, warnings)
    } else {
        let (sides, runs) = Sides::load_whole(base, &[path.to_owned()], gate)?;
        let comparison = gate.judge(&sides)?.comparison(usize::MAX, true)?;
        (runs, Some(comparison), sides.warnings)
    };
    let entries = Entry::all(&runs, comparison.as_ref());
    if entries.is_empty() {
        return Err(Error::unusable(path, "it holds no result to report"));
    }
    let plots = Plots::of(&entries, &mut warnings);
    let (details, is_packed) = (Details::new(&entries, &plots), entries.len() > MOST_UNPACKED);
    let packs = parallel::map(entries.chunks(TESTS_PER_PACK), |entries| {
        let mut warnings = Vec::new();
        let bodies = Vec::from_iter(entries.iter().map(|entry| details.of(entry, &mut warnings)));
        (if is_packed { vec![pack(&bodies)] } else { bodies }, warnings)
    });

    let mut bodies = Vec::new();
    for (pack, pack_warnings) in packs {
        bodies.extend(pack);
        warnings.extend(pack_warnings);
    }
    let overview = Overview { runs: &runs, entries: &entries, comparison: comparison.as_ref() };
    let page = Page { title: find::last_part(path), overview, plots: &plots, is_packed, bodies };
    // A damaged line of samples may lie within several tests.
    let warnings = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(warnings));
    publish_bytes(output.as_ref(), page.to_string().as_bytes()).map(|()| warnings)
}

/// Joins the bodies with NUL, which escaping keeps out of them, and compresses them to base64.
fn pack(bodies: &[String]) -> String {
    let mut packed = GzEncoder::new(Vec::new(), Compression::new(3));
    let written = packed.write_all(bodies.join("\0").as_bytes()).and_then(|()| packed.finish());
    BASE64_STANDARD.encode(written.expect("writing to memory cannot fail"))
}
