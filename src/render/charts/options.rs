//! What a user may choose of any saved plot.

/// The title and the size of a plot.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PlotOptions {
    /// The heading.
    pub title: Option<String>,
    /// The width in pixels, from 400 to 4,000.
    pub width: Option<u32>,
    /// The height of each plotting area in pixels, from 50 to 4,000. Headings and legends add to it.
    pub height: Option<u32>,
}

impl PlotOptions {
    pub(super) fn title_or<'a>(&'a self, usual: &'a str) -> &'a str {
        self.title.as_deref().unwrap_or(usual)
    }

    pub(super) fn width_or(&self, usual: f64) -> f64 {
        self.width.map_or(usual, |width| width.clamp(400, 4000).into())
    }

    pub(super) fn height_or(&self, usual: f64) -> f64 {
        self.height.map_or(usual, |height| height.clamp(50, 4000).into())
    }
}
