//! Pages from the askama templates in `templates/`, and charts.

pub(crate) mod charts;
pub(crate) mod report;

use std::fmt;

/// Escapes every value in a template. Unlike askama's own escaper, it replaces control characters.
#[derive(Clone, Copy)]
struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        out.write_str(&crate::support::escaped(text))
    }
}
