//! `perfscribe::otf2`.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use perfscribe::Result;
use perfscribe::otf2::{
    Archive, Definitions, Event, EventKind, Events, Location, LocationKind, Message, Record, Region,
};

use crate::Auto;

fields! {
    Definitions => ticks_per_second: u64, strings: BTreeMap<u32, Arc<str>>,
        locations: BTreeMap<u64, Location>, regions: BTreeMap<u32, Region>
}
implements! { Definitions: Auto + Debug + Default }
const _: fn(&Definitions, &Message, u32) -> Option<u32> = Definitions::world_rank;

fields! {
    Location => id: u64, name: Arc<str>, kind: LocationKind, group: u32, rank: Option<u32>,
        event_count: u64
}
implements! { Location: Auto + Debug + Clone + PartialEq + Eq }

const _: [LocationKind; 4] =
    [LocationKind::Thread, LocationKind::Accelerator, LocationKind::Metric, LocationKind::Unknown];
implements! { LocationKind: Auto + Debug + Clone + Copy + PartialEq + Eq }

fields! { Region => name: Arc<str>, file: Arc<str>, line: u32 }
implements! { Region: Auto + Debug + Clone + PartialEq + Eq }

fields! { Event => time: u64, kind: EventKind }
implements! { Event: Auto + Debug + Clone + Copy + PartialEq + Eq }

const _: fn(u32) -> EventKind = |region| EventKind::Enter { region };
const _: fn(u32) -> EventKind = |region| EventKind::Leave { region };
const _: fn(Message) -> EventKind = EventKind::MpiSend;
const _: fn(Message) -> EventKind = EventKind::MpiReceive;
const _: [EventKind; 1] = [EventKind::Other];
implements! { EventKind: Auto + Debug + Clone + Copy + PartialEq + Eq }

implements! { Events<'_>: Auto + Debug + Iterator<Item = Result<Event>> }
const _: fn(&Events<'_>) -> Option<Record> = |events| events.record();

fields! { Message => peer: u32, comm: u32, tag: u32, bytes: u64 }
implements! { Message: Auto + Debug + Clone + Copy + PartialEq + Eq }

fields! { Record => name: &'static str, fields: Vec<(&'static str, u64)> }
implements! { Record: Auto + Debug + Clone + PartialEq + Eq }

implements! { Archive: Auto + Debug }
const _: fn(&Archive) -> [u8; 3] = Archive::version;
const _: fn(&Archive) -> &Definitions = Archive::definitions;
const _: fn(&Archive) -> &[String] = Archive::warnings;
const _: fn(&Archive, u64) -> Result<Events<'_>> = Archive::events;

fn archive_open(path: impl AsRef<Path>) -> Result<Archive> {
    Archive::open(path)
}
