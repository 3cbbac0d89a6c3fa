//! What a location's own definitions do to its events: they map ids and correct times.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::cursor::Cursor;
use super::records::Records;
use crate::support::{IoContext, Result};

const MAPPING_TABLE: u8 = 5;
const CLOCK_OFFSET: u8 = 6;

/// What an id refers to, by the code of its mapping table.
#[derive(Debug, Clone, Copy)]
pub(super) enum Space {
    String = 0,
    Region = 3,
    Group = 4,
    Metric = 5,
    Comm = 6,
    Parameter = 7,
    Window = 8,
    Context = 10,
    Generator = 11,
    File = 12,
    Handle = 13,
}

/// An id that it lacks maps to itself.
#[derive(Default)]
struct Mapping {
    dense: Vec<u32>,
    sparse: Vec<(u64, u32)>,
}

/// The correction between two clock offsets.
struct Segment {
    start: u64,
    end: u64,
    offset: u64,
    slope: f64,
}

#[derive(Default)]
pub(super) struct Local {
    mappings: [Mapping; 14],
    /// In reverse order, so the current one is last.
    segments: Vec<Segment>,
}

impl Local {
    /// Damage is an error, since events would get wrong names or times without the rest.
    pub(super) fn read(path: PathBuf, chunk_size: u64) -> Result<Self> {
        let (mut local, mut offsets) = (Self::default(), Vec::<(u64, u64)>::new());
        let mut records = match Records::open(path.clone(), chunk_size) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(local),
            opened => opened.cannot("read", &path)?,
        };
        records.each_definition(|kind, mut fields| {
            match kind {
                MAPPING_TABLE => local.add_mapping(fields)?,
                CLOCK_OFFSET => {
                    let (time, offset) = (fields.fixed()?, fields.large()?);
                    let is_later = offsets.last().is_none_or(|(last, _)| time > *last);
                    offsets.extend(is_later.then_some((time, offset)));
                }
                _ => {}
            }
            Some(())
        })?;
        let segment = |&[(start, offset), (end, next)]: &[(u64, u64); 2]| Segment {
            start,
            end,
            offset,
            slope: next.wrapping_sub(offset) as i64 as f64 / (end - start) as f64,
        };
        local.segments = offsets.array_windows().rev().map(segment).collect();
        Ok(local)
    }

    fn add_mapping(&mut self, mut fields: Cursor) -> Option<()> {
        let (space, count, mode) = (fields.byte()?, fields.large()?, fields.byte()?);
        let Some(mapping) = self.mappings.get_mut(usize::from(space)) else { return Some(()) };
        if mode == 0 {
            mapping.dense = fields.list(count, |fields| Some(fields.large()? as u32))?;
        } else {
            mapping.sparse =
                fields.list(count, |fields| Some((fields.large()?, fields.large()? as u32)))?;
            mapping.sparse.sort_unstable();
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn global(&self, space: Space, id: u32) -> u32 {
        let Mapping { dense, sparse } = &self.mappings[space as usize];
        match dense.get(id as usize) {
            Some(global) => *global,
            None if sparse.is_empty() => id,
            None => sparse
                .binary_search_by_key(&id.into(), |(local, _)| *local)
                .map_or(id, |index| sparse[index].1),
        }
    }

    /// Corrects a time exactly as libotf2 does, which never returns to an earlier segment.
    #[inline(always)]
    pub(super) fn corrected(&mut self, time: u64) -> u64 {
        while let [.., _, current] = &self.segments[..]
            && time > current.end
        {
            self.segments.pop();
        }
        let Some(Segment { start, offset, slope, .. }) = self.segments.last() else { return time };
        let distance =
            if time >= *start { (time - start) as f64 } else { -((start - time) as f64) };
        time.wrapping_add(*offset).wrapping_add((slope * distance).round_ties_even() as i64 as u64)
    }
}
