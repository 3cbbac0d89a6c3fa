//! A sweep of `run -L`: its combinations of values, and the table with which it ends.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::console::printable;
use super::process::Placeholders;
use super::table::Align::{Left, Right};
use super::table::Table;
use crate::model::parameters::typed;
use crate::model::{Better, Map, Metric, PerfResult};
use crate::support::{Error, Result, figure, mean_and_deviation, range, scaled_unit};

const MOST_COMBINATIONS: usize = 10_000;
/// The sentence after the table names so many of the others.
const MOST_RIVALS: usize = 8;

pub(super) struct Axis {
    pub(super) name: String,
    values: IndexSet<String>,
}

impl Axis {
    /// Takes names and lists in turn. In a list, `\,` is a comma within a value.
    pub(super) fn all(words: &[String]) -> Result<Vec<Self>> {
        let (mut axes, mut count) = (Vec::<Self>::new(), 1_usize);
        for [name, list] in words.as_chunks().0 {
            let refuse = |problem: &str| Err(Error::Usage(format!("-L {name}: {problem}")));
            let marked = list.replace("\\,", "\0");
            let values =
                IndexSet::from_iter(marked.split(',').map(|value| value.replace('\0', ",")));
            count = count.saturating_mul(values.len());
            if name.is_empty()
                || !name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it))
                || name.starts_with('-')
            {
                return refuse("a name has only letters, digits, _, - and .; write -L NAME a,b,c");
            } else if list == "--" {
                return refuse("its values are missing; write -L NAME a,b,c");
            } else if axes.iter().any(|axis| axis.name == *name) {
                return refuse("it is given twice; put all its values in one list");
            } else if values.len() < marked.split(',').count() {
                return refuse("a value comes twice; --repeat runs each several times");
            } else if count > MOST_COMBINATIONS {
                return refuse("a sweep has at most 10,000 combinations; give fewer values");
            }
            axes.push(Self { name: name.clone(), values });
        }
        Ok(axes)
    }
}

/// Every combination, with the last axis changing fastest. Without an axis there is one.
pub(super) fn combinations(axes: &[Axis]) -> impl Iterator<Item = Placeholders> {
    let extend = |partial: Vec<Vec<(String, String)>>, axis: &Axis| {
        let with_each = |start: &Vec<_>| {
            Vec::from_iter(
                axis.values
                    .iter()
                    .map(|value| [&start[..], &[(axis.name.clone(), value.clone())]].concat()),
            )
        };
        partial.iter().flat_map(with_each).collect()
    };
    axes.iter().fold(vec![Vec::new()], extend).into_iter().map(Placeholders)
}

pub(super) fn parameters(values: &Placeholders) -> Map {
    values.0.iter().map(|(name, value)| (name.clone(), typed(value))).collect()
}

/// Adds the values to the name's label, as in `gemm[fp16,size=8]`.
pub(super) fn labelled<'a>(
    name: String,
    values: impl Iterator<Item = &'a (String, String)>,
) -> String {
    let label = Vec::from_iter(values.map(|(name, value)| format!("{name}={value}"))).join(",");
    match name.strip_suffix(']').filter(|_| name.contains('[')) {
        _ if label.is_empty() => name,
        Some(open) => format!("{open},{label}]"),
        None => format!("{name}[{label}]"),
    }
}

pub(super) fn check_names<'a>(results: impl Iterator<Item = &'a PerfResult>) -> Result<()> {
    let mut seen = HashSet::new();
    match results
        .map(|result| &result.perf_case_name)
        .find(|name| name.is_empty() || !seen.insert(*name))
    {
        Some(name) => Err(Error::Usage(format!(
            "the name {name:?} does not tell one test of the sweep from the others; give --name with other text between its parameters"
        ))),
        None => Ok(()),
    }
}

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
