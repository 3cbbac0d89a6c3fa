//! Tables for the terminal and Markdown, pages from the askama templates in `templates/`, and charts.

pub(crate) mod charts;
pub(crate) mod colour;
mod curve;
#[cfg(feature = "cli")]
mod explanation;
#[cfg(feature = "cli")]
pub(crate) mod findings;
#[cfg(feature = "cli")]
mod flame;
#[cfg(feature = "cli")]
pub(crate) mod markdown;
#[cfg(feature = "cli")]
pub(crate) mod parts;
#[cfg(feature = "cli")]
pub(crate) mod plot;
pub(crate) mod report;
pub(crate) mod scaling;
#[cfg(feature = "cli")]
pub(crate) mod table;
#[cfg(feature = "cli")]
pub(crate) mod terminal;

use std::fmt;

/// Escapes every value in a template. Unlike askama's own escaper, it replaces control characters.
#[derive(Clone, Copy)]
struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        out.write_str(&crate::support::escaped(text))
    }
}
