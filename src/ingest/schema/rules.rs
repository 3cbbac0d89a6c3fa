//! What a schema asks of a row, in a form that is quick to check.
//!
//! The reader has checked each cell's type already, by the kind that the schema is made from.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value as Json;

use super::files;
use crate::formats::rabbit::read::Table;

#[derive(Debug, Clone)]
pub(crate) struct Rule {
    pub(crate) range: std::ops::RangeInclusive<f64>,
    /// The keys that a map should have.
    pub(crate) recommended: Vec<String>,
}

pub(crate) struct Rules {
    /// Of each of these lists, a row needs one column.
    pub(crate) required: Vec<Vec<String>>,
    pub(crate) recommended: Vec<String>,
    pub(crate) columns: HashMap<String, Rule>,
}

fn names(list: &Json) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str).map(str::to_owned).collect()
}

impl Rules {
    pub(crate) fn of(table: Table) -> &'static Self {
        static RULES: LazyLock<[Rules; 5]> =
            LazyLock::new(|| Table::ALL.map(|table| Rules::from_schema(&files::row(table))));
        &RULES[table as usize]
    }

    fn from_schema(row: &Json) -> Self {
        let rule = |(name, cell): (&String, &Json)| {
            let (min, max) = (cell["minimum"].as_f64(), cell["maximum"].as_f64());
            let range = min.unwrap_or(f64::NEG_INFINITY)..=max.unwrap_or(f64::INFINITY);
            (name.clone(), Rule { range, recommended: names(&cell["x-recommended"]) })
        };
        let mut required = Vec::from_iter(names(&row["required"]).chunks(1).map(<[_]>::to_vec));
        if let Some(choices) = row["anyOf"].as_array() {
            required.push(choices.iter().flat_map(|one| names(&one["required"])).collect());
        }
        Self {
            required,
            recommended: names(&row["x-recommended"]),
            columns: row["properties"].as_object().into_iter().flatten().map(rule).collect(),
        }
    }
}
