//! Measuring and wrapping labels.

use std::sync::LazyLock;

use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::{FontRef, MetadataProvider};

pub(super) const SIZE: f64 = 12.0;
pub(super) const LINE: f64 = 16.0;
/// A label past this many lines loses its middle.
const MOST_LINES: usize = 4;

/// Few fonts are wider, so a viewer that lacks this one still has room.
pub(super) fn font() -> &'static [u8] {
    dejavu::sans::regular()
}

/// `None` if the font lacks the letter.
pub(super) fn advance(letter: char) -> Option<f64> {
    static TABLES: LazyLock<Option<(Charmap, GlyphMetrics)>> = LazyLock::new(|| {
        let font = FontRef::new(font()).ok()?;
        Some((font.charmap(), font.glyph_metrics(Size::new(SIZE as f32), LocationRef::default())))
    });
    let (glyphs, metrics) = TABLES.as_ref()?;
    metrics.advance_width(glyphs.map(letter)?).map(f64::from)
}

fn letter_width(letter: char) -> f64 {
    static LATIN: LazyLock<Vec<Option<f64>>> =
        LazyLock::new(|| ('\0'..='ÿ').map(advance).collect());
    LATIN.get(letter as usize).copied().unwrap_or_else(|| advance(letter)).unwrap_or(1.3 * SIZE)
}

pub(super) fn width(text: &str) -> f64 {
    text.chars().map(letter_width).sum()
}

/// Lines no wider than `most`, broken after a space or a slash where there is one.
pub(super) fn wrap(text: &str, most: f64) -> Vec<&str> {
    let (mut lines, mut rest) = (Vec::new(), text);
    loop {
        let mut used = 0.0;
        let overflows = |(at, letter): &(usize, char)| {
            used += letter_width(*letter);
            used > most && *at > 0
        };
        let Some((end, _)) = rest.char_indices().find(overflows) else { break };
        let gap = rest[..end].rfind([' ', '/']).filter(|gap| *gap > end / 2);
        let (line, tail) = rest.split_at(gap.map_or(end, |gap| gap + 1));
        lines.push(line.trim_end());
        rest = tail;
    }
    lines.push(rest);
    if lines.len() > MOST_LINES {
        lines.splice(1..lines.len() + 2 - MOST_LINES, ["…"]);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_fit_and_a_very_long_label_keeps_its_ends() {
        assert_eq!(
            wrap("Device=0 T=U32 N=2^20", width("Device=0 T=U32 N=")),
            ["Device=0 T=U32", "N=2^20"]
        );
        let long = format!("first{}last", "é".repeat(1000));
        let lines = wrap(&long, 100.0);
        assert!(lines.len() == MOST_LINES && lines.iter().all(|line| width(line) <= 100.0));
        assert!(lines[0].starts_with("first") && lines.concat().ends_with("last"));
    }
}
