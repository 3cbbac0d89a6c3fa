//! Reads the SQLite file that `nsys export` writes. Its tables are there only if they have rows.

use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};

use super::note::Note;
use super::timeline::{Event, NO_ID, Timeline, marked_range};
use crate::model::{PartKind, Profile};
use crate::support::{Error, Result};

const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
/// By CUPTI's number for the kind of copy.
const COPIES: [&str; 14] = [
    "",
    "HtoD",
    "DtoH",
    "HtoA",
    "AtoH",
    "AtoA",
    "AtoD",
    "DtoA",
    "DtoD",
    "HtoH",
    "PtoP",
    "HtoD (unified)",
    "DtoH (unified)",
    "DtoD (unified)",
];

/// Where a table's rows have their names.
#[derive(Clone, Copy)]
enum Name {
    /// The first of these columns that has a text, or the number of one.
    Columns(&'static [&'static str]),
    OfCopy,
    Fixed(&'static str),
}

const TABLES: [(&str, PartKind, Name); 7] = [
    (
        "CUPTI_ACTIVITY_KIND_KERNEL",
        PartKind::Kernel,
        Name::Columns(&["demangledName", "shortName"]),
    ),
    (GRAPHS, PartKind::Kernel, Name::Fixed("CUDA graph")),
    ("CUPTI_ACTIVITY_KIND_MEMCPY", PartKind::Copy, Name::OfCopy),
    ("CUPTI_ACTIVITY_KIND_MEMSET", PartKind::Copy, Name::Fixed("Memset")),
    ("NVTX_EVENTS", PartKind::Region, Name::Columns(&["text", "textId"])),
    ("CUPTI_ACTIVITY_KIND_RUNTIME", PartKind::Function, Name::Columns(&["nameId"])),
    ("OSRT_API", PartKind::Function, Name::Columns(&["nameId"])),
];

pub(super) fn read(path: &Path) -> Result<Profile> {
    let unreadable = |error: rusqlite::Error| {
        Error::unusable(
            path,
            format!(
                "SQLite cannot read it ({error}); unzip it if it is gzipped, or run `nsys export` again"
            ),
        )
    };
    // A relative path that begins with `file:` would be taken for a URI.
    let database =
        Connection::open_with_flags(Path::new(".").join(path), OpenFlags::SQLITE_OPEN_READ_ONLY)
            .map_err(unreadable)?;
    if columns_of(&database, "StringIds").map_err(unreadable)?.is_empty() {
        return Err(Error::unusable(
            path,
            "it is a database, but not one that `nsys export` wrote",
        ));
    }
    let mut timeline = Timeline::default();
    for (table, kind, name) in TABLES {
        let columns = columns_of(&database, table).map_err(unreadable)?;
        if columns.is_empty() {
            continue;
        }
        let mut statement = database.prepare(&query(table, &columns, name)).map_err(unreadable)?;
        let mut rows = statement.query([]).map_err(unreadable)?;
        while let Some(row) = rows.next().map_err(unreadable)? {
            if let Some(event) = event(row, kind, name, &mut timeline) {
                timeline.add(event)?;
            }
            if table == GRAPHS {
                timeline.tally.note(Note::WholeGraphs);
            }
        }
    }
    timeline.finish()
}

/// None for a table that is absent. A view counts as absent, since it could run without end.
fn columns_of(database: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT own.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS own \
               WHERE tables.type = 'table' AND tables.name = ?1";
    database.prepare(sql)?.query_map([table], |row| row.get(0))?.collect()
}

/// Selects the start, the end, the name, the thread or process, the GPU and the launch.
fn query(table: &str, columns: &[String], name: Name) -> String {
    let column = |wanted: &str| {
        if columns.iter().any(|own| own == wanted) {
            format!("own.\"{wanted}\"")
        } else {
            "NULL".to_owned()
        }
    };
    let text = |wanted: &&str| {
        let value = column(wanted);
        format!(
            "iif(typeof({value}) = 'integer', (SELECT value FROM StringIds WHERE id = {value}), {value})"
        )
    };
    let name = match name {
        Name::Columns(names) => {
            format!("coalesce({}, '')", names.iter().map(text).collect::<Vec<_>>().join(", "))
        }
        Name::OfCopy => column("copyKind"),
        Name::Fixed(_) => "NULL".to_owned(),
    };
    let [start, end, thread, process, gpu, launch] =
        ["start", "end", "globalTid", "globalPid", "deviceId", "correlationId"].map(column);
    format!(
        "SELECT {start}, {end}, {name}, coalesce({thread}, {process}), {gpu}, {launch} FROM {table} AS own"
    )
}

/// `None` for a mark, and for a range that never ended.
fn event(row: &Row, mut kind: PartKind, name: Name, timeline: &mut Timeline) -> Option<Event> {
    let integer = |index: usize| row.get_ref(index).ok()?.as_i64().ok();
    let start = integer(0)?;
    let end = integer(1)?;
    let of_copy;
    let mut name = match (name, row.get_ref(2).ok()?) {
        (Name::Fixed(name), _) => name.as_bytes(),
        (Name::OfCopy, _) => {
            let direction = integer(2).and_then(|number| COPIES.get(number as usize));
            of_copy = format!("Memcpy {}", direction.unwrap_or(&""));
            of_copy.trim_end().as_bytes()
        }
        (Name::Columns(_), ValueRef::Text(text)) => text,
        (Name::Columns(_), _) => b"",
    };
    match kind {
        PartKind::Region => (kind, name) = marked_range(name),
        PartKind::Function => name = without_version(name),
        _ => {}
    }
    let thread = integer(3).unwrap_or(0) as u64;
    // A thread's id is its process's with 24 more bits, and each process numbers its own launches.
    let launch = integer(5).map_or(NO_ID, |launch| (thread >> 24 << 32) ^ launch as u64);
    Some(Event {
        kind,
        label: timeline.tally.label(kind, name),
        lane: if kind.is_on_gpu() { integer(4).unwrap_or(0) as u64 } else { thread },
        start,
        end,
        launch,
        operator: NO_ID,
    })
}

/// Turns `cudaLaunchKernel_v7000` into `cudaLaunchKernel`.
fn without_version(name: &[u8]) -> &[u8] {
    let end = name.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1);
    name[..end].strip_suffix(b"_v").unwrap_or(name)
}
