// Writes a trace with libotf2, or reads one a location at a time and prints events a second.
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool last) {
    return OTF2_FLUSH;
}

static void write_trace(const char *folder, uint32_t ranks, uint64_t events) {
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
        for (uint64_t time = 1000, count = 0; count < events; count += 2) {
            uint32_t region = count / 2 % 4;
            OTF2_EvtWriter_Enter(writer, NULL, time += rand() % 50000, region);
            OTF2_EvtWriter_Leave(writer, NULL, time += rand() % 9000, region);
        }
        OTF2_Archive_CloseEvtWriter(archive, writer);
        OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, rank));
    }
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
    if (count == 4) write_trace(words[1], atoi(words[2]), atoll(words[3]));
    else if (count == 2) read_trace(words[1]);
    else return fputs("usage: libotf2 FOLDER RANKS EVENTS, or libotf2 ANCHOR\n", stderr), 2;
}
