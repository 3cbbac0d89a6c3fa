//! What an event says of messages and collectives, beyond its [`EventKind`](super::EventKind).

use super::Message;
use super::cursor::Cursor;
use super::local::{Local, Space};

const SEND: u8 = 14;
const ISEND: u8 = 15;
const ISEND_COMPLETE: u8 = 16;
const IRECV_REQUEST: u8 = 17;
const RECV: u8 = 18;
const IRECV: u8 = 19;
const REQUEST_CANCELLED: u8 = 21;
const COLLECTIVE_END: u8 = 23;
const COLLECTIVE_REQUEST: u8 = 85;
const COLLECTIVE_COMPLETE: u8 = 86;
const PROBE: u8 = 89;

/// The number in each is a request, which links the two events of a non-blocking operation.
pub(crate) enum Exchange {
    Send(Message, Option<u64>),
    SendCompleted(u64),
    ReceivePosted(u64),
    Receive(Message, Option<u64>),
    CollectivePosted(u64),
    Collective(Collective, Option<u64>),
    Cancelled(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct Collective {
    /// OTF2's code, such as 0 for a barrier.
    pub(crate) operation: u8,
    pub(crate) comm: u32,
    /// Its rank within the communicator.
    pub(crate) root: u32,
    pub(crate) has_data: bool,
}

impl Exchange {
    #[inline]
    pub(super) fn decode(code: u8, mut fields: Cursor, local: &Local) -> Option<Self> {
        Some(match code {
            SEND | ISEND | RECV | IRECV | PROBE => {
                let (peer, comm) = (fields.small()?, local.global(Space::Comm, fields.small()?));
                let message = Message { peer, comm, tag: fields.small()?, bytes: fields.large()? };
                match code {
                    SEND => Self::Send(message, None),
                    ISEND => Self::Send(message, Some(fields.large()?)),
                    IRECV => Self::Receive(message, Some(fields.large()?)),
                    // A probe has a handle in the place of the size, and takes its message if that is defined.
                    PROBE if message.bytes == u64::MAX => return None,
                    _ => Self::Receive(message, None),
                }
            }
            ISEND_COMPLETE => Self::SendCompleted(fields.large()?),
            IRECV_REQUEST => Self::ReceivePosted(fields.large()?),
            REQUEST_CANCELLED => Self::Cancelled(fields.large()?),
            COLLECTIVE_REQUEST => Self::CollectivePosted(fields.large()?),
            COLLECTIVE_END | COLLECTIVE_COMPLETE => {
                let (operation, comm) =
                    (fields.byte()?, local.global(Space::Comm, fields.small()?));
                let (root, has_data) = (fields.small()?, fields.large()? | fields.large()? > 0);
                let request = if code == COLLECTIVE_END { None } else { Some(fields.large()?) };
                Self::Collective(Collective { operation, comm, root, has_data }, request)
            }
            _ => return None,
        })
    }
}
