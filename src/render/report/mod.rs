//! One self-contained page of results.

mod details;
mod html;
mod overview;
mod plots;

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;

use self::details::Details;
use self::html::Html;
use self::overview::Entry;
use self::plots::Plots;
use crate::analysis::compare::{Gate, Sides};
use crate::analysis::load::{find, load_with};
use crate::run_dir::ReadOptions;
use crate::support::{Error, Result, parallel, publish_bytes};

/// Past this many tests their details are compressed, and unpacked when one is opened.
const MOST_UNPACKED: usize = 100;
const TESTS_PER_PACK: usize = 50;

/// Writes an HTML page of the results at `path`, and returns the warnings.
///
/// With a `base`, the page begins with the gate's verdict and shows the latest run alone.
pub fn report(
    path: impl AsRef<Path>,
    base: &[PathBuf],
    gate: &Gate,
    output: impl AsRef<Path>,
) -> Result<Vec<String>> {
    let path = path.as_ref();
    let (runs, comparison, mut warnings) = if base.is_empty() {
        let contents = load_with(path, ReadOptions::default())?;
        (contents.runs, None, [contents.warnings, contents.errors].concat())
    } else {
        let (sides, runs) = Sides::load_whole(base, &[path.to_owned()])?;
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

    let (mut page, title) = (Html::default(), find::last_part(path));
    page.raw(include_str!("head.html")).element("title", &format!("{title}: performance report"));
    page.raw("<style>")
        .raw(include_str!("page.css"))
        .raw("</style></head><body><header>")
        .element("h1", &title);
    page.raw(r#"<button id="theme" type="button" hidden>Light or dark</button></header><main>"#);
    overview::write(&mut page, &runs, &entries, comparison.as_ref());
    plots.write_shared(&mut page);
    page.raw(r#"<section id="tests"><h2>Tests</h2>"#);
    for (number, (entries, (bodies, own))) in entries.chunks(TESTS_PER_PACK).zip(packs).enumerate()
    {
        warnings.extend(own);
        for (index, entry) in entries.iter().enumerate() {
            page.raw(format_args!(r#"<details id="t{}""#, entry.number));
            if is_packed {
                page.raw(format_args!(r#" data-pack="{number}" data-index="{index}""#));
            }
            page.raw(">")
                .element("summary", &entry.name)
                .raw(if is_packed { "" } else { &bodies[index] })
                .raw("</details>\n");
        }
        if is_packed {
            page.raw(format_args!(
                r#"<script type="text/plain" id="pack{number}">{}</script>"#,
                bodies[0]
            ));
        }
    }
    page.raw("</section></main><script>")
        .raw(include_str!("page.js"))
        .raw("</script></body></html>\n");
    publish_bytes(output.as_ref(), page.0.as_bytes()).map(|()| warnings)
}

/// The texts with NUL between them, which none of them holds.
fn pack(bodies: &[String]) -> String {
    let mut packed = GzEncoder::new(Vec::new(), Compression::new(3));
    let written = packed.write_all(bodies.join("\0").as_bytes()).and_then(|()| packed.finish());
    BASE64_STANDARD.encode(written.expect("memory takes every write"))
}
