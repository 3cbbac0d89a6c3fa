//! Lines through labelled points.

use super::frame::Frame;
use super::scale::Scale;
use super::svg::{Anchor, Svg, polyline};
use super::text::LINE;
use super::{Pen, text};
use crate::support::figure;

pub(crate) struct Line {
    pub(crate) name: String,
    pub(crate) points: Vec<((f64, f64), String)>,
}

/// A point's label is left out where it would cover another. The point's tooltip always has it.
pub(crate) fn line_chart(heading: &str, [x_title, y_title]: [&str; 2], lines: &[Line]) -> String {
    let mut svg = Svg::new(900.0);
    let points = || lines.iter().flat_map(|line| &line.points).map(|(point, _)| *point);
    let (x, y) =
        (Scale::from_zero(points().map(|(x, _)| x)), Scale::from_zero(points().map(|(_, y)| y)));
    svg.heading(heading);
    let frame = Frame::with_y_axis(&mut svg, y_title, 0.0, 420.0, x, y);
    frame.x_axis(&mut svg, x_title);
    let square = |(x, y)| [x - 3.0, y - 3.0, x + 3.0, y + 3.0];
    let mut taken: Vec<[f64; 4]> = points().map(|point| square(frame.place(point))).collect();
    for (pen, line) in (0..).map(Pen).zip(lines) {
        let path = polyline(line.points.iter().map(|(point, _)| frame.place(*point)));
        svg.path(&path, format_args!(r#"fill="none" {}"#, pen.stroke(2.0)));
        for (point, label) in &line.points {
            let (x, y) = frame.place(*point);
            let title =
                format!("{} at {label}: {}, {}", line.name, figure(point.0), figure(point.1));
            svg.titled(&title, |svg| svg.dot((x, y), 4.0, pen));
            let room = [x + 5.0, y - LINE - 1.0, x + 5.0 + text::width(label), y - 1.0];
            let is_clear = |other: &[f64; 4]| {
                room[0] > other[2] || room[2] < other[0] || room[1] > other[3] || room[3] < other[1]
            };
            if room[2] < svg.width && taken.iter().all(is_clear) {
                svg.text((room[0], room[1] + LINE / 2.0), Anchor::Start, label);
                taken.push(room);
            }
        }
    }
    svg.legend((0..).map(Pen).zip(lines.iter().map(|line| &*line.name)));
    svg.finish(heading)
}
