//! An SVG document that grows downwards.

use std::fmt::{self, Display, Write};

use super::text::{LINE, SIZE};
use super::{Pen, text};
use crate::support::escaped;

pub(super) const MARGIN: f64 = 16.0;
/// The width of a fluid chart on a phone.
const NARROWEST: f64 = 350.0;
const SWATCH: f64 = 26.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

/// A coordinate, to a tenth of a pixel.
pub(super) struct Px(pub(super) f64);

impl Display for Px {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let tenths = (self.0 * 10.0).round() as i32;
        let (sign, size) = (if tenths < 0 { "-" } else { "" }, tenths.unsigned_abs());
        match size % 10 {
            0 => write!(formatter, "{sign}{}", size / 10),
            tenth => write!(formatter, "{sign}{}.{tenth}", size / 10),
        }
    }
}

/// The `d` of a path through the points.
pub(super) fn polyline(points: impl IntoIterator<Item = (f64, f64)>) -> String {
    let mut path = String::new();
    for (x, y) in points {
        let _ = write!(path, "{}{} {}", if path.is_empty() { 'M' } else { ' ' }, Px(x), Px(y));
    }
    path
}

pub(super) struct Svg {
    shapes: String,
    /// Text and legends, which lie above the shapes.
    labels: String,
    pub(super) width: f64,
    /// Where the next part begins.
    pub(super) bottom: f64,
    /// In a chart that stretches to its page's width, the margin that stays as it is.
    fixed_left: Option<f64>,
}

impl Svg {
    pub(super) fn new(width: f64) -> Self {
        let (shapes, labels) = Default::default();
        Self { shapes, labels, width, bottom: MARGIN / 2.0, fixed_left: None }
    }

    /// A chart for a page. It is laid out for a phone, and where there is more room its shapes
    /// stretch and its text keeps its size.
    pub(super) fn fluid(left: f64) -> Self {
        Self { fixed_left: Some(left), ..Self::new(NARROWEST) }
    }

    /// A chart of this width, or else a fluid one.
    pub(super) fn of_width(width: Option<f64>, left: f64) -> Self {
        width.map_or_else(|| Self::fluid(left), Self::new)
    }

    pub(super) fn add(&mut self, markup: impl Display) {
        let _ = write!(self.shapes, "{markup}");
    }

    /// Gives whatever `draw` adds a tooltip.
    pub(super) fn titled(&mut self, title: &str, draw: impl FnOnce(&mut Self)) {
        self.add(format_args!("<g><title>{}</title>", escaped(title)));
        draw(self);
        self.add("</g>\n");
    }

