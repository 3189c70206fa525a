/* Gives every process a global rank of its own, and sorts the processes by it. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/trace/state.h"

static bool communicates(const struct ct_source *source)
{
    for (ptrdiff_t i = 0; i < arrlen(source->objects); i++)
        if (source->objects[i].size + source->objects[i].remote_size > 1)
            return true;
    return false;
}

static struct ct_world by_mpi(const struct ct_source *source)
{
    /* Under torchrun or srun, each process may be an MPI job of its own. */
    struct ct_world world = source->worlds[CT_LIBRARY_MPI];
    return world.size == 1 && source->launcher.size > 1 ? (struct ct_world){0} : world;
}

static struct ct_world by_launcher(const struct ct_source *source)
{
    return source->launcher;
}

/* A rank's helper processes inherit its launcher's variables, and must not take its number. */
static struct ct_world by_launcher_if_communicating(const struct ct_source *source)
{
    return communicates(source) ? source->launcher : (struct ct_world){0};
}

static struct ct_world by_largest_comm(const struct ct_source *source)
{
    const struct ct_object *largest = NULL;
    for (ptrdiff_t i = 0; i < arrlen(source->objects); i++) {
        const struct ct_object *object = &source->objects[i];
        if (object->library != CT_LIBRARY_MPI && object->size > (largest != NULL ? largest->size : 1))
            largest = object;
    }
    if (largest == NULL)
        return source->worlds[CT_LIBRARY_NVSHMEM];

    /* A process that drives several GPUs is several members, but one rank. */
    struct ct_table members = {0};
    for (ptrdiff_t i = 0; i < arrlen(source->objects); i++) {
        struct ct_object *object = &source->objects[i];
        if (object->library == largest->library && object->key == largest->key)
            *ct_table_place(&members, (struct ct_key){.low = object->rank}) = object;
    }
    uint32_t share = members.count > 0 ? (uint32_t)members.count : 1;
    ct_table_free(&members);
    return (struct ct_world){(int32_t)(largest->rank / share), (int32_t)((largest->size + share - 1) / share)};
}

static void assign(struct ct_trace *trace, struct ct_table *taken, struct ct_world (*rule)(const struct ct_source *))
{
    for (ptrdiff_t i = 0; i < arrlen(trace->sources); i++) {
        struct ct_source *source = &trace->sources[i];
        struct ct_world world = source->rank < 0 ? rule(source) : (struct ct_world){0};
        if (world.size == 0)
            continue;
        void **holder = ct_table_place(taken, (struct ct_key){.low = (uint64_t)world.rank});
        if (*holder != NULL)
            continue;
        *holder = source;
        source->rank = world.rank;
        if (world.size > trace->info.rank_count)
            trace->info.rank_count = world.size;
    }
}

static void report_renumbered(struct ct_trace *trace, struct ct_source *source)
{
    struct ct_world own = by_mpi(source).size > 1 ? by_mpi(source) : by_launcher_if_communicating(source);
    if (own.size > 0 && own.rank != source->rank)
        ct_trace_add_problem(trace, source,
                             (struct ct_problem_count){
                                 .message = "Several processes claim the same rank, as after a restart or when two "
                                            "jobs share a folder; these got new numbers."});
}

static void report_absent(struct ct_trace *trace, const struct ct_table *taken, int32_t claimed)
{
    int32_t *absent = NULL;
    for (int32_t rank = 0; rank < claimed; rank++)
        if (ct_table_get(taken, (struct ct_key){.low = (uint64_t)rank}) == NULL)
            arrput(absent, rank);
    if (absent != NULL)
        ct_trace_add_job_problem(trace,
                                 "Some ranks are absent: they left no journal here. They were not traced, made no "
                                 "traced call, or wrote to another folder, which you can name as well.",
                                 absent, arrlenu(absent));
    arrfree(absent);
}

static int compare_ranks(const void *a, const void *b)
{
    return ((const struct ct_source *)a)->rank - ((const struct ct_source *)b)->rank;
}

void ct_trace_assign_ranks(struct ct_trace *trace)
{
    struct ct_table taken = {0};
    assign(trace, &taken, by_mpi);
    assign(trace, &taken, by_launcher_if_communicating);
    assign(trace, &taken, by_largest_comm);
    assign(trace, &taken, by_launcher);
    report_absent(trace, &taken, trace->info.rank_count);
    ct_table_free(&taken);

    for (ptrdiff_t i = 0; i < arrlen(trace->sources); i++) {
        if (trace->sources[i].rank < 0)
            trace->sources[i].rank = trace->info.rank_count++;
        report_renumbered(trace, &trace->sources[i]);
    }
    qsort(trace->sources, arrlenu(trace->sources), sizeof(*trace->sources), compare_ranks);
}
