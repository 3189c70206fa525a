/* Refuses to make one trace of the journals of two jobs, which would show faults that neither job had.
 *
 * Each journal holds the id of its job. Two cases need more than comparing those:
 *  - Processes that were started by hand on several hosts have different ids. They are one job if they share an NCCL
 *    communicator, since its key comes from an id that NCCL draws anew for every job.
 *  - Some launchers give two attempts the same id. These lie in two folders, and have a rank in common or have
 *    different NCCL communicators of all ranks. */
#include <stb/stb_ds.h>

#include "lib/model/state.h"

/* The journals in one folder that have one id. */
struct part {
    const struct ct_recording *first;
    struct part *joined; /* leads to the part that stands for all that share a communicator; NULL in that one */
    bool has_whole_comm;
};

static struct part *leader_of(struct part *part)
{
    for (; part->joined != NULL; part = part->joined)
        if (part->joined->joined != NULL)
            part->joined = part->joined->joined;
    return part;
}

static void join_by_comms(struct ct_map *comms, struct part *part, const struct ct_recording *recording)
{
    for (ptrdiff_t i = 0; i < arrlen(recording->objects); i++) {
        const struct ct_binding *object = &recording->objects[i];
        if (object->library != CT_LIBRARY_NCCL || object->size < 2)
            continue;
        part->has_whole_comm |= object->size == (uint32_t)recording->launcher.size;
        void **holder = ct_map_place(comms, (struct ct_key){.low = object->key});
        if (*holder == NULL)
            *holder = part;
        if (leader_of(*holder) != leader_of(part))
            leader_of(part)->joined = leader_of(*holder);
    }
}

/* Parts that have the same id are one job, unless their communicators show two attempts. */
static void join_by_ids(const struct ct_map *parts)
{
    struct ct_map ids = {0};
    for (size_t i = 0; i < parts->capacity; i++) {
        struct part *part = parts->entries[i].value;
        if (part == NULL)
            continue;
        void **place = ct_map_place(&ids, (struct ct_key){.low = part->first->job});
        struct part *other = *place != NULL ? *place : part;
        bool are_attempts = part->has_whole_comm && other->has_whole_comm;
        if (!are_attempts && leader_of(part) != leader_of(other))
            leader_of(part)->joined = leader_of(other);
        *place = other->has_whole_comm ? other : part;
    }
    ct_map_free(&ids);
}

static struct ct_key part_key(const struct ct_recording *recording)
{
    return (struct ct_key){(uintptr_t)recording->folder, recording->job};
}

static bool refuse(const struct ct_recording *one, const struct ct_recording *other, struct ct_error *error)
{
    if (one->folder == other->folder)
        return ct_error_set(error, 0,
                            "%s holds the journals of two jobs, such as process %u on %s and %u on %s; "
                            "give each job a folder of its own",
                            one->folder, one->pid, one->host_name, other->pid, other->host_name);
    return ct_error_set(error, 0, "%s and %s hold two different jobs; name together only the folders of one job",
                        one->folder, other->folder);
}

/* Takes the ranks of each id in turn. One that comes again in another folder belongs to another attempt. */
static const struct ct_recording *find_double(struct ct_map *ranks, struct ct_recording *recording)
{
    if (recording->launcher.size == 0)
        return NULL;
    void **place = ct_map_place(ranks, (struct ct_key){recording->job, (uint64_t)recording->launcher.rank});
    const struct ct_recording *holder = *place;
    *place = recording;
    return holder != NULL && holder->folder != recording->folder ? holder : NULL;
}

bool ct_trace_check_one_job(struct ct_trace *trace, struct ct_error *error)
{
    struct ct_map parts = {0};
    struct ct_map comms = {0};
    struct ct_map ranks = {0};
    bool ok = true;
    for (ptrdiff_t i = 0; ok && i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        if (recording->job == 0) /* Damage has taken its id. */
            continue;
        struct part *part = ct_map_obtain(&parts, part_key(recording), sizeof(*part));
        if (part->first == NULL)
            part->first = recording;
        join_by_comms(&comms, part, recording);
        const struct ct_recording *twin = find_double(&ranks, recording);
        ok = twin == NULL || refuse(twin, recording, error);
    }
    join_by_ids(&parts);

    struct part *first = NULL;
    for (ptrdiff_t i = 0; ok && i < arrlen(trace->recordings); i++) {
        struct part *part = ct_map_get(&parts, part_key(&trace->recordings[i]));
        first = first != NULL ? first : part;
        ok = part == NULL || leader_of(part) == leader_of(first) || refuse(first->first, part->first, error);
    }
    ct_map_free_all(&parts);
    ct_map_free(&comms);
    ct_map_free(&ranks);
    return ok;
}
