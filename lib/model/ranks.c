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

/* A launcher may start one task on each host, which then spawns a worker for each GPU. All workers of a host inherit
 * its number. That shows when two members of one communicator have the same number, or when every process that
 * communicates does so among more processes than the launcher has started. */
static bool launcher_numbers_hosts(const struct ct_trace *trace)
{
    struct ct_map members = {0};
    bool share_a_number = false;
    size_t communicating = 0, outgrowing = 0;
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        if (by_launcher_if_communicating(recording).size == 0 || by_mpi(recording).size > 1)
            continue;
        communicating++;
        outgrowing += by_largest_comm(recording).size > recording->launcher.size;
        for (ptrdiff_t j = 0; j < arrlen(recording->objects); j++) {
            const struct ct_binding *object = &recording->objects[j];
            if (object->size < 2)
                continue;
            void **member = ct_map_place(&members, (struct ct_key){object->key, (uint64_t)recording->launcher.rank});
            share_a_number |= *member != NULL && *member != recording;
            *member = recording;
        }
    }
    ct_map_free(&members);
    return share_a_number || (communicating > 0 && outgrowing == communicating);
}

static void forget_launcher(struct ct_trace *trace)
{
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        if (recording->worlds[CT_LIBRARY_MPI].size == 1) /* Each worker is an MPI job of its own. */
            recording->worlds[CT_LIBRARY_MPI] = (struct ct_world){0};
        recording->launcher = (struct ct_world){0};
    }
}

typedef struct ct_world rule_fn(const struct ct_recording *recording);

static void assign_in_worlds_from(struct ct_trace *trace, struct ct_map *taken, rule_fn *rule, int32_t least_size)
{
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        struct ct_world world = recording->rank < 0 ? rule(recording) : (struct ct_world){0};
        if (world.size < least_size)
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

/* The members of the largest world go first, so that those of a small group on the side cannot take their numbers. */
static void assign(struct ct_trace *trace, struct ct_map *taken, rule_fn *rule)
{
    int32_t largest = 1;
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        int32_t size = trace->recordings[i].rank < 0 ? rule(&trace->recordings[i]).size : 0;
        largest = size > largest ? size : largest;
    }
    assign_in_worlds_from(trace, taken, rule, largest);
    assign_in_worlds_from(trace, taken, rule, 1);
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
    if (launcher_numbers_hosts(trace))
        forget_launcher(trace);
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