    /// Marks whatever `draw` adds as the line of a pen, which a page lets its reader pick out.
    pub(super) fn pickable(&mut self, pen: Pen, draw: impl FnOnce(&mut Self)) {
        self.add(format_args!(r#"<g class="graph" data-pen="{}">"#, pen.0));
        draw(self);
        self.add("</g>");
    }

    pub(super) fn path(&mut self, path: &str, attributes: impl Display) {
        self.add(format_args!(r#"<path d="{path}" {attributes}/>"#));
    }

    pub(super) fn rect(&mut self, [x, y, width, height]: [f64; 4], attributes: impl Display) {
        let [x, y, width, height] = [x, y, width, height].map(Px);
        self.add(format_args!(
            r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" {attributes}/>"#
        ));
    }

    pub(super) fn dot(&mut self, place: (f64, f64), radius: f64, pen: Pen) {
        let (x, y, colour) = (Px(place.0), Px(place.1), pen.colour());
        match self.fixed_left {
            Some(_) => self.dots([place], radius, colour),
            None => self
                .add(format_args!(r#"<circle cx="{x}" cy="{y}" r="{radius}" fill="{colour}"/>"#)),
        }
    }

    /// They are the round ends of very short lines, which stay round in a stretched chart.
    pub(super) fn dots(
        &mut self,
        places: impl IntoIterator<Item = (f64, f64)>,
        radius: f64,
        colour: &str,
    ) {
        let dot = |(x, y)| format!("M{} {}h.01", Px(x), Px(y));
        let (path, width) = (String::from_iter(places.into_iter().map(dot)), 2.0 * radius);
        if !path.is_empty() {
            let style = r#"class="dots" stroke-linecap="round""#;
            self.path(&path, format_args!(r#"{style} stroke="{colour}" stroke-width="{width}""#));
        }
    }

    /// One line of text whose middle is at the height `y`.
    pub(super) fn text(&mut self, (x, y): (f64, f64), anchor: Anchor, text: &str) {
        let place = match self.fixed_left.filter(|left| x >= *left && anchor != Anchor::Start) {
            Some(left) => {
                let share = 100.0 * (x - left) / (self.width - 2.0 * MARGIN - left);
                format!(r#"x="{}%" transform="translate({left})""#, Px(share))
            }
            None => format!(r#"x="{}""#, Px(x)),
        };
        let anchor = match anchor {
            Anchor::Start => "",
            Anchor::Middle => r#" text-anchor="middle""#,
            Anchor::End => r#" text-anchor="end""#,
        };
        let (y, text) = (Px(y + SIZE / 3.0), escaped(text));
        let _ = write!(self.labels, r#"<text {place} y="{y}"{anchor}>{text}</text>"#);
    }

    pub(super) fn paragraph(&mut self, text: &str) {
        self.lines(text, self.width - 2.0 * MARGIN);
    }

    pub(super) fn heading(&mut self, text: &str) {
        self.bottom += LINE / 2.0;
        self.labels += r#"<g font-weight="bold">"#;
        // Bold letters are wider.
        self.lines(text, (self.width - 2.0 * MARGIN) / 1.2);
        self.labels += "</g>\n";
        self.bottom += LINE / 4.0;
    }

    fn lines(&mut self, text: &str, most: f64) {
        for line in text::wrap(text, most) {
            self.text((MARGIN, self.bottom + LINE / 2.0), Anchor::Start, line);
            self.bottom += LINE;
        }
    }

    /// Lists the series in as many columns as the longest label allows.
    pub(super) fn legend<'a>(&mut self, entries: impl Iterator<Item = (Pen, &'a str)>) {
        let entries = Vec::from_iter(entries);
        let room = self.width - 2.0 * MARGIN;
        let widest = entries.iter().map(|(_, label)| text::width(label)).fold(0.0, f64::max);
        let column = (widest + SWATCH + 2.0 * MARGIN).min(room);
        for row in entries.chunks((room / column) as usize) {
            let mut height = LINE;
            for (index, (pen, label)) in row.iter().enumerate() {
                let (x, y) = (MARGIN + index as f64 * column, self.bottom + LINE / 2.0);
                let swatch = polyline([(x, y), (x + SWATCH - 6.0, y)]);
                let _ = write!(self.labels, r#"<g class="entry" data-pen="{}">"#, pen.0);
                let _ = write!(self.labels, r#"<path d="{swatch}" {}/>"#, pen.stroke(3.0));
                for (number, line) in text::wrap(label, column - SWATCH).into_iter().enumerate() {
                    self.text((x + SWATCH, y + number as f64 * LINE), Anchor::Start, line);
                    height = height.max((number + 1) as f64 * LINE);
                }
                self.labels += "</g>";
            }
            self.bottom += height + 2.0;
        }
    }

    /// Lines and text take `currentColor`, so a page can restyle them. `.paper` is the background.
    pub(super) fn finish(self, description: &str) -> String {
        let (width, height) = (self.width.ceil(), (self.bottom + MARGIN / 2.0).ceil());
        let (Self { shapes, labels, .. }, description) = (&self, escaped(description));
        let Some(left) = self.fixed_left else {
            return format!(
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
                 role=\"img\" aria-label=\"{description}\" font-family=\"DejaVu Sans,Verdana,sans-serif\" font-size=\"{SIZE}\" \
                 color=\"#24292f\" fill=\"currentColor\"><rect class=\"paper\" width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{shapes}{labels}</svg>\n"
            );
        };
        // The margins are padding, so that a percentage is one of the part that stretches.
        let (right, inner) = (2.0 * MARGIN, width - 2.0 * MARGIN - left);
        format!(
            "<svg class=\"fluid\" height=\"{height}\" style=\"padding:0 {right}px 0 {left}px\" role=\"img\" aria-label=\"{description}\">\
             <svg height=\"1\" viewBox=\"{left} 0 {inner} 1\" preserveAspectRatio=\"none\">{shapes}</svg>\
             <g transform=\"translate(-{left})\">{labels}</g></svg>\n"
        )
    }
}
