//! The limits, and the file that sets them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de};

use crate::dataset::Measure;
use crate::formats::text_input::{LARGEST_TOML, TextFile};
use crate::model::{Better, Derived, Map, Metric};
use crate::support::{Error, Result, is_match, line_at};

pub(crate) const PYPROJECT: &str = "pyproject.toml";
const DEFAULT_LIMIT: f64 = 0.05;
/// pytest-benchmark's other statistics of the samples that `benchmark_median` has.
const REDUNDANT: [&str; 5] =
    ["benchmark_mean", "benchmark_min", "benchmark_max", "benchmark_stddev", "benchmark_ops"];

/// How large and how clear a change must be to count.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Gate {
    /// The least change that counts, as a share of the base. It is 0.05 by default, which yields to a
    /// metric's own threshold.
    #[serde(deserialize_with = "share")]
    pub limit: f64,
    /// The share of alarms that may be false. 0.05 by default.
    #[serde(deserialize_with = "share")]
    pub false_discovery_rate: f64,
    /// Exceptions. Where several match, the later one's settings count.
    #[serde(rename = "metric")]
    pub rules: Vec<Rule>,
    /// Whether stored thresholds decide against runs too, as they do against a baseline's file.
    pub thresholds: bool,
    /// If there are any, only the metrics whose names match one of these patterns count.
    pub only: Vec<String>,
    /// The metrics whose names match one of these patterns are left out.
    pub ignore: Vec<String>,
    /// Metrics to work out from others.
    #[serde(deserialize_with = "derived")]
    pub(crate) derived: Vec<Derived>,
    /// A project's run directory and its history, which only the command line uses.
    pub(crate) output: Option<PathBuf>,
    pub(crate) history: Option<PathBuf>,
    /// The title of its pages.
    pub title: Option<String>,
    /// More names whose values are secret, which only the command line uses.
    pub(crate) secret_names: Vec<String>,
    /// More software to record, which only the command line reads.
    pub(crate) software: de::IgnoredAny,
    /// How many of the latest runs of each new path count. If unset, one; `usize::MAX` takes all.
    #[serde(skip)]
    pub new_runs: Option<usize>,
    /// How many of the base's latest runs count. If unset, all.
    #[serde(skip)]
    pub base_runs: Option<usize>,
    /// The branch of a history that is the base. If unset, its main one.
    #[serde(skip)]
    pub branch: Option<String>,
    /// The name that such a history has for the new side's machine. If unset, its GPU model.
    #[serde(skip)]
    pub machine: Option<String>,
    /// The environment of the new side's runs. If unset, the one that they state.
    #[serde(skip)]
    pub environment: Option<String>,
    /// The job that the new side's runs are of. If unset, the one that they state.
    #[serde(skip)]
    pub shard: Option<String>,
    /// The id of the new side's run, in the place of the latest.
    #[serde(skip)]
    pub(crate) new_run: Option<String>,
    /// Whether only changes count, as when the commit that made one is looked for.
    #[serde(skip)]
    pub(crate) ignores_bounds: bool,
    /// Whether `limit` was asked for, although it may be the default.
    #[serde(skip)]
    pub(crate) has_limit: bool,
    /// What was wrong with the file that it was read from.
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            limit: DEFAULT_LIMIT,
            false_discovery_rate: 0.05,
            rules: Vec::new(),
            thresholds: false,
            only: Vec::new(),
            ignore: Vec::new(),
            derived: Vec::new(),
            output: None,
            history: None,
            title: None,
            secret_names: Vec::new(),
            software: de::IgnoredAny,
            new_runs: None,
            base_runs: None,
            branch: None,
            machine: None,
            environment: None,
            shard: None,
            new_run: None,
            ignores_bounds: false,
            has_limit: false,
            warnings: Vec::new(),
        }
    }
}

/// Settings for some metrics.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// The metrics' name in any case, where `*` stands for any text. Unset, it matches all.
    pub name: Option<String>,
    /// The same for their tests' name.
    pub test: Option<String>,
    /// The least change that counts, as a share of the base.
    #[serde(deserialize_with = "some_share")]
    pub limit: Option<f64>,
    /// The least change that counts, in the metric's unit.
    pub absolute: Option<f64>,
    /// Which way is good.
    #[serde(deserialize_with = "some_direction")]
    pub better: Option<Better>,
    /// Whether they have no noise, as a size or a count of instructions has none.
    pub exact: Option<bool>,
    /// Whether to leave them out.
    pub ignore: Option<bool>,
    /// The greatest value that passes, in the metric's unit.
    #[serde(deserialize_with = "some_bound")]
    pub max: Option<f64>,
    /// The least value that passes, in the metric's unit.
    #[serde(deserialize_with = "some_bound")]
    pub min: Option<f64>,
    /// The metric that they are pieces of. They then explain its changes, and are not judged.
    pub part_of: Option<String>,
    /// Whether the page of trends opens with their charts.
    pub headline: Option<bool>,
}

