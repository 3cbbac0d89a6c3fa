//! Saves a chart as SVG, PNG or HTML.

use std::path::Path;

use askama::Template;
use resvg::{tiny_skia, usvg};

use super::text;
use crate::support::{Error, Result, publish_bytes};

const MOST_PIXELS: f32 = 40e6;

#[derive(Template)]
#[template(path = "chart.html")]
struct Page<'a> {
    title: &'a str,
    svg: &'a str,
}

enum Kind {
    Svg,
    Png,
    Html,
}

fn kind(path: &Path) -> Result<Kind> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("svg") => Ok(Kind::Svg),
        Some("png") => Ok(Kind::Png),
        Some("html" | "htm") => Ok(Kind::Html),
        _ => Err(Error::unusable(path, "a plot's name must end in .svg, .png or .html")),
    }
}

/// Refuses a wrong name before any work is done.
pub(crate) fn check_path(path: Option<&Path>) -> Result<()> {
    path.map(kind).transpose().map(drop)
}

pub(crate) fn save(path: &Path, svg: &str) -> Result<()> {
    let bytes = match kind(path)? {
        Kind::Svg => svg.into(),
        Kind::Png => png(svg).ok_or_else(|| {
            Error::unusable(path, "this plot cannot be drawn as PNG; ask for .svg")
        })?,
        Kind::Html => {
            let title = &path.file_stem().unwrap_or_default().to_string_lossy();
            Page { title, svg }.to_string().into()
        }
    };
    publish_bytes(path, &bytes)
}

fn png(svg: &str) -> Option<Vec<u8>> {
    let needs_more =
        svg.chars().any(|letter| !letter.is_ascii() && text::advance(letter).is_none());
    let fonts = usvg::FontdbResolver::new(move || {
        let mut fonts = usvg::fontdb::Database::new();
        fonts.load_font_data(text::font().to_vec());
        fonts.load_font_data(dejavu::sans::bold().to_vec());
        if needs_more {
            fonts.load_system_fonts();
        }
        fonts
    });
    let resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers).ok()?;
    let zoom = (MOST_PIXELS / tree.size().width() / tree.size().height()).sqrt().min(2.0);
    let size = tree.size().to_int_size().scale_by(zoom)?;
    let mut picture = tiny_skia::Pixmap::new(size.width(), size.height())?;
    resvg::render(&tree, tiny_skia::Transform::from_scale(zoom, zoom), &mut picture.as_mut());
    picture.encode_png().ok()
}
