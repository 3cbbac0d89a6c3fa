//! The kinds of row that RABBIT files hold, and their columns.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use super::FileKind;
use crate::formats::rabbit::{Format, KeyTable, Layout, View, metric_rows, numbered};
use crate::model::{Field, GpuSample, Kind, Metric, PerfResult, SessionProperties};

const BASELINE_COLUMNS: [&str; 8] = [
    "network_name",
    "perf_case_name",
    "test_name",
    "threshold",
    "absolute_threshold",
    "metric_type",
    "perf_metric",
    "device_subtype",
];

/// The per-metric columns that are not a field of the same meaning. The last is from old files.
const METRIC_FIELDS: [(&str, Kind, &str); 9] = [
    ("network_hash", Kind::Text, "The same as test_name."),
    ("gpu_idx", Kind::Text, "The NVML indices of the test's GPUs, such as `0,1`."),
    (
        "perf_case_name",
        Kind::Text,
        "The name on which baselines join: `path::function_metric_<metric>[label]`.",
    ),
    ("test_name", Kind::Text, "perf_case_name without its path."),
    ("original_test_name", Kind::Text, "The test's own name."),
    ("perf_metric", Kind::Number, "The metric's value."),
    (
        "threshold",
        Kind::Number,
        "The relative change that a gate tolerates; negative when higher is better.",
    ),
    ("metric_type", Kind::Text, "The metric's name."),
    ("turtle_case_name", Kind::Text, "What older files have for perf_case_name."),
];
const RAW_RESULT: Field = Field {
    key: "raw_result",
    kind: Kind::Text,
    doc: "The sections of the test's log and its return code, as Python spells an OrderedDict.",
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Table {
    Results,
    Samples,
    Sessions,
    Metrics,
    Baseline,
}

#[derive(Debug, Clone)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// `None` for a column that RABBIT does not know.
    pub(crate) field: Option<Field>,
    /// Whether current files have it, and not only old ones.
    pub(crate) is_standard: bool,
    /// Whether it holds whole numbers, although its field could hold others.
    pub(crate) is_whole: bool,
}

impl Column {
    pub(crate) fn unit(&self) -> Option<&'static str> {
        unit_of(&self.name)
    }
}

/// The unit that a column's or a field's name states.
pub(crate) fn unit_of(name: &str) -> Option<&'static str> {
    Some(match name.rsplit_once("__").map_or(name, |(_, suffix)| suffix) {
        "MHz" | "sm_clk" | "mem_clk" => "MHz",
        "pct" => "%",
        "C" => "°C",
        "W" => "W",
        "J" => "J",
        "MB" => "MB",
        "sec" => "s",
        "msec" => "ms",
        "qps" => "1/s",
        _ => return None,
    })
}

/// Gives `gpu_clock__MHz` and `GPU clock (MHz)` the same form.
fn normalised(name: &str) -> String {
    let letters =
        name.chars().take(100).filter(|letter| letter.is_alphanumeric() || *letter == '%');
    letters.flat_map(char::to_lowercase).collect::<String>().replace('%', "pct")
}

struct KnownColumns {
    columns: Vec<Column>,
    /// The index of each column, by its normalised name.
    by_name: HashMap<String, usize>,
}

fn known_columns(table: Table) -> Vec<Column> {
    let column = |name: &str, field: Field, is_standard| {
        let is_whole =
            matches!(unit_of(name), Some("MHz")) || matches!(field.kind, Kind::Integer { .. });
        Column { name: name.to_owned(), field: Some(field), is_standard, is_whole }
    };
    let of_keys = |keys: KeyTable, fields: &[Field]| -> Vec<Column> {
        let keyed = keys.iter().filter_map(|(source, output)| {
            let field = fields.iter().find(|field| field.key == source)?;
            Some(column(output, if source == "log_file" { RAW_RESULT } else { *field }, true))
        });
        keyed.collect()
    };
    let per_metric = |name: &str, is_standard| {
        let own = METRIC_FIELDS.iter().map(|&(key, kind, doc)| Field { key, kind, doc });
        let mut fields = own.chain(Metric::FIELDS.iter().chain(PerfResult::FIELDS).copied());
        let of_result =
            || known_columns(Table::Results).into_iter().find(|column| column.name == name)?.field;
        Some(column(name, fields.find(|field| field.key == name).or_else(of_result)?, is_standard))
    };
    match table {
        Table::Results => [KeyTable::test_description(), KeyTable::test_result()]
            .into_iter()
            .flat_map(|keys| of_keys(keys, PerfResult::FIELDS))
            .collect(),
        Table::Sessions => of_keys(KeyTable::session(), SessionProperties::FIELDS),
        Table::Samples => {
            let keys = KeyTable::gpu_monitoring();
            let all = GpuSample::FIELDS.iter();
            all.map(|field| column(field.key, *field, keys.has_source(field.key))).collect()
        }
        Table::Metrics => {
            let old = ["turtle_case_name", "raw_result"].map(|name| per_metric(name, false));
            let current = metric_rows::COLUMNS.map(|name| per_metric(name, true));
            current.into_iter().chain(old).flatten().collect()
        }
        Table::Baseline => {
            BASELINE_COLUMNS.iter().filter_map(|name| per_metric(name, true)).collect()
        }
    }
}

