/* Joins each process's view of a communicator, window, file or team into one object. */
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/model/state.h"

#define MAX_DIMENSIONS 64

struct joiner {
    struct ct_trace *trace;
    struct ct_map by_key; /* to the first object that joined */
    uint32_t member_count;
    const struct ct_process **by_rank;
    uint32_t foreign_worlds; /* libraries that number the processes in their own way */
};

static struct ct_member *members_of(const struct ct_comm *comm)
{
    return (struct ct_member *)comm->members;
}

static struct ct_key key_of(const struct ct_recording *recording, const struct ct_binding *object)
{
    /* Nothing makes the keys of one-member objects differ between processes. */
    bool is_private = object->size + object->remote_size == 1;
    return (struct ct_key){ct_word_pair(object->library, is_private ? recording->process->index + 1 : 0), object->key};
}

static uint32_t first_group_size(const struct ct_binding *object)
{
    return object->flags & CT_OBJECT_SECOND_GROUP ? object->remote_size : object->size;
}

static uint32_t add_comm(struct joiner *joiner, const struct ct_binding *object)
{
    struct ct_trace *trace = joiner->trace;
    uint32_t size = object->size + object->remote_size;
    struct ct_member *members = ct_trace_allocate(trace, size, sizeof(*members) + sizeof(bool));
    for (uint32_t i = 0; i < size; i++)
        members[i].rank = -1;
    struct ct_comm comm = {.index = (uint32_t)arrlen(trace->comms),
                           .library = object->library,
                           .kind = object->kind,
                           .flags = object->flags & ~(uint32_t)CT_OBJECT_SECOND_GROUP,
                           .name = object->name,
                           .members = members,
                           .size = size,
                           .first_group_size = first_group_size(object)};
    struct ct_comm_state state = {
        .key = object->key + object->library, .first_member = joiner->member_count, .joined = (bool *)(members + size)};
    arrput(trace->comms, comm);
    arrput(trace->comm_states, state);
    joiner->member_count += size;
    return comm.index;
}

static bool take_place(struct ct_trace *trace, const struct ct_recording *recording, uint32_t index,
                       struct ct_binding *object)
{
    const struct ct_comm *comm = &trace->comms[index];
    struct ct_comm_state *state = &trace->comm_states[index];
    if (comm->size != object->size + object->remote_size || comm->first_group_size != first_group_size(object) ||
        comm->kind != object->kind)
        return false;
    uint32_t self = object->rank + (object->flags & CT_OBJECT_SECOND_GROUP ? comm->first_group_size : 0);
    if (state->joined[self] && comm->members[self].process != recording->process)
        return false;
    state->joined_count += !state->joined[self];
    state->joined[self] = true;
    members_of(comm)[self] = (struct ct_member){recording->rank, recording->process};
    object->comm_number = index + 1;
    object->self = (int32_t)self;
    return true;
}

static bool join(struct joiner *joiner, const struct ct_recording *recording, struct ct_binding *object)
{
    const struct ct_binding *first = ct_map_get(&joiner->by_key, key_of(recording, object));
    if (first != NULL)
        return take_place(joiner->trace, recording, first->comm_number - 1, object);
    if (object->size + object->remote_size > CT_MAX_MEMBERS - joiner->member_count)
        return false;
    *ct_map_place(&joiner->by_key, key_of(recording, object)) = object;
    return take_place(joiner->trace, recording, add_comm(joiner, object), object);
}

static void list_member(struct joiner *joiner, const struct ct_comm *comm, uint32_t position, int64_t rank)
{
    if (comm->members[position].rank < 0 && rank >= 0 && rank < joiner->trace->info.rank_count &&
        !(joiner->foreign_worlds & 1U << comm->library))
        members_of(comm)[position] = (struct ct_member){(int32_t)rank, joiner->by_rank[rank]};
}

/* Only members without a journal need the lists, and one whole list is enough. */
static void apply_members(struct joiner *joiner, const struct ct_comm *comm, const struct ct_binding_fact *fact)
{
    struct ct_comm_state *state = &joiner->trace->comm_states[comm->index];
    if (state->joined_count == comm->size || fact->words[2] >= comm->size)
        return;
    uint32_t end = fact->words[1] ? comm->size : comm->first_group_size;
    uint32_t position = (uint32_t)fact->words[2] + (fact->words[1] ? comm->first_group_size : 0);
    for (const uint64_t *run = fact->words + 3; run < fact->words + fact->word_count; run += 3)
        for (uint64_t i = 0; i < run[1] && position < end && state->listed_count < 4 * comm->size; i++) {
            list_member(joiner, comm, position++, (int32_t)(run[0] + i * run[2]));
            state->listed_count++;
        }
}

static void apply_topology(struct ct_trace *trace, struct ct_comm *comm, const struct ct_binding_fact *fact)
{
    size_t count = fact->word_count / 2;
    if (comm->dimensions != NULL || count == 0 || count > MAX_DIMENSIONS)
        return;
    struct ct_dimension dimensions[MAX_DIMENSIONS];
    uint64_t cells = 1;
    for (size_t i = 0; i < count && cells <= comm->size; i++) {
        dimensions[i] = (struct ct_dimension){(uint32_t)fact->words[1 + 2 * i], fact->words[2 + 2 * i] != 0};
        cells *= dimensions[i].size;
    }
    if (cells != comm->size)
        return;
    comm->dimensions =
        memcpy(ct_trace_allocate(trace, count, sizeof(*dimensions)), dimensions, count * sizeof(*dimensions));
    comm->dimension_count = (uint32_t)count;
}

