//! The bounds of a metric, in a chart of its own or across another.

use super::frame::Frame;
use super::scale::Scale;
use super::svg::{Svg, polyline};
use super::{ALARM, LEFT, Pen};
use crate::judge::bounds::Bounds;
use crate::judge::compare::Row;
use crate::support::{quantity, scaled_unit};

pub(super) fn draw_bound(svg: &mut Svg, ends: [(f64, f64); 2], title: &str) {
    let style =
        format!(r#"class="bound" stroke="{ALARM}" stroke-width="1.5" stroke-dasharray="8 4""#);
    svg.titled(title, |svg| svg.path(&polyline(ends), style));
}

/// A row's values on one axis with its bounds. `None` if it has no bound or no new value.
pub(crate) fn bounds_chart(row: &Row) -> Option<String> {
    let bounds: Vec<f64> = Bounds { min: row.min, max: row.max }.finite().collect();
    let new = row.new.filter(|value| value.is_finite())?;
    let own_unit = row.unit.as_deref().unwrap_or_default();
    let (unit, factor) = scaled_unit(*bounds.first()?, own_unit);
    let base = row.base.filter(|value| value.is_finite());
    let all = bounds.iter().copied().chain(base).chain([new]);
    let x = Scale::around(all.map(|value| value * factor), false);

    let mut svg = Svg::fluid(LEFT);
    let frame = Frame::new(&mut svg, LEFT, 36.0, x, x);
    let spelled: Vec<String> = bounds.iter().map(|bound| quantity(*bound, own_unit)).collect();
    for (bound, title) in bounds.iter().zip(&spelled) {
        let x = frame.x_of(bound * factor);
        draw_bound(&mut svg, [(x, frame.top), (x, frame.bottom)], title);
    }
    let mut legend = Vec::new();
    for (pen, name, value) in [(Pen(0), "base", base), (Pen(1), "new", Some(new))] {
        let Some(value) = value else { continue };
        svg.dot((frame.x_of(value * factor), frame.top.midpoint(frame.bottom)), 5.0, pen);
        legend.push((pen, format!("{name}: {}", quantity(value, own_unit))));
    }
    let name =
        if unit.is_empty() { row.metric.clone() } else { format!("{} ({unit})", row.metric) };
    frame.x_axis(&mut svg, &name);
    svg.legend(legend.iter().map(|(pen, label)| (*pen, &**label)));
    let bounded = format!("{} is bounded at {}", row.metric, spelled.join(" and "));
    svg.paragraph(&format!("{bounded}, where the line is dashed."));
    Some(svg.finish(&bounded))
}
