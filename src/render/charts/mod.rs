//! Charts as SVG, for the post-processors and the report.
//!
//! Every label is measured before it is placed, so that none is clipped or covers another.

mod bounds;
mod density;
mod file;
mod frame;
mod heat_map;
mod key;
mod lanes;
mod lines;
mod options;
mod scale;
mod series;
mod svg;
mod text;
mod timeline;
mod verdict;

pub(crate) use bounds::bounds_chart;
pub(crate) use density::{Curve, Panel, Ridge, density_chart};
pub(crate) use file::{check_path, save};
pub(crate) use heat_map::Matrix;
pub(crate) use key::{CROSS_KEY, LEVEL_KEY, bounds_key, marks_key};
pub(crate) use lanes::{Activity, Lanes};
pub(crate) use lines::{Line, line_chart};
pub use options::PlotOptions;
pub(crate) use series::{Axis, Graph, Plot, series_chart};
pub(crate) use timeline::{Reading, Timeline, Trace, timeline_charts};
pub(crate) use verdict::verdict_chart;

/// Okabe and Ito's colours, which colour-blind readers can tell apart. Grey stands in for their
/// black and yellow, which vanish on a dark and a light page.
const COLOURS: [&str; 7] =
    ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c8c8c"];
/// Marks what is wrong: a regression, a failure or throttling.
const ALARM: &str = COLOURS[3];
const GREY: &str = COLOURS[6];
/// The room for the labels of a vertical axis.
const LEFT: f64 = 64.0;
const DASHES: [&str; 4] = ["none", "7 3", "2 3", "9 3 2 3"];

/// Makes a saved chart take the light or dark theme of the page that shows it as an image.
pub(crate) fn themed(svg: &str) -> String {
    let shades = heat_map::SHADES;
    // On a dark page it is the light shades that stand out.
    let swap = |(light, dark)| format!(r#"[fill="{light}"]{{fill:{dark}}}"#);
    let swaps = String::from_iter(shades.iter().zip(shades.iter().rev()).map(swap));
    let dark = format!("@media(prefers-color-scheme:dark){{svg{{color:#e3e8ee}}{swaps}}}");
    let paper = r#"<rect class="paper""#;
    svg.replacen(paper, &format!("<style>.paper{{fill:none}}{dark}</style>{paper}"), 1)
}

/// How the series with this number is drawn. When the colours run out, the dashes change.
#[derive(Debug, Clone, Copy)]
struct Pen(usize);

impl Pen {
    fn colour(self) -> &'static str {
        COLOURS[self.0 % COLOURS.len()]
    }

    /// SVG attributes.
    fn stroke(self, width: f64) -> String {
        let dashes = DASHES[self.0 / COLOURS.len() % DASHES.len()];
        format!(
            r#"stroke="{}" stroke-width="{width}" stroke-dasharray="{dashes}" stroke-linejoin="round""#,
            self.colour()
        )
    }
}
