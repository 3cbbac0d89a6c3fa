//! The tables with which a sweep ends.

use super::console::printable;
use crate::model::{Better, Metric, PerfResult};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{figure, mean_and_deviation, range, scaled_unit};

/// The sentence after the table names so many of the others.
const MOST_RIVALS: usize = 8;

/// One test's metric.
struct Entry<'a> {
    name: &'a str,
    value: f64,
    samples: Vec<f64>,
    deviation: Option<f64>,
}

impl Entry<'_> {
    /// Such as "2.9 ± 0.1", where the two relative deviations add up as independent ones do.
    fn ratio_to(&self, best: &Self) -> String {
        let ratio = (self.value / best.value).max(best.value / self.value);
        let Some((own, other)) = self.deviation.zip(best.deviation) else {
            return format!("{ratio:.2}");
        };
        let doubt = ratio * (own / self.value).hypot(other / best.value);
        let digits = if doubt >= 0.095 { 1 } else { 2 };
        format!("{ratio:.digits$} ± {doubt:.digits$}")
    }
}

/// The tables of the user's first metric and of the wall time, or nothing for a single test.
pub(super) fn ranking(results: &[PerfResult]) -> String {
    let metrics =
        || results.iter().filter(|result| result.is_valid()).flat_map(|result| &result.metrics);
    let wall_time = metrics().find(|metric| metric.name == "wall_time");
    let own = metrics().next().filter(|first| first.name != "wall_time");
    let tables = own.into_iter().chain(wall_time).filter(|_| results.len() > 1);
    tables.map(|metric| table(results, metric)).collect()
}

fn table(results: &[PerfResult], like: &Metric) -> String {
    fn entry<'a>(result: &'a PerfResult, name: &str) -> Option<Entry<'a>> {
        let metric = result.metrics.iter().find(|it| it.name == name && result.is_valid())?;
        let samples = Vec::from_iter(metric.samples.iter().map(|sample| sample.as_f64()));
        let deviation = (samples.len() > 1).then(|| mean_and_deviation(&samples).1);
        Some(Entry {
            name: &result.perf_case_name,
            value: metric.value.as_f64(),
            samples,
            deviation,
        })
    }
    let mut ranked = Vec::from_iter(results.iter().filter_map(|result| entry(result, &like.name)));
    let sign = if like.better == Some(Better::Higher) { -1.0 } else { 1.0 };
    ranked.sort_by(|left, right| (sign * left.value).total_cmp(&(sign * right.value)));
    let (best, has_ratios) = (&ranked[0], ranked.iter().all(|entry| entry.value > 0.0));
    let least = range(ranked.iter().map(|entry| entry.value.abs())).0;
    let (unit, factor) = scaled_unit(least, like.unit.as_deref().unwrap_or_default());
    let shown = |value: f64| figure(value * factor);

    let titles = ["test", "median", "unit", "deviation", "min", "max", "runs", "relative", "notes"];
    let aligned = |title| {
        (title, if ["test", "unit", "relative", "notes"].contains(&title) { Left } else { Right })
    };
    let mut table = Table::new(&titles.map(aligned));
    for result in results {
        let mut row = titles.map(|_| String::new());
        row[0] = result.perf_case_name.clone();
        if let Some(own) = entry(result, &like.name) {
            (row[1], row[2], row[6]) =
                (shown(own.value), unit.clone(), own.samples.len().to_string());
            if let Some(deviation) = own.deviation {
                let (least, most) = range(own.samples.iter().copied());
                (row[3], row[4], row[5]) =
                    (format!("± {}", shown(deviation)), shown(least), shown(most));
            }
            row[7].extend(
                has_ratios.then(|| {
                    if own.name == best.name { "1".to_owned() } else { own.ratio_to(best) }
                }),
            );
        } else {
            row[8] = result.reason.clone().unwrap_or(format!("it has no {}", like.name));
        }
        table.add(row);
    }

    let mut text = format!("\n{}\n{}", printable(&like.name), table.render(2));
    let (verb, comparative) = match like.name.as_str() {
        "wall_time" => ("ran", "faster"),
        _ => ("is", if sign < 0.0 { "higher" } else { "lower" }),
    };
    if let [_, rivals @ ..] = &ranked[..]
        && has_ratios
        && !rivals.is_empty()
    {
        text += &format!("  {} {verb}\n", printable(best.name));
        for rival in rivals.iter().take(MOST_RIVALS) {
            text += &format!(
                "    {} times {comparative} than {}\n",
                rival.ratio_to(best),
                printable(rival.name)
            );
        }
        text.extend(
            best.deviation
                .is_none()
                .then_some("  One run cannot show the noise; give --repeat or --min-time.\n"),
        );
    }
    text
}
