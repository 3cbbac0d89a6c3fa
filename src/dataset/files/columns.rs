//! The columns of the table in a file.

use crate::dataset::{Measure, Row, SetBy, Table, Threshold};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Time,
    Integer,
    Number,
    Flag,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cell<'a> {
    Null,
    Text(&'a [u8]),
    /// Microseconds since 1970.
    Time(i64),
    Integer(i64),
    Number(f64),
    Flag(bool),
}

macro_rules! columns {
    ($($variant:ident = $name:literal: $kind:ident,)+) => {
        /// Its number is its index in [`COLUMNS`].
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub(super) enum Column { $($variant,)+ }

        const ALL: &[Column] = &[$(Column::$variant,)+];

        /// The columns of a context, then those of a subject, then the value.
        pub(super) const COLUMNS: [(&str, Kind); ALL.len()] = [$(($name, Kind::$kind),)+];
    };
}

columns! {
    RunId = "run_id": Text,
    Time = "time": Time,
    Commit = "commit": Text,
    CommitTime = "commit_time": Time,
    Branch = "branch": Text,
    Machine = "machine": Text,
    Hostname = "hostname": Text,
    Driver = "driver": Text,
    Environment = "environment": Text,
    Cuda = "cuda": Text,
    SmClock = "sm_clock": Integer,
    MemoryClock = "memory_clock": Integer,
    Cpu = "cpu": Text,
    Busy = "busy": Integer,
    Batch = "batch": Text,
    Shard = "shard": Text,
    CommitDepth = "commit_depth": Integer,
    Dirty = "dirty": Flag,
    Software = "software": Text,
    HostSettings = "host_settings": Text,
    Incomplete = "incomplete": Text,
    Name = "name": Text,
    Parameters = "parameters": Text,
    Variant = "variant": Text,
    Command = "command": Text,
    Rank = "rank": Integer,
    State = "state": Text,
    Metric = "metric": Text,
    Unit = "unit": Text,
    Better = "better": Text,
    Resolution = "resolution": Number,
    PartOf = "part_of": Text,
    Version = "benchmark_version": Text,
    Threshold = "threshold": Number,
    ThresholdSetBy = "threshold_set_by": Text,
    AbsoluteThreshold = "absolute_threshold": Number,
    AbsoluteThresholdSetBy = "absolute_threshold_set_by": Text,
    AllowedMax = "allowed_max": Number,
    AllowedMin = "allowed_min": Number,
    DefaultTail = "default_tail": Flag,
    Value = "value": Number,
}

pub(super) const FIRST_OF_SUBJECT: usize = Column::Name as usize;
pub(super) const VALUE: usize = Column::Value as usize;
pub(super) const REQUIRED: [&str; 5] = ["run_id", "time", "name", "metric", "value"];

/// The order of the columns in a file. Later ones go at the end, so that none moves.
pub(super) const FILE_ORDER: [Column; COLUMNS.len()] = {
    use Column::*;
    [
        RunId,
        Time,
        Commit,
        CommitTime,
        Branch,
        Machine,
        Hostname,
        Driver,
        Name,
        Parameters,
        Rank,
        State,
        Metric,
        Value,
        Unit,
        Better,
        Environment,
        Cuda,
        SmClock,
        MemoryClock,
        Resolution,
        Cpu,
        Busy,
        Batch,
        Shard,
        CommitDepth,
        Dirty,
        Software,
        PartOf,
        HostSettings,
        Variant,
        Version,
        Threshold,
        ThresholdSetBy,
        AbsoluteThreshold,
        AbsoluteThresholdSetBy,
        Incomplete,
        AllowedMax,
        AllowedMin,
        DefaultTail,
        Command,
    ]
};