/// `5%` or `0.05`. A bare `5` is more likely a slip than 500%.
pub(crate) fn parse_share(text: &str) -> Result<f64, &'static str> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => text.trim().parse().ok().filter(|share| *share < 1.0),
    };
    share
        .filter(|share| share.is_finite() && *share >= 0.0)
        .ok_or("write a share below 1, such as 0.05, or a percentage, such as \"5%\"")
}

fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    parse_share(&value.as_str().map_or(value.to_string(), str::to_owned)).map_err(de::Error::custom)
}

fn some_share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    share(deserializer).map(Some)
}

fn some_bound<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let bound = f64::deserialize(deserializer)?;
    if bound.is_nan() { Err(de::Error::custom("write a number")) } else { Ok(Some(bound)) }
}

fn some_direction<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Better>, D::Error> {
    match String::deserialize(deserializer)?.trim().to_lowercase().as_str() {
        "lower" => Ok(Some(Better::Lower)),
        "higher" => Ok(Some(Better::Higher)),
        _ => Err(de::Error::custom("write \"lower\" or \"higher\"")),
    }
}

fn own_part<T: de::DeserializeOwned>(text: &str, is_project: bool) -> Result<T, toml::de::Error> {
    #[derive(Deserialize)]
    struct Project<T> {
        tool: Tools<T>,
    }
    #[derive(Deserialize)]
    struct Tools<T> {
        perfscribe: T,
    }
    match is_project {
        true => toml::from_str::<Project<T>>(text).map(|project| project.tool.perfscribe),
        false => toml::from_str(text),
    }
}

/// A `[[derived]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Definition {
    name: String,
    expression: String,
    unit: Option<String>,
    #[serde(default, deserialize_with = "some_direction")]
    better: Option<Better>,
}

fn derived<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Derived>, D::Error> {
    let parse = |Definition { name, expression, unit, better }| {
        Derived::new(Metric { unit, better, ..Metric::new(&name, f64::NAN) }, &expression)
            .map_err(|error| de::Error::custom(format!("derived metric {name:?}: {error}")))
    };
    Vec::deserialize(deserializer)?.into_iter().map(parse).collect()
}

impl Rule {
    pub(crate) fn matches(&self, test: &str, metric: &str) -> bool {
        [(&self.name, metric), (&self.test, test)]
            .into_iter()
            .all(|(pattern, text)| pattern.as_ref().is_none_or(|pattern| is_match(pattern, text)))
    }

    /// The metric that a part is a piece of, by this rule or as it was recorded. None is its own part.
    pub(crate) fn whole_of<'a>(&'a self, measure: &'a Measure) -> Option<&'a str> {
        let own =
            self.part_of.as_deref().filter(|whole| !whole.eq_ignore_ascii_case(&measure.name));
        own.or(measure.part_of.as_deref())
    }
}

