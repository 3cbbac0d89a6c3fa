//! What the analysis of every rank needs to know of the whole trace.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use indexmap::IndexSet;
use regex::Regex;

use super::Otf2;
use crate::formats::otf2::{Archive, Location};
use crate::support::{Error, Result, parallel};

/// Region ids below this are looked up in a list, which is quicker.
const DENSE_IDS: u32 = 1 << 18;
/// How the names of the calls begin that wait for other ranks.
const EXCHANGES: [&str; 14] = [
    "send", "ssend", "recv", "wait", "probe", "barrier", "bcast", "gather", "scatter", "reduce",
    "all", "scan", "exscan", "neighbor",
];
/// In bytes of events.
const SMALLEST_LARGE: u64 = 1 << 20;

pub(super) struct Process<'a> {
    pub(super) rank: u32,
    /// Whether the trace gives it no rank, so that its number is made up.
    pub(super) is_extra: bool,
    pub(super) locations: Vec<&'a Location>,
}

/// All regions of one name.
pub(super) struct Function<'a> {
    pub(super) name: &'a str,
    pub(super) is_mpi: bool,
    /// Whether it passes the filter.
    pub(super) is_listed: bool,
    /// Whether it is an MPI call by any spelling, such as Fortran's `mpi_send_`.
    pub(super) is_of_any_binding: bool,
    /// Whether time in it can be a wait for another rank's work.
    pub(super) may_wait: bool,
    /// Whether it ends an exchange, so that a trace should name a partner within it.
    pub(super) has_partner: bool,
    /// Whether it is `MPI_Ssend`, which cannot end before its receive is posted.
    pub(super) is_synchronous: bool,
    /// Whether it is `MPI_Init` or `MPI_Finalize`.
    pub(super) edge: Option<Edge>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    Init,
    Finalize,
}

impl<'a> Function<'a> {
    fn new(name: &'a str, is_listed: bool) -> Self {
        let is_of_any_binding = name.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("mpi_"));
        let own = if is_of_any_binding { name[4..].to_ascii_lowercase() } else { String::new() };
        let edge = match own.trim_end_matches('_') {
            "init" | "init_thread" => Some(Edge::Init),
            "finalize" => Some(Edge::Finalize),
            _ => None,
        };
        let has_partner = EXCHANGES.iter().any(|start| own.starts_with(start))
            && !own.contains("_init")
            && !own.contains("local")
            && !own.starts_with("alloc");
        let is_synchronous = own.trim_end_matches('_') == "ssend";
        let may_wait = is_of_any_binding && edge.is_none() && !own.starts_with("test");
        Self {
            name,
            is_mpi: name.starts_with("MPI_"),
            is_listed,
            is_of_any_binding,
            may_wait,
            has_partner,
            is_synchronous,
            edge,
        }
    }
}

pub(super) struct Trace<'a> {
    pub(super) options: &'a Otf2,
    pub(super) archive: &'a Archive,
    /// By rank.
    pub(super) processes: Vec<Process<'a>>,
    pub(super) rank_count: u32,
    /// The one that has most of the events, and would leave the other cores idle.
    pub(super) largest_location: Option<u64>,
    /// The first stands for regions that are not defined.
    pub(super) functions: Vec<Function<'a>>,
    dense: Vec<u32>,
    sparse: HashMap<u32, u32>,
    /// The time of the earliest event.
    zero: u64,
    ticks_per_second: f64,
    /// In ticks after `zero`.
    pub(super) window: Range<i64>,
}

