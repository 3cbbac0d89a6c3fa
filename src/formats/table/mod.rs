//! The table of observations, which `export --to csv|parquet` writes and the history stores.

pub(crate) mod asv;
mod builder;
pub(crate) mod csv_in;
#[cfg(feature = "cli")]
pub(crate) mod csv_out;
pub(crate) mod github_benchmark;
mod parquet_column;
pub(crate) mod parquet_in;
pub(crate) mod parquet_out;
pub(crate) mod partition;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

pub(crate) use self::builder::Builder;
pub(crate) use self::partition::Partition;
use crate::model::Better;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Time,
    Integer,
    Number,
}

/// The columns of a [`Context`], then those of a [`Subject`], then the value.
const COLUMNS: [(&str, Kind); 23] = [
    ("run_id", Kind::Text),
    ("time", Kind::Time),
    ("commit", Kind::Text),
    ("commit_time", Kind::Time),
    ("branch", Kind::Text),
    ("machine", Kind::Text),
    ("hostname", Kind::Text),
    ("driver", Kind::Text),
    ("environment", Kind::Text),
    ("cuda", Kind::Text),
    ("sm_clock", Kind::Integer),
    ("memory_clock", Kind::Integer),
    ("cpu", Kind::Text),
    ("busy", Kind::Integer),
    ("name", Kind::Text),
    ("parameters", Kind::Text),
    ("rank", Kind::Integer),
    ("state", Kind::Text),
    ("metric", Kind::Text),
    ("unit", Kind::Text),
    ("better", Kind::Text),
    ("resolution", Kind::Number),
    ("value", Kind::Number),
];
const FIRST_OF_SUBJECT: usize = 14;
const VALUE: usize = 22;
/// The order of the columns in a file.
const FILE_ORDER: [usize; 23] =
    [0, 1, 2, 3, 4, 5, 6, 7, 14, 15, 16, 17, 18, 22, 19, 20, 8, 9, 10, 11, 21, 12, 13];
const REQUIRED: [&str; 5] = ["run_id", "time", "name", "metric", "value"];
/// The memory that a row takes.
const ROW_BYTES: u64 = size_of::<Row>() as u64;
/// About the memory that a context or a subject takes beside its text.
const ENTRY_BYTES: u64 = 400;
pub(crate) const VALID: &str = "valid";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Cell<'a> {
    Null,
    Text(&'a [u8]),
    /// Microseconds since 1970.
    Time(i64),
    Integer(i64),
    Number(f64),
}

/// When, on what and at which commit values were measured. Times are microseconds since 1970.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Context {
    pub(crate) run_id: String,
    pub(crate) time: i64,
    pub(crate) commit: Option<String>,
    pub(crate) commit_time: Option<i64>,
    pub(crate) branch: Option<String>,
    pub(crate) machine: Option<String>,
    pub(crate) hostname: Option<String>,
    pub(crate) driver: Option<String>,
    /// What else keeps values apart on one machine, such as asv's environment.
    pub(crate) environment: Option<String>,
    pub(crate) cuda: Option<String>,
    /// The SM and the memory clock in MHz.
    pub(crate) clocks: [Option<u32>; 2],
    /// The CPU model, which a history takes for the machine where none is named.
    pub(crate) cpu: Option<String>,
    pub(crate) is_busy: bool,
}

/// What a value is of. A test without a value has no metric.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    pub(crate) name: String,
    /// A JSON object. It is no part of what names a series, since older rows lack it.
    pub(crate) parameters: Option<String>,
    pub(crate) rank: Option<u32>,
    pub(crate) state: String,
    pub(crate) metric: Option<String>,
    pub(crate) unit: Option<String>,
    pub(crate) better: Option<Better>,
    /// The least change that means anything, in the value's unit, as the bits of an `f64`.
    pub(crate) resolution: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Row {
    pub(crate) context: u32,
    pub(crate) subject: u32,
    /// NaN if there is none.
    pub(crate) value: f64,
}

/// What many rows share is stored once.
#[derive(Debug, Default)]
pub(crate) struct Table {
    pub(crate) contexts: IndexSet<Context, RandomState>,
    pub(crate) subjects: IndexSet<Subject, RandomState>,
    pub(crate) rows: Vec<Row>,
}

impl Subject {
    /// A valid value's.
    pub(crate) fn new(name: String, metric: &str) -> Self {
        Self { name, state: VALID.to_owned(), metric: Some(metric.to_owned()), ..Self::default() }
            .masked()
    }

    /// Earlier releases and other programs stored secrets.
    fn masked(mut self) -> Self {
        crate::secrets::known().mask_test(&mut self.name, self.parameters.as_mut());
        self
    }
}

impl Table {
    pub(crate) fn add_context(&mut self, context: Context) -> u32 {
        self.contexts.insert_full(context).0 as u32
    }

    pub(crate) fn add(&mut self, context: u32, subject: Subject, value: f64) {
        let subject = self.subjects.insert_full(subject).0 as u32;
        self.rows.push(Row { context, subject, value });
    }

    pub(crate) fn context(&self, row: &Row) -> &Context {
        &self.contexts[row.context as usize]
    }