impl Gate {
    /// Reads the TOML that `perfscribe compare --config` takes. Of a `pyproject.toml` it reads `[tool.perfscribe]`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut warnings) = (path.as_ref(), Vec::new());
        let too_large =
            "settings must be under 4 MiB; name tests by patterns, in which * is any text";
        let text = TextFile::open(path)?.read_under(LARGEST_TOML, too_large, &mut warnings)?;
        let is_project = path.ends_with(PYPROJECT);
        let has_limit =
            own_part::<toml::Table>(&text, is_project).is_ok_and(|it| it.contains_key("limit"));
        own_part(&text, is_project).map(|gate| Self { has_limit, warnings, ..gate }).map_err(
            |error| {
                let line = line_at(&text, error.span().map_or(0, |span| span.start));
                Error::unusable(path, format!("line {line}: {}", error.message()))
            },
        )
    }

    /// The limit, unless it is only the default, which yields to a metric's own threshold.
    pub(crate) fn given_limit(&self) -> Option<f64> {
        (self.has_limit || self.limit != DEFAULT_LIMIT).then_some(self.limit)
    }

    /// What a config would say, for a paired run to keep.
    #[cfg(feature = "cli")]
    pub(crate) fn to_config(&self) -> Map {
        use serde_json::{Value, json};
        let share = |share: f64| {
            if share < 1.0 { json!(share) } else { json!(format!("{}%", share * 100.0)) }
        };
        let without_nulls = |mut object: Value| {
            object
                .as_object_mut()
                .into_iter()
                .for_each(|it| it.retain(|_, value| !value.is_null()));
            object
        };
        let rule = |rule: &Rule| {
            let Rule { name, test, absolute, exact, ignore, max, min, part_of, .. } = rule;
            let limit = rule.limit.map(share);
            let better = rule.better.map(Better::as_str);
            without_nulls(json!({
                "name": name, "test": test, "limit": limit,
                "absolute": absolute, "better": better, "exact": exact, "ignore": ignore,
                "max": max, "min": min, "part_of": part_of,
            }))
        };
        let config = without_nulls(json!({
            "limit": self.given_limit().map(share),
            "false_discovery_rate": share(self.false_discovery_rate),
            "only": self.only,
            "ignore": self.ignore,
            "metric": Vec::from_iter(self.rules.iter().map(rule)),
        }));
        serde_json::from_str(&config.to_string()).expect("it is an object")
    }

    /// Takes what it leaves unset from such a config. Also names the settings that it took.
    pub(crate) fn completed_by(&self, config: &Map) -> serde_json::Result<(Self, Vec<String>)> {
        let kept: Self = serde_json::to_value(config).and_then(serde_json::from_value)?;
        let (mut gate, mut taken, usual) = (self.clone(), Vec::new(), Self::default());
        if self.given_limit().is_none() && config.contains_key("limit") {
            (gate.limit, gate.has_limit) = (kept.limit, true);
            taken.push(format!("--limit {}", kept.limit));
        }
        for (option, own, kept) in
            [("--only", &mut gate.only, kept.only), ("--ignore", &mut gate.ignore, kept.ignore)]
        {
            if self.only.is_empty() && own.is_empty() && !kept.is_empty() {
                taken.push(format!("{option} {}", kept.join(",")));
                *own = kept;
            }
        }
        let lacks_config =
            self.rules.is_empty() && self.false_discovery_rate == usual.false_discovery_rate;
        if lacks_config
            && (!kept.rules.is_empty() || kept.false_discovery_rate != usual.false_discovery_rate)
        {
            (gate.rules, gate.false_discovery_rate) = (kept.rules, kept.false_discovery_rate);
            taken.push("config".to_owned());
        }
        Ok((gate, taken))
    }

    /// Whether `ignore` leaves out the metric that a default tail is of.
    pub(crate) fn ignores_tail(&self, measure: &Measure) -> bool {
        let is_ignored = |metric| self.ignore.iter().any(|pattern| is_match(pattern, metric));
        measure.tail_of().is_some_and(is_ignored)
    }

    /// Whether a metric passes `only` and `ignore`.
    pub(crate) fn selects(&self, metric: &str) -> bool {
        let matches =
            |patterns: &[String]| patterns.iter().any(|pattern| is_match(pattern, metric));
        (self.only.is_empty() || matches(&self.only)) && !matches(&self.ignore)
    }

    /// Whether a metric only repeats another of `all` that its test has, and nobody asked for it.
    pub(crate) fn is_redundant<'a>(
        &self,
        metric: &str,
        mut all: impl Iterator<Item = &'a str>,
    ) -> bool {
        self.only.is_empty()
            && REDUNDANT.contains(&metric)
            && !self
                .rules
                .iter()
                .any(|rule| rule.has_bounds() && rule.name.as_deref() == Some(metric))
            && all.any(|other| other == "benchmark_median")
    }

    /// A default tail follows the rules for its metric wherever it has none, but for the bounds.
    pub(crate) fn rule_for(&self, test: &str, measure: &Measure) -> Rule {
        let inherited = match measure.tail_of() {
            Some(metric) => Rule { max: None, min: None, ..self.rule(test, metric) },
            None => Rule::default(),
        };
        self.add_rules(inherited, test, &measure.name)
    }

    pub(crate) fn whole_of(&self, test: &str, measure: &Measure) -> Option<String> {
        self.rule_for(test, measure).whole_of(measure).map(str::to_owned)
    }

    /// All rules that match, as one.
    pub(crate) fn rule(&self, test: &str, metric: &str) -> Rule {
        self.add_rules(Rule::default(), test, metric)
    }

    fn add_rules(&self, start: Rule, test: &str, metric: &str) -> Rule {
        self.rules.iter().filter(|rule| rule.matches(test, metric)).fold(start, |sum, rule| Rule {
            limit: rule.limit.or(sum.limit),
            absolute: rule.absolute.or(sum.absolute),
            better: rule.better.or(sum.better),
            exact: rule.exact.or(sum.exact),
            ignore: rule.ignore.or(sum.ignore),
            max: rule.max.or(sum.max),
            min: rule.min.or(sum.min),
            part_of: rule.part_of.clone().or(sum.part_of),
            headline: rule.headline.or(sum.headline),
            ..sum
        })
    }
}
