// Writes a trace with libotf2, or reads one a location at a time and prints events a second.
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool last) {
    return OTF2_FLUSH;
}

// A ring of messages and a reduction, in 10 events a step. Each rank's clock is off by up to 1 ms.
static void write_exchanges(OTF2_EvtWriter *writer, uint32_t rank, uint32_t ranks, uint64_t events) {
    for (uint64_t time = 1000 + rand() % 1000000, count = 0; count < events; count += 10, time += 100000) {
        uint64_t sent = time + rand() % 20000, came = time + 40000 + rand() % 40000;
        OTF2_EvtWriter_Enter(writer, NULL, sent, 0);
        OTF2_EvtWriter_MpiSend(writer, NULL, sent, (rank + 1) % ranks, 0, 0, 8);
        OTF2_EvtWriter_Leave(writer, NULL, sent + 100, 0);
        OTF2_EvtWriter_Enter(writer, NULL, sent + 200, 1);
        OTF2_EvtWriter_MpiRecv(writer, NULL, time + 30000, (rank + ranks - 1) % ranks, 0, 0, 8);
        OTF2_EvtWriter_Leave(writer, NULL, time + 30000, 1);
        OTF2_EvtWriter_Enter(writer, NULL, came, 3);
        OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, came);
        OTF2_EvtWriter_MpiCollectiveEnd(writer, NULL, time + 90000, OTF2_COLLECTIVE_OP_ALLREDUCE, 0, OTF2_UNDEFINED_UINT32, 8, 8);
        OTF2_EvtWriter_Leave(writer, NULL, time + 90000, 3);
    }
}

static void write_world(OTF2_GlobalDefWriter *global, uint32_t ranks) {
    uint64_t members[ranks];
    for (uint32_t rank = 0; rank < ranks; rank++) members[rank] = rank;
    OTF2_GlobalDefWriter_WriteGroup(global, 0, 4, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, 0, ranks, members);
    OTF2_GlobalDefWriter_WriteGroup(global, 1, 4, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, 0, ranks, members);
    OTF2_GlobalDefWriter_WriteComm(global, 0, 4, 1, OTF2_UNDEFINED_COMM, 0);
}

static void write_trace(const char *folder, uint32_t ranks, uint64_t events, bool has_exchanges) {
    static const char *names[] = {"MPI_Send", "MPI_Recv", "MPI_Wait", "MPI_Allreduce", "rank"};
    static OTF2_FlushCallbacks callbacks = {flush, NULL};
    OTF2_Archive *archive = OTF2_Archive_Open(folder, "traces", OTF2_FILEMODE_WRITE, 1 << 20, 1 << 20,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    OTF2_GlobalDefWriter *global = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(global, 1000000000, 0, 0, OTF2_UNDEFINED_TIMESTAMP);
    for (uint32_t id = 0; id < 5; id++) {
        OTF2_GlobalDefWriter_WriteString(global, id, names[id]);
        OTF2_GlobalDefWriter_WriteRegion(global, id, id, id, id, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_MPI, 0, id, 0, 0);
    }
    OTF2_GlobalDefWriter_WriteSystemTreeNode(global, 0, 4, 4, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        OTF2_GlobalDefWriter_WriteLocationGroup(global, rank, 4, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0, OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocation(global, rank, 4, OTF2_LOCATION_TYPE_CPU_THREAD, events, rank);
        OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, rank);
        if (has_exchanges) write_exchanges(writer, rank, ranks, events);
        else for (uint64_t time = 1000, count = 0; count < events; count += 2) {
            uint32_t region = count / 2 % 4;
            OTF2_EvtWriter_Enter(writer, NULL, time += rand() % 50000, region);
            OTF2_EvtWriter_Leave(writer, NULL, time += rand() % 9000, region);
        }
        OTF2_Archive_CloseEvtWriter(archive, writer);
        OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, rank));
    }
    if (has_exchanges) write_world(global, ranks);
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_Close(archive);
}

static OTF2_CallbackCode add(OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position, void *sum,
                             OTF2_AttributeList *attributes, OTF2_RegionRef region) {
    *(uint64_t *)sum += time ^ region;
    return OTF2_CALLBACK_SUCCESS;
}

static void read_trace(const char *anchor) {
    uint64_t locations, events = 0, sum = 0, count;
    struct timespec began, ended;
    OTF2_Reader *reader = OTF2_Reader_Open(anchor);
    OTF2_Reader_SetSerialCollectiveCallbacks(reader);
    OTF2_Reader_GetNumberOfLocations(reader, &locations);
    for (uint64_t id = 0; id < locations; id++) OTF2_Reader_SelectLocation(reader, id);
    OTF2_Reader_OpenEvtFiles(reader);
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, add);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, add);
    clock_gettime(CLOCK_MONOTONIC, &began);
    for (uint64_t id = 0; id < locations; id++, events += count) {
        OTF2_EvtReader *own = OTF2_Reader_GetEvtReader(reader, id);
        OTF2_Reader_RegisterEvtCallbacks(reader, own, callbacks, &sum);
        OTF2_Reader_ReadAllLocalEvents(reader, own, &count);
        OTF2_Reader_CloseEvtReader(reader, own);
    }
    clock_gettime(CLOCK_MONOTONIC, &ended);
    printf("%f %lu\n", events / (ended.tv_sec - began.tv_sec + (ended.tv_nsec - began.tv_nsec) / 1e9), sum);
}

int main(int count, char **words) {
    if (count >= 4) write_trace(words[1], atoi(words[2]), atoll(words[3]), count > 4);
    else if (count == 2) read_trace(words[1]);
    else return fputs("usage: libotf2 FOLDER RANKS EVENTS [exchanges], or libotf2 ANCHOR\n", stderr), 2;
}
