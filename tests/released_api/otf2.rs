//! `perfscribe::otf2`.

use std::path::Path;

use perfscribe::Result;
use perfscribe::otf2::{Archive, Definitions, Event, EventKind, Events, Message, Record};

fn archive_open(path: impl AsRef<Path>) -> Result<Archive> {
    Archive::open(path)
}

const _: fn(&Archive) -> &Definitions = Archive::definitions;
const _: fn(&Archive, u64) -> Result<Events<'_>> = Archive::events;

implements! { Events<'_>: Iterator<Item = Result<Event>> }
const _: fn(&Events<'_>) -> Option<Record> = |events| events.record();

fields! { Event => time: u64, kind: EventKind }
const _: fn(u32) -> EventKind = |region| EventKind::Enter { region };
const _: fn(u32) -> EventKind = |region| EventKind::Leave { region };
const _: fn(Message) -> EventKind = EventKind::MpiSend;
const _: fn(Message) -> EventKind = EventKind::MpiReceive;
