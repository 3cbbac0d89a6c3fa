//! One location's events.

use std::io::ErrorKind;
use std::ops::Range;

use super::cursor::{Cursor, UNDEFINED};
use super::layouts::Record;
use super::local::{Local, Space};
use super::records::{END_OF_CHUNK, END_OF_FILE, Fault, Records};
use super::{Archive, Exchange, counters, layouts};
use crate::support::{IoContext, Result};

const TIMESTAMP: u8 = 5;
const BUFFER_FLUSH: u8 = 10;
const ENTER: u8 = 12;
const LEAVE: u8 = 13;
const MPI_SEND: u8 = 14;
const MPI_ISEND: u8 = 15;
const MPI_RECV: u8 = 18;
const MPI_IRECV: u8 = 19;
const CONTEXT_ENTER: u8 = 66;
const CONTEXT_LEAVE: u8 = 67;
const CONTEXT_SAMPLE: u8 = 68;

/// Something that happened on a location.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// In ticks, corrected by the location's clock offsets.
    pub time: u64,
    /// What happened.
    pub kind: EventKind,
}

/// The events that most readers need. [`Events::record`] has the fields of every kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// A call begins, also in a trace of calling contexts.
    Enter {
        /// The id of its region.
        region: u32,
    },
    /// A call ends.
    Leave {
        /// The id of its region.
        region: u32,
    },
    /// A point-to-point send begins, blocking or not.
    MpiSend(Message),
    /// A point-to-point receive ends, blocking or not.
    MpiReceive(Message),
    /// Any other event.
    Other,
}

/// A point-to-point message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The other side's rank within the communicator; see [`Definitions::world_rank`](super::Definitions::world_rank).
    pub peer: u32,
    /// The id of the communicator.
    pub comm: u32,
    /// The tag.
    pub tag: u32,
    /// The size.
    pub bytes: u64,
}

/// Iterates over events of the kinds that OTF2 3.2 knows. After damage it gives one error and ends.
pub struct Events<'a> {
    archive: &'a Archive,
    /// `None` after the end.
    records: Option<Records>,
    local: Local,
    /// The latest timestamp, uncorrected.
    time: u64,
    /// The code and the payload of the latest event.
    latest: (u8, Range<usize>),
}

impl<'a> Events<'a> {
    pub(super) fn open(archive: &'a Archive, location: u64) -> Result<Self> {
        let path = archive.event_file(location);
        let defined = archive.definitions.locations.get(&location);
        let is_empty = defined.is_some_and(|location| location.event_count == 0);
        let records = match Records::open(path.clone(), archive.anchor.event_chunk) {
            Err(error) if error.kind() == ErrorKind::NotFound && is_empty => None,
            opened => Some(opened.cannot("read", &path)?),
        };
        let local = Local::read(path.with_extension("def"), archive.anchor.definition_chunk)?;
        Ok(Self { archive, records, local, time: 0, latest: (0, 0..0) })
    }

    /// The name and all fields of the event that was returned last. `None` if they are damaged.
    pub fn record(&self) -> Option<Record> {
        let (code, payload) = self.latest.clone();
        layouts::decode(code, self.records.as_ref()?.cursor(payload), &self.local)
    }

    /// What the event that was returned last says of messages and collectives.
    #[inline]
    pub(crate) fn exchange(&self) -> Option<Exchange> {
        let (code, payload) = self.latest.clone();
        Exchange::decode(code, self.records.as_ref()?.cursor(payload), &self.local)
    }

    /// Gives `take` the id and the value of each counter in the event that was returned last.
    #[inline]
    pub(crate) fn counters(&self, take: impl FnMut(u32, f64)) {
        if let ((counters::EVENT, payload), Some(records)) = (self.latest.clone(), &self.records) {
            self.archive.definitions.counters.read(records.cursor(payload), &self.local, take);
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<Option<Event>, Fault> {
        let Some(records) = &mut self.records else { return Ok(None) };
        loop {
            let (code, mut head) = records.peek()?;
            let kind = match code {
                TIMESTAMP => {
                    self.time = head.fixed().ok_or(Fault::Damaged)?;
                    let unread = head.rest.len();
                    records.pass(unread)?;
                    continue;
                }
                ENTER | LEAVE => {
                    let region =
                        self.local.global(Space::Region, head.small().ok_or(Fault::Damaged)?);
                    let unread = head.rest.len();
                    self.latest = (code, records.pass(unread)?);
                    if code == ENTER {
                        EventKind::Enter { region }
                    } else {
                        EventKind::Leave { region }
                    }
                }
                // These too have one number and no length.
                16 | 17 | 20 | 21 | 24 | 28..=30 => {
                    head.large().ok_or(Fault::Damaged)?;
                    let unread = head.rest.len();
                    self.latest = (code, records.pass(unread)?);
                    EventKind::Other
                }
                END_OF_CHUNK => {
                    records.next_chunk()?;
                    continue;
                }
                END_OF_FILE => return Ok(None),
                _ => {
                    let payload = records.payload()?;
                    // Version 1.5 meant something else by these.
                    let is_experimental = (CONTEXT_ENTER..=CONTEXT_SAMPLE).contains(&code)
                        && self.archive.version()[0] == 1;
                    if !layouts::is_known(code) || is_experimental {
                        continue;
                    }
                    self.latest = (code, payload.clone());
                    let (time, fields) = (self.local.corrected(self.time), records.cursor(payload));
                    let kind = with_length(code, fields, &mut self.local, self.archive)
                        .ok_or(Fault::Damaged)?;
                    return Ok(Some(Event { time, kind }));
                }
            };
            return Ok(Some(Event { time: self.local.corrected(self.time), kind }));
        }
    }
}

#[inline]
fn with_length(
    code: u8,
    mut fields: Cursor,
    local: &mut Local,
    archive: &Archive,
) -> Option<EventKind> {
    Some(match code {
        MPI_SEND | MPI_ISEND | MPI_RECV | MPI_IRECV => {
            let (peer, comm) = (fields.small()?, local.global(Space::Comm, fields.small()?));
            let message = Message { peer, comm, tag: fields.small()?, bytes: fields.large()? };
            if code < MPI_RECV {
                EventKind::MpiSend(message)
            } else {
                EventKind::MpiReceive(message)
            }
        }
        CONTEXT_ENTER | CONTEXT_LEAVE => {
            let context = local.global(Space::Context, fields.small()?);
            match archive.definitions.context_regions.get(&context).copied() {
                None | Some(UNDEFINED) => EventKind::Other,
                Some(region) if code == CONTEXT_ENTER => EventKind::Enter { region },
                Some(region) => EventKind::Leave { region },
            }
        }
        // libotf2 corrects the flush's end too, which can move it to the next clock offset early.
        BUFFER_FLUSH => {
            local.corrected(fields.fixed()?);
            EventKind::Other
        }
        _ => EventKind::Other,
    })
}

impl Iterator for Events<'_> {
    type Item = Result<Event>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        match self.advance() {
            Ok(event) => event.map(Ok),
            Err(fault) => self.records.take().map(|records| Err(records.describe(fault))),
        }
    }
}

impl std::fmt::Debug for Events<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Events").finish_non_exhaustive()
    }
}