    pub(crate) fn subject(&self, row: &Row) -> &Subject {
        &self.subjects[row.subject as usize]
    }

    /// Adds these rows of another table.
    pub(crate) fn copy(&mut self, from: &Self, rows: &[Row]) {
        let (mut contexts, mut subjects) =
            (foldhash::HashMap::default(), foldhash::HashMap::default());
        self.rows.reserve(rows.len());
        for row in rows {
            let context = *contexts
                .entry(row.context)
                .or_insert_with(|| self.add_context(from.context(row).clone()));
            let subject = *subjects
                .entry(row.subject)
                .or_insert_with(|| self.subjects.insert_full(from.subject(row).clone()).0 as u32);
            self.rows.push(Row { context, subject, value: row.value });
        }
    }

    pub(crate) fn joined(tables: impl IntoIterator<Item = Self>) -> Self {
        let join = |mut all: Self, other: Self| {
            all.copy(&other, &other.rows);
            all
        };
        tables.into_iter().reduce(join).unwrap_or_default()
    }

    pub(crate) fn edit_contexts(&mut self, mut edit: impl FnMut(&mut Context)) {
        let old = std::mem::take(&mut self.contexts);
        let edited = |mut context| {
            edit(&mut context);
            self.contexts.insert_full(context).0 as u32
        };
        let numbers = Vec::from_iter(old.into_iter().map(edited));
        self.rows.iter_mut().for_each(|row| row.context = numbers[row.context as usize]);
    }

    /// Sorts by test and then by time. That compresses best, and equal rows give equal files.
    pub(crate) fn sort(&mut self) {
        let subjects = places(
            self.subjects
                .iter()
                .map(|it| (&it.name, it.rank, &it.metric, &it.state, &it.unit, &it.parameters)),
        );
        let contexts = places(self.contexts.iter().map(|it| (&it.machine, it.time, it)));
        self.rows
            .sort_by_key(|row| (subjects[row.subject as usize], contexts[row.context as usize]));
    }

    /// Sorts by run, and keeps the order within each.
    pub(crate) fn sort_by_time(&mut self) {
        let contexts = places(self.contexts.iter().map(|context| (context.time, context)));
        self.rows.sort_by_key(|row| contexts[row.context as usize]);
    }

    /// The cell of one of [`COLUMNS`].
    fn cell(&self, row: &Row, column: usize) -> Cell<'_> {
        fn text(text: &Option<String>) -> Cell<'_> {
            text.as_ref().map_or(Cell::Null, |text| Cell::Text(text.as_bytes()))
        }
        let integer =
            |number: Option<u32>| number.map_or(Cell::Null, |number| Cell::Integer(number.into()));
        let (context, subject) = (self.context(row), self.subject(row));
        match column {
            0 => Cell::Text(context.run_id.as_bytes()),
            1 => Cell::Time(context.time),
            2 => text(&context.commit),
            3 => context.commit_time.map_or(Cell::Null, Cell::Time),
            4 => text(&context.branch),
            5 => text(&context.machine),
            6 => text(&context.hostname),
            7 => text(&context.driver),
            8 => text(&context.environment),
            9 => text(&context.cuda),
            10 | 11 => integer(context.clocks[column - 10]),
            12 => text(&context.cpu),
            13 => integer(context.is_busy.then_some(1)),
            14 => Cell::Text(subject.name.as_bytes()),
            15 => text(&subject.parameters),
            16 => integer(subject.rank),
            17 => Cell::Text(subject.state.as_bytes()),
            18 => text(&subject.metric),
            19 => text(&subject.unit),
            20 => {
                subject.better.map_or(Cell::Null, |better| Cell::Text(better.as_str().as_bytes()))
            }
            21 => subject.resolution.map_or(Cell::Null, |bits| Cell::Number(f64::from_bits(bits))),
            _ if row.value.is_nan() => Cell::Null,
            _ => Cell::Number(row.value),
        }
    }
}

/// The place of each item in the sorted order.
pub(crate) fn places<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<u32> {
    let mut order = Vec::from_iter(keys.zip(0_u32..));
    order.sort_unstable();
    let mut places = vec![0; order.len()];
    order.iter().zip(0..).for_each(|((_, index), place)| places[*index as usize] = place);
    places
}

/// Where each of [`COLUMNS`] is among a file's own, or what is wrong with them.
fn positions(
    names: &[String],
    partition: &Partition,
) -> Result<[Option<usize>; COLUMNS.len()], String> {
    let all = |wanted: &str| {
        Vec::from_iter((0..names.len()).filter(|at| names[*at].trim().eq_ignore_ascii_case(wanted)))
    };
    let is_missing = |name: &&str| all(name).is_empty() && !partition.has(name);
    let missing = Vec::from_iter(REQUIRED.into_iter().filter(is_missing));
    if !missing.is_empty() {
        return Err(format!(
            "it has no column {}; a table needs {}",
            missing.join(", "),
            REQUIRED.join(", ")
        ));
    } else if let Some((name, _)) = COLUMNS.iter().find(|(name, _)| all(name).len() > 1) {
        return Err(format!("it has the column {name} twice; keep one"));
    }
    Ok(COLUMNS.map(|(name, _)| all(name).first().copied()))
}