impl Column {
    pub(super) fn name(self) -> &'static str {
        COLUMNS[self as usize].0
    }

    pub(super) fn kind(self) -> Kind {
        COLUMNS[self as usize].1
    }

    pub(super) fn is_of_context(self) -> bool {
        (self as usize) < FIRST_OF_SUBJECT
    }

    pub(super) fn cell<'a>(self, table: &'a Table, row: &Row) -> Cell<'a> {
        let context = || table.context(row);
        let subject = || table.subject(row);
        let lacking = || table.subjects.ending(row.subject).lacking.as_deref();
        let measure = || table.subjects.measure(row.subject).or_else(lacking);
        let of_measure = |field: fn(&Measure) -> &Option<String>| {
            text(measure().and_then(|own| field(own).as_deref()))
        };
        match self {
            Self::RunId => text(Some(&context().run_id)),
            Self::Time => Cell::Time(context().time),
            Self::Commit => text(context().commit.as_deref()),
            Self::CommitTime => context().commit_time.map_or(Cell::Null, Cell::Time),
            Self::Branch => text(context().branch.as_deref()),
            Self::Machine => text(context().machine.as_deref()),
            Self::Hostname => text(context().hostname.as_deref()),
            Self::Driver => text(context().driver.as_deref()),
            Self::Environment => text(context().environment.as_deref()),
            Self::Cuda => text(context().cuda.as_deref()),
            Self::SmClock => integer(context().clocks[0]),
            Self::MemoryClock => integer(context().clocks[1]),
            Self::Cpu => text(context().cpu.as_deref()),
            Self::Busy => integer(context().is_busy.then_some(1)),
            Self::Batch => text(context().batch.as_deref()),
            Self::Shard => text(context().shard.as_deref()),
            Self::CommitDepth => integer(context().commit_depth),
            Self::Dirty => context().dirty.map_or(Cell::Null, Cell::Flag),
            Self::Software => text(context().software.as_deref()),
            Self::HostSettings => text(context().host_settings.as_deref()),
            Self::Incomplete => text(context().incomplete.map(|why| why.as_str())),
            Self::Name => text(Some(subject().name)),
            Self::Parameters => text(subject().parameters),
            Self::Variant => text(subject().variant),
            Self::Command => text(subject().command),
            Self::Rank => integer(table.subjects.parts(row.subject).rank),
            Self::State => text(Some(&subject().ending.state)),
            Self::Metric => text(subject().metric()),
            Self::Unit => of_measure(|measure| &measure.unit),
            Self::Better => {
                text(measure().and_then(|measure| measure.better).map(|better| better.as_str()))
            }
            Self::Resolution => {
                number(measure().and_then(|measure| measure.resolution).map(|least| least.0))
            }
            Self::PartOf => of_measure(|measure| &measure.part_of),
            Self::Version => of_measure(|measure| &measure.version),
            Self::Threshold => size(measure().and_then(|measure| measure.threshold)),
            Self::ThresholdSetBy => set_by(measure().and_then(|measure| measure.threshold)),
            Self::AbsoluteThreshold => {
                size(measure().and_then(|measure| measure.absolute_threshold))
            }
            Self::AbsoluteThresholdSetBy => {
                set_by(measure().and_then(|measure| measure.absolute_threshold))
            }
            Self::AllowedMax => {
                number(measure().and_then(|measure| measure.max).map(|bound| bound.0))
            }
            Self::AllowedMin => {
                number(measure().and_then(|measure| measure.min).map(|bound| bound.0))
            }
            Self::DefaultTail => match measure() {
                Some(measure) if measure.is_default_tail => Cell::Flag(true),
                _ => Cell::Null,
            },
            Self::Value => number(Some(row.value)),
        }
    }
}

fn text(text: Option<&str>) -> Cell<'_> {
    text.map_or(Cell::Null, |text| Cell::Text(text.as_bytes()))
}

fn integer(number: Option<u32>) -> Cell<'static> {
    number.map_or(Cell::Null, |number| Cell::Integer(number.into()))
}

fn number(number: Option<f64>) -> Cell<'static> {
    number.filter(|number| !number.is_nan()).map_or(Cell::Null, Cell::Number)
}

fn size(threshold: Option<Threshold>) -> Cell<'static> {
    number(threshold.map(|threshold| threshold.size.0))
}

fn set_by(threshold: Option<Threshold>) -> Cell<'static> {
    text(threshold.map(|threshold| if threshold.set_by == SetBy::User { "user" } else { "preset" }))
}

/// Where each of [`COLUMNS`] is among a file's own, or what is wrong with them. `is_given` says
/// whether the file's folder gives a column.
pub(super) fn positions(
    names: &[String],
    is_given: impl Fn(&str) -> bool,
) -> Result<[Option<usize>; COLUMNS.len()], String> {
    let all = |wanted: &str| -> Vec<usize> {
        (0..names.len()).filter(|at| names[*at].trim().eq_ignore_ascii_case(wanted)).collect()
    };
    let missing: Vec<&str> =
        REQUIRED.into_iter().filter(|name| all(name).is_empty() && !is_given(name)).collect();
    if !missing.is_empty() {
        return Err(format!(
            "it has no column {}; a table needs {}, with a row for each value",
            missing.join(", "),
            REQUIRED.join(", ")
        ));
    }
    if let Some((name, _)) = COLUMNS.iter().find(|(name, _)| all(name).len() > 1) {
        return Err(format!("it has the column {name} twice; keep one"));
    }
    Ok(COLUMNS.map(|(name, _)| all(name).first().copied()))
}
