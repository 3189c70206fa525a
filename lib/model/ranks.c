/* Gives every process a global rank of its own, and sorts the processes by it. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/model/state.h"

static bool communicates(const struct ct_recording *recording)
{
    for (ptrdiff_t i = 0; i < arrlen(recording->objects); i++)
        if (recording->objects[i].size + recording->objects[i].remote_size > 1)
            return true;
    return false;
}

static struct ct_world by_mpi(const struct ct_recording *recording)
{
    /* Under torchrun or srun, each process may be an MPI job of its own. */
    struct ct_world world = recording->worlds[CT_LIBRARY_MPI];
    return world.size == 1 && recording->launcher.size > 1 ? (struct ct_world){0} : world;
}

static struct ct_world by_launcher(const struct ct_recording *recording)
{
    return recording->launcher;
}

/* A rank's helper processes inherit its launcher's variables, and must not take its number. */
static struct ct_world by_launcher_if_communicating(const struct ct_recording *recording)
{
    return communicates(recording) ? recording->launcher : (struct ct_world){0};
}

static struct ct_world by_largest_comm(const struct ct_recording *recording)
{
    const struct ct_binding *largest = NULL;
    for (ptrdiff_t i = 0; i < arrlen(recording->objects); i++) {
        const struct ct_binding *object = &recording->objects[i];
        if (object->library != CT_LIBRARY_MPI && object->size > (largest != NULL ? largest->size : 1))
            largest = object;
    }
    if (largest == NULL)
        return recording->worlds[CT_LIBRARY_NVSHMEM];

    /* A process that drives several GPUs is several members, but one rank. */
    struct ct_map members = {0};
    for (ptrdiff_t i = 0; i < arrlen(recording->objects); i++) {
        struct ct_binding *object = &recording->objects[i];
        if (object->library == largest->library && object->key == largest->key)
            *ct_map_place(&members, (struct ct_key){.low = object->rank}) = object;
    }
    uint32_t share = members.count > 0 ? (uint32_t)members.count : 1;
    ct_map_free(&members);
    return (struct ct_world){(int32_t)(largest->rank / share), (int32_t)((largest->size + share - 1) / share)};
}

static void assign(struct ct_trace *trace, struct ct_map *taken, struct ct_world (*rule)(const struct ct_recording *))
{
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        struct ct_world world = recording->rank < 0 ? rule(recording) : (struct ct_world){0};
        if (world.size == 0)
            continue;
        void **holder = ct_map_place(taken, (struct ct_key){.low = (uint64_t)world.rank});
        if (*holder != NULL)
            continue;
        *holder = recording;
        recording->rank = world.rank;
        if (world.size > trace->info.rank_count)
            trace->info.rank_count = world.size;
    }
}

static void report_renumbered(struct ct_trace *trace, struct ct_recording *recording)
{
    struct ct_world own = by_mpi(recording).size > 1 ? by_mpi(recording) : by_launcher_if_communicating(recording);
    if (own.size > 0 && own.rank != recording->rank)
        ct_trace_add_warning(trace, recording,
                             (struct ct_warning_count){
                                 .message = "Several processes claim the same rank, as after a restart or when two "
                                            "jobs share a folder; these got new numbers."});
}

static void report_absent(struct ct_trace *trace, const struct ct_map *taken, int32_t claimed)
{
    int32_t *absent = NULL;
    for (int32_t rank = 0; rank < claimed; rank++)
        if (ct_map_get(taken, (struct ct_key){.low = (uint64_t)rank}) == NULL)
            arrput(absent, rank);
    if (absent != NULL)
        ct_trace_add_job_warning(trace,
                                 "Some ranks are absent: they left no journal here. They were not traced, made no "
                                 "traced call, or wrote to another folder, which you can name as well.",
                                 absent, arrlenu(absent));
    arrfree(absent);
}

static int compare_ranks(const void *a, const void *b)
{
    return ((const struct ct_recording *)a)->rank - ((const struct ct_recording *)b)->rank;
}

void ct_trace_assign_ranks(struct ct_trace *trace)
{
    struct ct_map taken = {0};
    assign(trace, &taken, by_mpi);
    assign(trace, &taken, by_launcher_if_communicating);
    assign(trace, &taken, by_largest_comm);
    assign(trace, &taken, by_launcher);
    report_absent(trace, &taken, trace->info.rank_count);
    ct_map_free(&taken);

    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        if (trace->recordings[i].rank < 0)
            trace->recordings[i].rank = trace->info.rank_count++;
        report_renumbered(trace, &trace->recordings[i]);
    }
    qsort(trace->recordings, arrlenu(trace->recordings), sizeof(*trace->recordings), compare_ranks);
}
