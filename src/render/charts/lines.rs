//! Lines through labelled points, and the frontier of the best of them.

use super::frame::Frame;
use super::scale::Scale;
use super::svg::{Anchor, Svg, polyline};
use super::text::LINE;
use super::{GREY, Pen, PlotOptions, text};
use crate::model::Better;
use crate::support::figure;

pub(crate) struct Line {
    pub(crate) name: String,
    pub(crate) points: Vec<((f64, f64), String)>,
}

/// The points that no other is better than on both axes, from the best x to the worst.
fn frontier(points: impl Iterator<Item = (f64, f64)>, better: [Better; 2]) -> Vec<(f64, f64)> {
    let [x_sign, y_sign] = better.map(|better| if better == Better::Higher { 1.0 } else { -1.0 });
    let turned = |(x, y): (f64, f64)| (x * x_sign, y * y_sign);
    let mut points: Vec<(f64, f64)> = points.map(turned).collect();
    let mut highest = f64::NEG_INFINITY;
    points.sort_by(|left, right| right.0.total_cmp(&left.0).then(right.1.total_cmp(&left.1)));
    points.retain(|&(_, y)| {
        let is_best = y > highest;
        highest = highest.max(y);
        is_best
    });
    points.into_iter().map(turned).collect()
}

/// A point's label, which is its `label_name`, is left out where it would cover another. Its tooltip always has it.
pub(crate) fn line_chart(
    [heading, label_name]: [&str; 2],
    [x_title, y_title]: [&str; 2],
    better: [Better; 2],
    lines: &[Line],
    options: &PlotOptions,
) -> String {
    let (mut svg, heading) = (Svg::new(options.width_or(900.0)), options.title_or(heading));
    let points = || lines.iter().flat_map(|line| &line.points).map(|(point, _)| *point);
    let (x, y) =
        (Scale::from_zero(points().map(|(x, _)| x)), Scale::from_zero(points().map(|(_, y)| y)));
    svg.heading(heading);
    let frame = Frame::with_y_axis(&mut svg, y_title, 0.0, options.height_or(420.0), x, y);
    frame.x_axis(&mut svg, x_title);
    let best = frontier(points(), better);
    let style = r#"class="frontier" fill="none" stroke-width="13" stroke-opacity=".3" stroke-linecap="round" stroke-linejoin="round""#;
    let path = polyline(best.iter().map(|point| frame.place(*point))) + "h.01";
    svg.path(&path, format_args!(r#"{style} stroke="{GREY}""#));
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
        }
    }
    // The frontier's points get the room first.
    let mut all = Vec::from_iter(lines.iter().flat_map(|line| &line.points));
    all.sort_by_key(|(point, _)| !best.contains(point));
    let mut labelled = 0;
    for (point, label) in &all {
        let ((x, y), width) = (frame.place(*point), text::width(label));
        let corners =
            [(5.0, -LINE - 1.0), (5.0, 1.0), (-5.0 - width, -LINE - 1.0), (-5.0 - width, 1.0)];
        let rooms =
            corners.map(|(right, down)| [x + right, y + down, x + right + width, y + down + LINE]);
        let is_free = |room: &&[f64; 4]| {
            let is_clear = |other: &[f64; 4]| {
                room[0] > other[2] || room[2] < other[0] || room[1] > other[3] || room[3] < other[1]
            };
            room[0] > frame.left
                && room[2] < svg.width
                && room[3] < frame.bottom
                && taken.iter().all(is_clear)
        };
        if let Some(&room) = rooms.iter().find(is_free) {
            svg.text((room[0], room[1] + LINE / 2.0), Anchor::Start, label);
            taken.push(room);
            labelled += 1;
        }
    }
    svg.legend((0..).map(Pen).zip(lines.iter().map(|line| &*line.name)));
    let labels = match all.len() {
        count if count == labelled => format!("Each point is labelled with its {label_name}."),
        count => format!("{labelled} of the {count} points have room for their {label_name}."),
    };
    svg.paragraph(&format!(
        "The grey band is the frontier: no point is better on both axes. {labels}"
    ));
    svg.finish(heading)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frontier_follows_the_direction_of_each_axis() {
        let points = [(1.0, 1.0), (2.0, 3.0), (3.0, 2.0)];
        let best = |x| frontier(points.into_iter(), [x, Better::Higher]);
        assert_eq!(best(Better::Higher), [(3.0, 2.0), (2.0, 3.0)]);
        assert_eq!(best(Better::Lower), [(1.0, 1.0), (2.0, 3.0)]);
    }
}
