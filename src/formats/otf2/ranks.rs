//! MPI world ranks of locations and of messages' peers.

use std::collections::BTreeMap;
use std::iter::successors;

use foldhash::HashMap;

use super::Location;
use super::cursor::Cursor;

const MPI: u8 = 4;
const PROCESS: u8 = 1;
const COMM_LOCATIONS: u8 = 4;
const COMM_GROUP: u8 = 5;
const COMM_SELF: u8 = 6;
const COMM_LOCATION_GROUPS: u8 = 7;
const GLOBAL_MEMBERS: u32 = 1;
/// An accelerator's context is made by a process, or by another context. More is a cycle.
const MOST_CREATORS: usize = 16;

pub(super) struct LocationGroup {
    pub(super) kind: u8,
    pub(super) creator: u32,
}

#[derive(Debug)]
pub(super) struct Group {
    kind: u8,
    paradigm: u8,
    flags: u32,
    members: Vec<u64>,
}

impl Group {
    /// From the field after its id.
    pub(super) fn read(mut fields: Cursor) -> Option<Self> {
        let (_name, old_kind, count) = (fields.small()?, fields.byte()?, fields.small()?);
        let members = fields.list(count.into(), Cursor::large)?;
        let (kind, paradigm, flags) = match old_kind {
            _ if !fields.rest.is_empty() => (fields.byte()?, fields.byte()?, fields.small()?),
            4 => (COMM_GROUP, MPI, 0),
            5 => (COMM_SELF, MPI, 0),
            6 => (COMM_LOCATIONS, MPI, 0),
            _ => (0, 0, 0),
        };
        Some(Self { kind, paradigm, flags, members })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Communicators {
    pub(super) groups: BTreeMap<u32, Group>,
    /// Each one's group, and the other group of an inter-communicator.
    pub(super) comms: HashMap<u32, (u32, Option<u32>)>,
    world_size: usize,
}

impl Communicators {
    pub(super) fn assign_ranks(
        &mut self,
        locations: &mut BTreeMap<u64, Location>,
        groups: &BTreeMap<u32, LocationGroup>,
    ) {
        let is_world = |group: &&Group| {
            group.paradigm == MPI
                && matches!(group.kind, COMM_LOCATIONS | COMM_LOCATION_GROUPS)
                && !group.members.is_empty()
        };
        let (mut of_location, mut of_group) = (HashMap::default(), HashMap::default());
        match self.groups.values().find(is_world) {
            Some(world) => {
                self.world_size = world.members.len();
                for (member, rank) in world.members.iter().zip(0_u32..) {
                    if world.kind == COMM_LOCATION_GROUPS {
                        of_group.entry(*member as u32).or_insert(rank);
                    } else if let Some(location) = locations.get(member) {
                        of_location.entry(*member).or_insert(rank);
                        of_group.entry(location.group).or_insert(rank);
                    }
                }
            }
            None => {
                let processes = groups.iter().filter(|(_, group)| group.kind == PROCESS);
                of_group.extend(processes.map(|(id, _)| *id).zip(0..));
            }
        }
        for location in locations.values_mut() {
            let creators = successors(Some(location.group), |id| Some(groups.get(id)?.creator));
            let inherited = || creators.take(MOST_CREATORS).find_map(|id| of_group.get(&id));
            location.rank = of_location.get(&location.id).or_else(inherited).copied();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.comms.is_empty()
    }

    fn group(&self, comm: u32) -> Option<&Group> {
        let (group, None) = self.comms.get(&comm)? else { return None };
        self.groups.get(group).filter(|group| group.paradigm == MPI)
    }

    /// How many ranks it has. `None` for an inter-communicator.
    pub(crate) fn size(&self, comm: u32) -> Option<usize> {
        self.group(comm).map(|group| if group.kind == COMM_SELF { 1 } else { group.members.len() })
    }

    /// The rank that a world rank has within it.
    pub(crate) fn position(&self, comm: u32, rank: u32) -> Option<u32> {
        let group = self.group(comm)?;
        let position = || group.members.iter().position(|member| *member == u64::from(rank));
        if group.kind == COMM_GROUP { position().map(|at| at as u32) } else { Some(rank) }
    }

    pub(crate) fn world_rank(&self, comm: u32, peer: u32, own_rank: u32) -> Option<u32> {
        let (first, second) = self.comms.get(&comm)?;
        let first = self.groups.get(first)?;
        let is_own = || first.kind == COMM_SELF || first.members.contains(&own_rank.into());
        let group = match second {
            Some(second) if is_own() => self.groups.get(second)?,
            _ => first,
        };
        let rank = match group.kind {
            _ if group.paradigm != MPI => return None,
            COMM_SELF => return Some(own_rank),
            COMM_GROUP if group.flags & GLOBAL_MEMBERS == 0 => *group.members.get(peer as usize)?,
            _ => peer.into(),
        };
        (rank < self.world_size as u64).then_some(rank as u32)
    }
}
