"""OTF2 traces, written by libotf2."""

import contextlib

import _otf2
import otf2
from otf2.enums import GroupType, Paradigm

CHUNK = 256 * 1024


class Writer:
    def __init__(self, trace, ranks, threads):
        self.trace, self.known = trace, trace.definitions
        node = self.known.system_tree_node("node")
        self.groups = [
            self.known.location_group(f"P{n}", system_tree_parent=node) for n in range(ranks)
        ]
        # The first thread of every rank comes first, so that its id is its rank.
        self.locations = {
            (rank, thread): self.known.location(f"T{thread}", group=self.groups[rank])
            for thread in range(threads)
            for rank in range(ranks)
        }
        firsts = [self.locations[rank, 0] for rank in range(ranks)]
        self.known.group(
            "", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=firsts
        )

    def events(self, rank, thread=0):
        return self.trace.event_writer_from_location(self.locations[rank, thread])

    def calls(self, rank, steps, thread=0):
        """Each step is a time, and `+name` or `-name`."""
        events = self.events(rank, thread)
        for time, step in steps:
            (events.enter if step[0] == "+" else events.leave)(time, self.known.region(step[1:]))

    def comm(self, ranks):
        group = self.known.group(
            str(ranks), group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=ranks
        )
        return self.known.comm(str(ranks), group)

    def local_definitions(self, rank, offsets=(), regions=None, sparse=False):
        handle = self.events(rank)._def_handle
        for time, offset in offsets:
            _otf2.DefWriter_WriteClockOffset(handle, time, offset, 0.0)
        if regions:
            table = _otf2.IdMap_Create(
                _otf2.ID_MAP_SPARSE if sparse else _otf2.ID_MAP_DENSE, len(regions)
            )
            for pair in enumerate(regions):
                _otf2.IdMap_AddIdPair(table, *pair)
            _otf2.DefWriter_WriteMappingTable(handle, _otf2.MAPPING_REGION, table)


@contextlib.contextmanager
def writing(folder, ranks, threads=1, resolution=1_000_000):
    sizes = {"chunk_size_events": CHUNK, "chunk_size_definitions": 4 * CHUNK}
    with otf2.writer.open(str(folder), timer_resolution=resolution, **sizes) as trace:
        yield Writer(trace, ranks, threads)


def steps(text):
    """`0+a 5-a` enters a at 0 and leaves it at 5."""
    return [
        (int(word[:at]), word[at:])
        for word in text.split()
        for at in [len(word) - len(word.lstrip("0123456789"))]
    ]
