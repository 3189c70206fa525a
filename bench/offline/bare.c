/* The workload straight through libotf2: the least that any converter could take. */
#include <err.h>

#include "bench/offline/workload.h"
#include "lib/otf2/library.h"

enum {
    IRECV,
    ISEND,
    WAITALL,
    SEND,
    RECV,
    ALLREDUCE
};

static void give_up(void *context, const char *cause)
{
    (void)context;
    errx(1, "libotf2 cannot write: %s", cause);
}

static OTF2_FlushType flush(void *context, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool last)
{
    (void)context, (void)type, (void)location, (void)caller, (void)last;
    return OTF2_FLUSH;
}

static OTF2_Archive *open_with_defaults(const char *folder)
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = flush};
    OTF2_Archive *archive =
        OTF2_Archive_Open(folder, "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
                          OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    return archive;
}

static void write_step(OTF2_EvtWriter *out, uint32_t left, uint32_t right, uint64_t step)
{
    uint64_t time = step * CT_WORKLOAD_STEP_NS;
    uint64_t bytes = 8 * (1024 + step % 4);
    uint64_t id = 9 * step;
    OTF2_EvtWriter_Enter(out, NULL, time + 1000, IRECV);
    OTF2_EvtWriter_MpiIrecvRequest(out, NULL, time + 1000, id);
    OTF2_EvtWriter_Leave(out, NULL, time + 1900, IRECV);
    OTF2_EvtWriter_Enter(out, NULL, time + 2000, ISEND);
    OTF2_EvtWriter_MpiIsend(out, NULL, time + 2000, right, 0, 1, bytes, id + 1);
    OTF2_EvtWriter_Leave(out, NULL, time + 2900, ISEND);
    OTF2_EvtWriter_Enter(out, NULL, time + 3000, WAITALL);
    OTF2_EvtWriter_MpiIrecv(out, NULL, time + 8000, left, 0, 1, bytes, id);
    OTF2_EvtWriter_MpiIsendComplete(out, NULL, time + 8000, id + 1);
    OTF2_EvtWriter_Leave(out, NULL, time + 8000, WAITALL);
    OTF2_EvtWriter_Enter(out, NULL, time + 9000, SEND);
    OTF2_EvtWriter_MpiSend(out, NULL, time + 9000, right, 0, 2, 8);
    OTF2_EvtWriter_Leave(out, NULL, time + 9900, SEND);
    OTF2_EvtWriter_Enter(out, NULL, time + 10000, RECV);
    OTF2_EvtWriter_MpiRecv(out, NULL, time + 10900, left, 0, 2, 8);
    OTF2_EvtWriter_Leave(out, NULL, time + 10900, RECV);
    if ((step + 1) % CT_WORKLOAD_STEPS_PER_ALL_REDUCE == 0) {
        OTF2_EvtWriter_Enter(out, NULL, time + 12000, ALLREDUCE);
        OTF2_EvtWriter_MpiCollectiveBegin(out, NULL, time + 12000);
        OTF2_EvtWriter_MpiCollectiveEnd(out, NULL, time + 12900, OTF2_COLLECTIVE_OP_ALLREDUCE, 0,
                                        OTF2_COLLECTIVE_ROOT_NONE, 8, 8);
        OTF2_EvtWriter_Leave(out, NULL, time + 12900, ALLREDUCE);
    }
}

void ct_made_up_job_write_archive(struct ct_made_up_job workload, const char *folder, bool tuned)
{
    uint32_t ranks = (uint32_t)workload.ranks;
    ct_otf2_on_error(give_up, NULL);
    OTF2_Archive *archive = tuned ? ct_otf2_open(folder, NULL) : open_with_defaults(folder);
    OTF2_Archive_OpenEvtFiles(archive);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        OTF2_EvtWriter *out = OTF2_Archive_GetEvtWriter(archive, rank);
        for (uint64_t step = 0; step < workload.steps; step++)
            write_step(out, (rank + ranks - 1) % ranks, (rank + 1) % ranks, step);
        if (OTF2_Archive_CloseEvtWriter(archive, out) != OTF2_SUCCESS)
            give_up(NULL, "see above");
    }
    OTF2_Archive_CloseEvtFiles(archive);
    if (tuned)
        ct_otf2_size_definitions(archive, ranks);
    OTF2_Archive_Close(archive);
}
