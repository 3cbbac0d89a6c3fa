//! Brings the sides of each message, and of each collective, together.

use super::gather::{End, Gathered, Part};
use crate::post::otf2::trace::Trace;
use crate::post::sorter::Merge;
use crate::support::Result;

/// Who depends on whom in a collective.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    AllToAll,
    FromRoot,
    ToRoot,
    /// Each on those before it.
    Scan,
}

pub(super) struct Instance<'a> {
    /// By world rank or, in a scan, by rank within the communicator.
    pub(super) parts: &'a [Part],
    pub(super) pattern: Pattern,
    /// Whether no rank can leave before those that it depends on have come. With sizes of 0 it can.
    pub(super) is_binding: bool,
}

impl<'a> Instance<'a> {
    /// `None` for what ranks need not do together, such as freeing a communicator.
    fn of(parts: &'a mut [Part]) -> Option<Self> {
        let has_data = parts.iter().all(|part| part.has_data > 0);
        let (pattern, is_binding) = match parts[0].operation {
            0 => (Pattern::AllToAll, true),
            1 | 4 => (Pattern::FromRoot, has_data),
            5 => (Pattern::FromRoot, false),
            2 | 12 => (Pattern::ToRoot, has_data),
            3 => (Pattern::ToRoot, false),
            6 | 8 | 11 | 16 => (Pattern::AllToAll, has_data),
            7 | 9 | 10 | 13 | 17 | 19 | 21 => (Pattern::AllToAll, false),
            14 | 15 => (Pattern::Scan, has_data),
            _ => return None,
        };
        if pattern == Pattern::Scan {
            parts.sort_by_key(|part| part.root);
        }
        Some(Self { parts, pattern, is_binding })
    }

    pub(super) fn root(&self) -> Option<&'a Part> {
        self.parts.iter().find(|part| part.rank == part.root)
    }
}

/// Takes the ends of a channel, and returns how many there were.
fn skip(ends: &mut Merge<End>, channel: [u32; 4]) -> Result<u64> {
    let mut count = 0;
    while ends.next_if(|end| end.channel == channel)?.is_some() {
        count += 1;
    }
    Ok(count)
}

impl Gathered {
    /// Gives `take` each send with its receive, and returns how many ends have no partner.
    pub(super) fn messages(&self, mut take: impl FnMut(&End, &End) -> Result<()>) -> Result<u64> {
        let open = || -> Result<_> { Ok([self.sends.read()?, self.receives.read()?]) };
        let ([mut sends, mut receives], mut unmatched) = (open()?, 0);
        let blind = &self.gaps.blind_receives;
        let mut ahead = (!blind.is_empty()).then(open).transpose()?;
        let first = |ends: &Merge<End>| ends.peek().map(|end| end.channel);
        while let Some(channel) = first(&sends).into_iter().chain(first(&receives)).min() {
            // A receive that is not recorded would make each later one pair with the wrong send.
            let is_sound = match &mut ahead {
                Some([sends, receives]) => {
                    skip(sends, channel)? == skip(receives, channel)?
                        || !blind.contains_key(&channel[0])
                }
                None => true,
            };
            while is_sound
                && first(&sends) == Some(channel)
                && let Some(receive) = receives.next_if(|end| end.channel == channel)?
                && let Some(send) = sends.next()?
            {
                take(&send, &receive)?;
            }
            unmatched += skip(&mut sends, channel)? + skip(&mut receives, channel)?;
        }
        Ok(unmatched)
    }

    /// Gives `take` each collective that all its ranks completed, and returns how many others there are.
    pub(super) fn collectives(
        &self,
        trace: &Trace,
        mut take: impl FnMut(&Instance) -> Result<()>,
    ) -> Result<u64> {
        let (mut all, mut parts, mut incomplete) = (self.parts.read()?, Vec::new(), 0);
        while let Some(&Part { comm, number, operation, .. }) = all.peek() {
            parts.clear();
            while let Some(part) = all.next_if(|it| (it.comm, it.number) == (comm, number))? {
                parts.push(part);
            }
            let is_whole = trace.archive.definitions().communicators.size(comm)
                == Some(parts.len())
                && parts.iter().all(|part| part.operation == operation)
                && !self.gaps.mixed_comms.contains(&comm);
            if !is_whole {
                incomplete += 1;
            } else if let Some(instance) = Instance::of(&mut parts) {
                take(&instance)?;
            }
        }
        Ok(incomplete)
    }
}