impl Table {
    pub(crate) const ALL: [Self; 5] =
        [Self::Results, Self::Samples, Self::Sessions, Self::Metrics, Self::Baseline];

    fn known(self) -> &'static KnownColumns {
        static KNOWN: LazyLock<[KnownColumns; 5]> = LazyLock::new(|| {
            Table::ALL.map(|table| {
                let columns = known_columns(table);
                let names = columns.iter().map(|column| normalised(&column.name));
                KnownColumns { by_name: names.zip(0..).collect(), columns }
            })
        });
        &KNOWN[self as usize]
    }

    pub(crate) fn columns(self) -> &'static [Column] {
        &self.known().columns
    }

    pub(crate) fn find(self, name: &str) -> Option<&'static Column> {
        let KnownColumns { columns, by_name } = self.known();
        by_name.get(&normalised(name)).map(|index| &columns[*index])
    }

    /// The table that knows most of these names, and how many. `hint` settles a tie.
    pub(crate) fn recognise(names: &[impl AsRef<str>], hint: Option<Self>) -> (Self, usize) {
        let names: HashSet<String> = names.iter().map(|name| normalised(name.as_ref())).collect();
        let score =
            |table: Self| table.known().by_name.keys().filter(|name| names.contains(*name)).count();
        let ties = [Self::Metrics, Self::Baseline, Self::Sessions, Self::Samples, Self::Results];
        let scored = ties.into_iter().chain(hint).map(|table| (table, score(table)));
        scored.max_by_key(|(_, score)| *score).unwrap_or((Self::Results, 0))
    }

    pub(crate) fn of_file_name(path: &Path) -> Option<FileKind> {
        let name = path.file_name()?.to_str()?.to_lowercase();
        let (stem, extension) = name.trim_end_matches(".gz").rsplit_once('.')?;
        let table = match stem {
            "perf_test_results" | "test_results" => Self::Results,
            "gpu_monitoring" => Self::Samples,
            "session_properties" | "session_data" => Self::Sessions,
            "perf_script_test_results" | "perf_scripts_test_results" => Self::Metrics,
            _ => return None,
        };
        Some(FileKind { table, format: Format::of_extension(extension)? })
    }

    /// Whether a column stands under `test_description` in YAML.
    pub(crate) fn describes(self, name: &str) -> bool {
        match self.family() {
            Self::Metrics => {
                metric_rows::COLUMNS[..metric_rows::DESCRIPTION_COLUMNS].contains(&name)
            }
            _ => Layout::standard().test_description.has_source(name),
        }
    }

    /// The table whose files hold the same rows.
    pub(crate) fn family(self) -> Self {
        if self == Self::Baseline { Self::Metrics } else { self }
    }
}

impl FileKind {
    pub(crate) fn view(self) -> Option<View> {
        Some(match (self.table.family(), self.format) {
            (Table::Results, Format::Csv) => View::ResultsCsv,
            (Table::Results, Format::Yaml) => View::ResultsYaml,
            (Table::Metrics, Format::Csv) => View::MetricsCsv,
            (Table::Metrics, Format::Yaml) => View::MetricsYaml,
            (Table::Samples, Format::Csv) => View::SamplesCsv,
            _ => return None,
        })
    }

    /// The usual name of such a file.
    pub(crate) fn file_name(self) -> &'static str {
        match (self.view(), self.table, self.format) {
            (Some(view), ..) => view.file_name(),
            (None, Table::Samples, _) => "gpu_monitoring.yml",
            (None, _, Format::Csv) => "session_properties.csv",
            (None, _, Format::Yaml) => "session_data.yml",
        }
    }
}

/// The columns of a file, or of one YAML mapping, under RABBIT's spelling of their names.
#[derive(Debug)]
pub(crate) struct Header {
    pub(crate) table: Table,
    pub(crate) columns: Vec<Column>,
}

impl Header {
    /// A repeated name is numbered, and so becomes a column that RABBIT does not know.
    pub(crate) fn new(table: Table, names: &[impl AsRef<str>]) -> Self {
        let exact: HashSet<&str> = names.iter().map(AsRef::as_ref).collect();
        let mut seen: HashMap<&str, u64> = HashMap::new();
        let column = |name| {
            let known = table.find(name);
            let known = known.filter(|known| known.name == name || !exact.contains(&*known.name));
            let name = known.map_or(name, |known| &known.name);
            let count = seen.entry(name).and_modify(|count| *count += 1).or_insert(1);
            known.filter(|_| *count == 1).cloned().unwrap_or_else(|| Column {
                name: numbered(name, *count),
                field: None,
                is_standard: false,
                is_whole: false,
            })
        };
        Self { table, columns: names.iter().map(AsRef::as_ref).map(column).collect() }
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}
