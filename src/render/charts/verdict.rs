//! The values that a verdict rests on, run by run or pair by pair.

use super::frame::Frame;
use super::scale::Scale;
use super::svg::{Svg, polyline};
use super::{GREY, LEFT, Pen};
use crate::judge::compare::{Evidence, Row, Used};
use crate::support::{counted, quantity, range, scaled_unit, spread};

const PENS: [Pen; 2] = [Pen(0), Pen(1)];

/// `None` if the row lacks a side.
pub(crate) fn verdict_chart(row: &Row, used: &Used) -> Option<String> {
    let centres = [row.base?, row.new?];
    let [base, new] = &used.runs;
    if base.is_empty() || new.is_empty() {
        return None;
    }
    let is_paired = row.evidence == Some(Evidence::Pairs);
    let (unit, factor) = scaled_unit(centres[0], row.unit.as_deref().unwrap_or_default());
    let point = |(index, value): (usize, &f64)| ((index + 1) as f64, value * factor);
    let mut uncounted = base.iter().rev().peekable();
    let (counted_base, left_out): (Vec<_>, Vec<_>) = (used.all_base.iter().enumerate().rev())
        .partition(|(_, value)| uncounted.next_if_eq(value).is_some());
    let first_new = if is_paired { 0 } else { used.all_base.len() };
    let sides: [Vec<(f64, f64)>; 2] = [
        counted_base.into_iter().rev().map(point).collect(),
        (first_new..).zip(new).map(point).collect(),
    ];

    let limits = [-used.tolerance, used.tolerance].map(|step| (centres[0] + step) * factor);
    let y = Scale::around(
        sides
            .iter()
            .flatten()
            .map(|(_, y)| *y)
            .chain(limits)
            .chain(used.latest_level.map(|it| it * factor)),
        false,
    );
    let x = Scale::linear(0.5, (first_new + new.len()) as f64 + 0.5);
    let mut svg = Svg::fluid(LEFT);
    let title =
        if unit.is_empty() { row.metric.clone() } else { format!("{} ({unit})", row.metric) };
    let frame = Frame::with_y_axis(&mut svg, &title, LEFT, 120.0, x, y);
    let band = frame.band([frame.left, frame.right], limits);
    svg.path(
        &band,
        format_args!(r#"class="limit" fill="{}" fill-opacity=".12""#, PENS[0].colour()),
    );
    if is_paired {
        let link = |(base, new): (&(f64, f64), _)| polyline([base, new].map(|it| frame.place(*it)));
        let links = String::from_iter(sides[0].iter().zip(&sides[1]).map(link));
        svg.path(&links, format_args!(r#"class="pairs" stroke="{GREY}""#));
    }
    if let Some(level) = used.latest_level {
        let y = frame.y_of(level * factor);
        svg.path(&polyline([(frame.left, y), (frame.right, y)]), Pen(2).stroke(1.5));
    }
    // The axis serves the values that count, so another may have to stand at its edge.
    let at_edge = |(x, value): (f64, f64)| frame.place((x, value.clamp(y.min, y.max)));
    svg.dots(left_out.iter().copied().map(point).map(at_edge), 2.0, GREY);
    for ((points, centre), pen) in sides.iter().zip(centres).zip(PENS) {
        let (first, last) = range(points.iter().map(|(x, _)| *x));
        let ends = [first - 0.5, last + 0.5].map(|x| frame.place((x, centre * factor)));
        svg.path(&polyline(ends), pen.stroke(1.5));
        svg.dots(points.iter().map(|point| frame.place(*point)), 3.0, pen.colour());
    }
    let mut ticks = x.ticks_within(frame.right - frame.left);
    ticks.retain(|(value, _)| value.fract() == 0.0);
    ticks.iter_mut().for_each(|(value, label)| *label = value.to_string());
    let noun = if is_paired { "round" } else { "run" };
    frame.x_axis_with(&mut svg, noun, ticks);

    let spelled = |value: f64| quantity(value, row.unit.as_deref().unwrap_or_default());
    let share = used.tolerance / centres[0].abs();
    let share = if share.is_finite() { format!(" of {}", spread(share)) } else { String::new() };
    let [least, most] = [-used.tolerance, used.tolerance].map(|step| spelled(centres[0] + step));
    svg.paragraph(&format!(
        "The shade is the limit{share} around the base: from {least} to {most}, no change counts."
    ));
    let label = |side: usize| {
        let (values, name) = (&used.runs[side], ["base", "new"][side]);
        let (least, most) = range(values.iter().copied());
        let (runs, centre) = (counted(values.len() as u64, noun), spelled(centres[side]));
        let ends = (least < most).then(|| format!(" from {} to {}", spelled(least), spelled(most)));
        (PENS[side], format!("{name}: {centre}, {runs}{}", ends.unwrap_or_default()))
    };
    let mut legend = vec![label(0), label(1)];
    legend.extend((!left_out.is_empty()).then(|| {
        (Pen(6), format!("{} of the base left out", counted(left_out.len() as u64, "run")))
    }));
    legend.extend(
        used.latest_level.map(|it| (Pen(2), format!("the history's latest runs: {}", spelled(it)))),
    );
    svg.legend(legend.iter().map(|(pen, label)| (*pen, &**label)));
    Some(svg.finish(&format!("{}: {}; {}", row.metric, legend[0].1, legend[1].1)))
}