static void apply_fact(struct joiner *joiner, const struct ct_recording *recording, const struct ct_binding *object,
                       const struct ct_binding_fact *fact)
{
    struct ct_comm *comm = &joiner->trace->comms[object->comm_number - 1];
    struct ct_comm_state *state = &joiner->trace->comm_states[comm->index];
    if (fact->kind == CT_DEFINE_MEMBERS) {
        apply_members(joiner, comm, fact);
    } else if (fact->kind == CT_DEFINE_TOPOLOGY) {
        apply_topology(joiner->trace, comm, fact);
    } else if (fact->text[0] != '\0' && (state->named_by == NULL || state->named_by == recording)) {
        comm->name = fact->text;
        state->named_by = recording;
    }
}

/* Facts and parents name objects by key alone, so they are looked up among the process's own. */
static void apply_own_view(struct joiner *joiner, const struct ct_recording *recording)
{
    struct ct_map own = {0};
    for (ptrdiff_t i = 0; i < arrlen(recording->objects); i++) {
        struct ct_binding *object = &recording->objects[i];
        if (object->comm_number == 0)
            continue;
        const struct ct_binding *parent =
            object->parent_key != 0 ? ct_map_get(&own, (struct ct_key){.low = object->parent_key}) : NULL;
        struct ct_comm *comm = &joiner->trace->comms[object->comm_number - 1];
        if (comm->parent == NULL && parent != NULL && parent->comm_number < object->comm_number)
            comm->parent = &joiner->trace->comms[parent->comm_number - 1];
        *ct_map_place(&own, (struct ct_key){.low = object->key}) = object;
    }
    for (ptrdiff_t i = 0; i < arrlen(recording->facts); i++) {
        const struct ct_binding *object = ct_map_get(&own, (struct ct_key){.low = recording->facts[i].words[0]});
        if (object != NULL)
            apply_fact(joiner, recording, object, &recording->facts[i]);
    }
    ct_map_free(&own);
}

/* NCCL lists no members. One as large as the job, whose known members sit at their own ranks, is taken for the job. */
static bool follows_the_job(const struct ct_trace *trace, const struct ct_comm *comm)
{
    if (comm->flags & CT_OBJECT_WORLD)
        return true;
    if (comm->library != CT_LIBRARY_NCCL || comm->size != (uint32_t)trace->info.rank_count)
        return false;
    for (uint32_t i = 0; i < comm->size; i++)
        if (comm->members[i].rank >= 0 && comm->members[i].rank != (int32_t)i)
            return false;
    return true;
}

static void finish_comm(struct joiner *joiner, struct ct_comm *comm)
{
    static const char *const kinds[] = {"communicator", "window", "file"};
    struct ct_trace *trace = joiner->trace;
    if (follows_the_job(trace, comm))
        for (uint32_t i = 0; i < comm->size; i++)
            list_member(joiner, comm, i, i);
    if (comm->name[0] == '\0') {
        char name[64];
        snprintf(name, sizeof(name), "%s %s %u", ct_library_name(comm->library),
                 comm->library == CT_LIBRARY_NVSHMEM ? "team" : kinds[comm->kind], comm->index);
        comm->name = ct_trace_intern(trace, name, strlen(name));
    }
}

static void join_all(struct joiner *joiner, struct ct_recording *recording)
{
    joiner->by_rank[recording->rank] = recording->process;
    for (unsigned library = 0; library < CT_LIBRARY_COUNT; library++)
        if (recording->worlds[library].size > 1 && recording->worlds[library].rank != recording->rank)
            joiner->foreign_worlds |= 1U << library;
    struct ct_warning_count refused = {.message = "Communicators that contradict those of other ranks, or pass the "
                                                  "reader's limits, were left out ({} in all); their operations are "
                                                  "not paired."};
    for (ptrdiff_t i = 0; i < arrlen(recording->objects); i++)
        refused.count += recording->objects[i].size > 0 && !join(joiner, recording, &recording->objects[i]);
    if (refused.count > 0)
        ct_trace_add_warning(joiner->trace, recording, refused);
}

void ct_trace_build_comms(struct ct_trace *trace)
{
    struct joiner joiner = {.trace = trace,
                            .by_rank = ct_memory_allocate((size_t)trace->info.rank_count, sizeof(void *))};
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++)
        join_all(&joiner, &trace->recordings[i]);
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        apply_own_view(&joiner, recording);
        for (ptrdiff_t j = 0; j < arrlen(recording->objects); j++)
            if (recording->objects[j].comm_number != 0)
                recording->objects[j].comm = &trace->comms[recording->objects[j].comm_number - 1];
        for (ptrdiff_t j = 0; j < arrlen(recording->facts); j++)
            free(recording->facts[j].words);
        arrfree(recording->facts);
    }
    for (ptrdiff_t i = 0; i < arrlen(trace->comms); i++)
        finish_comm(&joiner, &trace->comms[i]);
    trace->info.comms = trace->comms;
    trace->info.comm_count = arrlenu(trace->comms);
    ct_map_free(&joiner.by_key);
    free(joiner.by_rank);
}
