//! The global definitions. References are resolved after all are read, and a repeated id keeps its first.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::anchor::Anchor;
use super::counters::{self, Counters};
use super::cursor::{Cursor, UNDEFINED};
use super::ranks::{Communicators, Group, LocationGroup};
use super::records::Records;
use crate::support::{Error, IoContext, Result};

const CLOCK_PROPERTIES: u8 = 5;
const STRING: u8 = 10;
const LOCATION_GROUP: u8 = 13;
const LOCATION: u8 = 14;
const REGION: u8 = 15;
const GROUP: u8 = 18;
const COMM: u8 = 22;
const CALLING_CONTEXT: u8 = 34;
const INTER_COMM: u8 = 43;

/// What the ids in events refer to. In names, bytes that are not UTF-8 become U+FFFD.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Definitions {
    /// The resolution of event times. It is never 0.
    pub ticks_per_second: u64,
    /// Every string, by its id.
    pub strings: BTreeMap<u32, Arc<str>>,
    /// Every stream of events, by its id.
    pub locations: BTreeMap<u64, Location>,
    /// Every function or other piece of code, by its id. Several may have one name.
    pub regions: BTreeMap<u32, Region>,
    pub(super) context_regions: HashMap<u32, u32>,
    pub(crate) communicators: Communicators,
    pub(crate) counters: Counters,
}

/// One stream of events.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// Its id, which is no rank.
    pub id: u64,
    /// Its name.
    pub name: Arc<str>,
    /// What it is.
    pub kind: LocationKind,
    /// The id of its location group, which is its process.
    pub group: u32,
    /// The MPI world rank of its process. Without MPI, processes are numbered in the order of their ids.
    pub rank: Option<u32>,
    /// How many events its writer claims.
    pub event_count: u64,
}

/// What a location is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LocationKind {
    /// A CPU thread.
    Thread,
    /// A stream of an accelerator.
    Accelerator,
    /// A source of metrics.
    Metric,
    /// Anything else.
    Unknown,
}

/// A function or another piece of code.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// Its name.
    pub name: Arc<str>,
    /// Its source file, or empty text.
    pub file: Arc<str>,
    /// Its first line there, or 0.
    pub line: u32,
}

/// Definitions whose references are still ids.
#[derive(Default)]
struct Unresolved {
    known: Definitions,
    /// The name of each location.
    location_names: HashMap<u64, u32>,
    /// Name, file and line.
    regions: BTreeMap<u32, (u32, u32, u32)>,
    location_groups: BTreeMap<u32, LocationGroup>,
}

impl Unresolved {
    fn take(&mut self, code: u8, mut fields: Cursor, major_version: u8) -> Option<()> {
        let Definitions { ticks_per_second, strings, context_regions, communicators, .. } =
            &mut self.known;
        match code {
            CLOCK_PROPERTIES => *ticks_per_second = fields.large()?,
            STRING => {
                let (id, text) = (fields.small()?, fields.text()?);
                strings.entry(id).or_insert(String::from_utf8_lossy(text).into());
            }
            LOCATION_GROUP => {
                let (id, _name, kind, _node) =
                    (fields.small()?, fields.small()?, fields.byte()?, fields.small()?);
                let creator = fields.small().unwrap_or(UNDEFINED);
                self.location_groups.entry(id).or_insert(LocationGroup { kind, creator });
            }
            LOCATION => {
                let (id, name) = (fields.large()?, fields.small()?);
                let kind = match fields.byte()? {
                    1 => LocationKind::Thread,
                    2 => LocationKind::Accelerator,
                    3 => LocationKind::Metric,
                    _ => LocationKind::Unknown,
                };
                let (event_count, group) = (fields.large()?, fields.small()?);
                let location =
                    Location { id, name: "".into(), kind, group, rank: None, event_count };
                self.known.locations.entry(id).or_insert(location);
                self.location_names.entry(id).or_insert(name);
            }
            REGION => {
                let (id, name, _description, _kind) =
                    (fields.small()?, fields.small()?, fields.small()?, fields.byte()?);
                self.regions.entry(id).or_insert((name, fields.small()?, fields.small()?));
            }
            GROUP => {
                _ = communicators.groups.entry(fields.small()?).or_insert(Group::read(fields)?)
            }
            COMM | INTER_COMM => {
                let (id, _name, group) = (fields.small()?, fields.small()?, fields.small()?);
                let other = if code == INTER_COMM { Some(fields.small()?) } else { None };
                communicators.comms.entry(id).or_insert((group, other));
            }
            // Calls do not depend on these, so a damaged one costs only its counter.
            counters::MEMBER..=counters::INSTANCE => _ = self.known.counters.define(code, fields),
            CALLING_CONTEXT if major_version > 1 => {
                _ = context_regions.entry(fields.small()?).or_insert(fields.small()?)
            }
            _ => {}
        }
        Some(())
    }

    fn resolve(self) -> Definitions {
        let Self { mut known, location_names, regions, location_groups } = self;
        let text = |id: u32| known.strings.get(&id).cloned();
        let region = |(id, (name, file, line))| {
            let name = text(name).unwrap_or_else(|| format!("region {id}").into());
            (id, Region { name, file: text(file).unwrap_or_default(), line })
        };
        known.regions = regions.into_iter().map(region).collect();
        for (id, location) in &mut known.locations {
            location.name = text(location_names[id]).unwrap_or_default();
        }
        known.counters.resolve(text);
        known.communicators.assign_ranks(&mut known.locations, &location_groups);
        known
    }
}

impl Definitions {
    pub(super) fn read(anchor: &Anchor) -> Result<(Self, Vec<String>)> {
        let (path, mut found) = (anchor.stem.with_added_extension("def"), Unresolved::default());
        let mut records =
            Records::open(path.clone(), anchor.definition_chunk).cannot("read", &path)?;
        let read =
            records.each_definition(|code, fields| found.take(code, fields, anchor.version[0]));
        let has_clock = found.known.ticks_per_second > 0;
        let warnings = match read {
            Err(error) if !has_clock || found.known.locations.is_empty() => return Err(error),
            Err(error) => vec![format!("{error}; locations, names and ranks may be missing")],
            Ok(()) if has_clock => Vec::new(),
            Ok(()) => {
                let reason = "it gives no ticks per second, so no time can be told";
                return Err(Error::unusable(&path, reason));
            }
        };
        Ok((found.resolve(), warnings))
    }

    /// The MPI world rank of a message's peer, as seen from a location with `own_rank`.
    pub fn world_rank(&self, message: &super::Message, own_rank: u32) -> Option<u32> {
        self.communicators.world_rank(message.comm, message.peer, own_rank)
    }
}
