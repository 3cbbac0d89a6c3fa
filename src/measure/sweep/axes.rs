//! The values of a sweep, their combinations, and the names of its tests.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::measure::command::Placeholders;
use crate::model::parameters::typed;
use crate::model::{Map, PerfResult};
use crate::support::{Error, Result};

const MOST_COMBINATIONS: usize = 10_000;

pub(crate) struct Axis {
    pub(crate) name: String,
    values: IndexSet<String>,
}

impl Axis {
    pub(crate) fn varies(&self) -> bool {
        self.values.len() > 1
    }

    /// Takes names and lists in turn. In a list, `\,` is a comma within a value.
    pub(crate) fn all(words: &[String]) -> Result<Vec<Self>> {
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
pub(crate) fn combinations(axes: &[Axis]) -> impl Iterator<Item = Placeholders> {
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

pub(crate) fn parameters(values: &Placeholders) -> Map {
    values.0.iter().map(|(name, value)| (name.clone(), typed(value))).collect()
}

/// Adds the values to the name's label, as in `gemm[fp16,size=8]`.
pub(crate) fn labelled<'a>(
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

pub(crate) fn check_names<'a>(results: impl Iterator<Item = &'a PerfResult>) -> Result<()> {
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