impl<'a> Trace<'a> {
    pub(super) fn new(options: &'a Otf2, archive: &'a Archive) -> Result<Self> {
        let definitions = archive.definitions();
        let filter = options.function.as_deref().map(Regex::new).transpose();
        let filter = filter.map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default();
            Error::Usage(format!("the function filter is no regular expression: {cause}"))
        })?;
        if options.window.is_empty() {
            return Err(Error::Usage("the time window must end after it begins".to_owned()));
        }
        let (mut names, mut dense, mut sparse) =
            (IndexSet::from(["undefined region"]), Vec::new(), HashMap::default());
        for (&id, region) in &definitions.regions {
            let function = names.insert_full(&region.name).0 as u32;
            if id < DENSE_IDS {
                dense.resize(id as usize, 0);
                dense.push(function);
            } else {
                sparse.insert(id, function);
            }
        }
        let function =
            |name| Function::new(name, filter.as_ref().is_none_or(|it| it.is_match(name)));
        let processes = processes(archive);
        let ranked = processes.iter().filter(|process| !process.is_extra);
        let rank_count = ranked.map(|process| process.rank + 1).max().unwrap_or(0);
        if !options.ranks.is_empty() && !processes.iter().any(|it| options.is_chosen(it.rank)) {
            return Err(Error::Usage(format!(
                "the trace has none of these ranks; it has {rank_count}, numbered from 0"
            )));
        }
        let chosen =
            processes.iter().filter(|it| options.is_chosen(it.rank)).flat_map(|it| &it.locations);
        let size =
            |it: &&Location| archive.event_file(it.id).metadata().map_or(0, |found| found.len());
        let sizes = Vec::from_iter(chosen.map(|it| (size(it), it.id)));
        let all: u64 = sizes.iter().map(|(size, _)| size).sum();
        let largest_location =
            sizes.iter().find(|(size, _)| *size > SMALLEST_LARGE.max(all / 2)).map(|it| it.1);
        let ticks_per_second = definitions.ticks_per_second as f64;
        let [start, end] = [options.window.start, options.window.end]
            .map(|seconds| (seconds * ticks_per_second).round() as i64);
        let functions = names.into_iter().map(function).collect();
        Ok(Self {
            options,
            archive,
            processes,
            rank_count,
            largest_location,
            functions,
            dense,
            sparse,
            zero: zero(archive)?,
            ticks_per_second,
            window: start..end,
        })
    }

    pub(super) fn is_chosen(&self, rank: u32) -> bool {
        self.options.is_chosen(rank)
    }

    /// The processes that pass the filter.
    pub(super) fn chosen(&self) -> impl Iterator<Item = &Process<'a>> + Send {
        self.processes.iter().filter(|process| self.is_chosen(process.rank))
    }

    /// That of the first output.
    pub(super) fn scratch_folder(&self) -> PathBuf {
        self.options.paths().first().map_or_else(std::env::temp_dir, |path| scratch_folder(path))
    }

    /// A warning if only some locations with events lack their own definitions, which are optional.
    pub(super) fn lacking_definitions(&self) -> Option<String> {
        let locations = self.archive.definitions().locations.values();
        let with_events = locations.filter(|location| location.event_count > 0);
        let files = with_events.map(|it| self.archive.event_file(it.id).with_extension("def"));
        let (present, absent): (Vec<_>, Vec<_>) = files.partition(|file| file.exists());
        let first = absent.first().filter(|_| !present.is_empty())?;
        Some(format!(
            "{} is missing, though other locations have theirs; the names and times of {} may be wrong",
            first.display(),
            crate::support::counted(absent.len() as u64, "location")
        ))
    }

    #[inline(always)]
    pub(super) fn function_of(&self, region: u32) -> u32 {
        self.dense.get(region as usize).or_else(|| self.sparse.get(&region)).copied().unwrap_or(0)
    }

    /// Ticks after the earliest event, within a range in which their differences cannot overflow.
    #[inline(always)]
    pub(super) fn relative(&self, time: u64) -> i64 {
        (time.wrapping_sub(self.zero) as i64).clamp(i64::MIN / 2, i64::MAX / 2)
    }

    #[inline(always)]
    pub(super) fn seconds(&self, ticks: i64) -> f64 {
        ticks as f64 / self.ticks_per_second
    }

    /// The part of a span that lies in the window, if the two touch.
    #[inline(always)]
    pub(super) fn clip(&self, start: i64, end: i64) -> Option<Range<i64>> {
        let clipped = start.max(self.window.start)..end.max(start).min(self.window.end);
        (clipped.start <= clipped.end).then_some(clipped)
    }

    pub(super) fn ticks_within(&self, start: i64, end: i64) -> i64 {
        self.clip(start, end).map_or(0, |span| span.end - span.start)
    }
}

/// The folder for scratch files. It is the output's folder, since /tmp is often in memory.
pub(super) fn scratch_folder(output: &Path) -> PathBuf {
    let is_stream = output.starts_with("/dev") || output.starts_with("/proc");
    if is_stream { std::env::temp_dir() } else { output.with_file_name(".") }
}

/// Location groups without a rank are numbered after those that have one.
fn processes(archive: &Archive) -> Vec<Process<'_>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for location in archive.definitions().locations.values() {
        let key = (location.rank.is_none(), location.rank.unwrap_or(location.group));
        grouped.entry(key).or_default().push(location);
    }
    let mut next = 0;
    let process = |((is_extra, key), locations): ((bool, u32), _)| {
        let rank = if is_extra { next } else { key };
        next = rank + 1;
        Process { rank, is_extra, locations }
    };
    grouped.into_iter().map(process).collect()
}

/// The time of the earliest event. It fails only if no location can be read at all.
fn zero(archive: &Archive) -> Result<u64> {
    let first = |id: &u64| archive.events(*id)?.next().transpose();
    let firsts = parallel::map(archive.definitions().locations.keys(), first);
    match firsts.iter().flatten().flatten().map(|event| event.time).min() {
        Some(time) => Ok(time),
        None => firsts.into_iter().try_for_each(|first| first.map(drop)).map(|()| 0),
    }
}
