#include "interpose/mpi/define.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#include "interpose/mpi/datatype.h"
#include "lib/record/record.h"

#define MAX_DIMENSIONS 32
#define MAX_SESSIONS 64

static atomic_bool world_is_open;
static _Atomic ct_mpi_handle sessions[MAX_SESSIONS];

static uint64_t mix(uint64_t seed, uint64_t value)
{
    return XXH64(&value, sizeof value, seed);
}

/* The caller frees the group. None is kept, since libraries complain of groups that outlive them. */
static bool world_group(ct_mpi_handle *group)
{
    *group = 0;
    if (atomic_load(&world_is_open))
        return ct_mpi.ask.Comm_group(ct_mpi.constants[CT_MPI_COMM_WORLD], group) == 0;
    for (size_t i = 0; i < MAX_SESSIONS && ct_mpi.ask.Group_from_session_pset != NULL; i++) {
        ct_mpi_handle session = atomic_load(&sessions[i]);
        if (session != 0)
            return ct_mpi.ask.Group_from_session_pset(session, "mpi://WORLD", group) == 0;
    }
    return false;
}

static void record_place_in_world(void)
{
    ct_mpi_handle world;
    int rank = 0;
    int size = 0;
    if (!world_group(&world))
        return;
    if (ct_mpi.ask.Group_rank(world, &rank) == 0 && ct_mpi.ask.Group_size(world, &size) == 0)
        ct_record_world(CT_LIBRARY_MPI, rank, size);
    ct_mpi.ask.Group_free(&world);
}

/* The size is the communicator's: MPICH 5.0 gives a topology that leaves ranks out the whole group of its parent. */
static bool read_group(uint64_t comm, bool remote, ct_mpi_handle world, struct ct_mpi_members *members)
{
    int size = 0;
    ct_mpi_handle group = 0;
    if ((remote ? ct_mpi.ask.Comm_remote_size : ct_mpi.ask.Comm_size)(comm, &size) != 0 ||
        (remote ? ct_mpi.ask.Comm_remote_group : ct_mpi.ask.Comm_group)(comm, &group) != 0)
        return false;
    bool done = ct_mpi_members_of(group, size, world, members);
    ct_mpi.ask.Group_free(&group);
    return done;
}

bool ct_mpi_read_members(ct_mpi_handle group, int most, struct ct_mpi_members *members)
{
    int size = 0;
    ct_mpi_handle world;
    if (ct_mpi_handle_value(group) == ct_mpi.constants[CT_MPI_GROUP_NULL] || ct_mpi.ask.Group_size(group, &size) != 0 ||
        size > most || !world_group(&world))
        return false;
    bool done = ct_mpi_members_of(group, size, world, members);
    ct_mpi.ask.Group_free(&world);
    return done;
}

/* Of two groups, the one whose leader has the lower world rank is the first. */
static bool read_communicator(uint64_t comm, struct ct_mpi_object *object)
{
    *object = (struct ct_mpi_object){.kind = CT_OBJECT_COMMUNICATOR};
    ct_mpi_handle world;
    if (!world_group(&world))
        return false;
    int inter = 0;
    bool done = ct_mpi.ask.Comm_rank(comm, &object->rank) == 0 && ct_mpi.ask.Comm_test_inter(comm, &inter) == 0 &&
                read_group(comm, false, world, &object->local) &&
                (!inter || read_group(comm, true, world, &object->remote));
    ct_mpi.ask.Group_free(&world);
    if (done && inter) {
        bool second = (uint32_t)object->local.runs[0].first > (uint32_t)object->remote.runs[0].first;
        object->flags = CT_OBJECT_INTER | (second ? CT_OBJECT_SECOND_GROUP : 0);
    }
    return done;
}

static uint64_t hash_groups(const struct ct_mpi_object *object, uint64_t seed)
{
    bool second = (object->flags & CT_OBJECT_SECOND_GROUP) != 0;
    uint64_t first = ct_mpi_members_hash(second ? &object->remote : &object->local, seed);
    return ct_mpi_members_hash(second ? &object->local : &object->remote, first);
}

/* It also has room for as many weights. Without memory, the communicator has no neighbours. */
static int *list_neighbours(struct ct_mpi_object *object, int sources, int targets)
{
    int *ranks = calloc(2 * ((size_t)sources + (size_t)targets) + 1, sizeof *ranks);
    if (ranks != NULL)
        object->neighbours = (struct ct_mpi_neighbours){sources, targets, ranks};
    return ranks;
}

static void mirror_neighbours(struct ct_mpi_neighbours *neighbours)
{
    if (neighbours->ranks != NULL)
        memcpy(neighbours->ranks + neighbours->sources, neighbours->ranks, (size_t)neighbours->sources * sizeof(int));
}

static void read_grid(uint64_t comm, struct ct_mpi_object *object)
{
    int count = 0;
    int sizes[MAX_DIMENSIONS];
    int periodic[MAX_DIMENSIONS];
    int place[MAX_DIMENSIONS];
    if (ct_mpi.ask.Cartdim_get(comm, &count) != 0 || count < 1 || count > MAX_DIMENSIONS ||
        ct_mpi.ask.Cart_get(comm, count, sizes, periodic, place) != 0)
        return;

    uint64_t words[1 + 2 * MAX_DIMENSIONS] = {object->key};
    int *ranks = list_neighbours(object, 2 * count, 2 * count);
    for (int i = 0; i < count; i++) {
        words[1 + 2 * i] = (uint64_t)sizes[i];
        words[2 + 2 * i] = periodic[i] != 0;
        if (ranks != NULL)
            ct_mpi.ask.Cart_shift(comm, i, 1, &ranks[2 * (size_t)i], &ranks[2 * (size_t)i + 1]);
    }
    mirror_neighbours(&object->neighbours);
    ct_record_define(CT_DEFINE_TOPOLOGY, words, 1 + 2 * (size_t)count, NULL);
}

static void read_topology(uint64_t comm)
{
    struct ct_mpi_object *object = ct_mpi_registry_find(comm);
    int topology = 0;
    if (object == NULL || (object->flags & CT_OBJECT_INTER) || ct_mpi.ask.Topo_test(comm, &topology) != 0)
        return;
    int sources = 0;
    int targets = 0;
    if (topology == ct_mpi.layout.cart) {
        read_grid(comm, object);
    } else if (topology == ct_mpi.layout.graph) {
        ct_mpi.ask.Graph_neighbors_count(comm, object->rank, &sources);
        int *ranks = list_neighbours(object, sources, sources);
        if (ranks != NULL && sources > 0)
            ct_mpi.ask.Graph_neighbors(comm, object->rank, sources, ranks);
        mirror_neighbours(&object->neighbours);
    } else if (topology == ct_mpi.layout.dist_graph) {
        ct_mpi.ask.Dist_graph_neighbors_count(comm, &sources, &targets, &(int){0});
        int *ranks = list_neighbours(object, sources, targets);
        if (ranks != NULL && sources + targets > 0) {
            int *weights = ranks + sources + targets;
            ct_mpi.ask.Dist_graph_neighbors(comm, sources, ranks, weights, targets, ranks + sources, weights + sources);
        }
    }
}

static void report_unknown(void)
{
    ct_record_warning("cannot list the members of a new MPI communicator, window or file, so its operations have no "
                      "peers. The process may be short of memory");
}

static void give_up(uint64_t handle, struct ct_mpi_object *object)
{
    ct_mpi_members_free(&object->local);
    ct_mpi_members_free(&object->remote);
    free(object->neighbours.ranks);
    ct_mpi_registry_remove(handle);
    report_unknown();
}

static void publish(uint64_t handle, struct ct_mpi_object *object, const struct ct_mpi_object *parent, const char *name)
{
    bool second = (object->flags & CT_OBJECT_SECOND_GROUP) != 0;
    const uint64_t words[] = {CT_LIBRARY_MPI,
                              object->kind,
                              handle,
                              object->key,
                              (uint64_t)object->local.size,
                              (uint64_t)object->rank,
                              parent != NULL ? parent->key : 0,
                              object->flags,
                              (uint64_t)object->remote.size};
    ct_record_define(CT_DEFINE_OBJECT, words, CT_LENGTH(words), name);
    ct_mpi_members_define(&object->local, object->key, second);
    ct_mpi_members_define(&object->remote, object->key, !second);
    if (!ct_mpi_registry_add(handle, object))
        report_unknown();
}

/* `seed` is the same in all members. Unless it is `unique`, objects that share it are told apart by their order. */
static void define_communicator(uint64_t comm, const struct ct_mpi_object *parent, uint64_t seed, bool unique,
                                uint32_t flags, const char *name)
{
    if (ct_mpi_is(comm, CT_MPI_COMM_NULL))
        return;
    int saved_errno = errno;
    struct ct_mpi_object object;
    if (read_communicator(comm, &object)) {
        object.flags |= flags;
        object.key = hash_groups(&object, seed);
        if (!unique)
            object.key = mix(object.key, ct_mpi_registry_occurrence(object.key));
        /* The two sides of a new inter-communicator come from different parents. */
        publish(comm, &object, unique || !(object.flags & CT_OBJECT_INTER) ? parent : NULL, name);
        read_topology(comm);
    } else {
        give_up(comm, &object);
    }
    errno = saved_errno;
}

void ct_mpi_define_child(uint64_t comm, uint64_t parent)
{
    struct ct_mpi_object *from = ct_mpi_registry_find(parent);
    define_communicator(comm, from, from != NULL ? mix(from->key, ++from->children) : 0, from != NULL, 0, NULL);
}

void ct_mpi_define_agreed(uint64_t comm, uint64_t parent, int tag, const char *text)
{
    const struct ct_mpi_object *from = ct_mpi_registry_find(parent);
    uint64_t seed = mix(from != NULL ? ~from->key : 0, (uint64_t)tag);
    define_communicator(comm, from, text != NULL ? XXH64(text, strlen(text), seed) : seed, false, 0, NULL);
}

void ct_mpi_define_copy(enum ct_object_kind kind, uint64_t handle, uint64_t parent, const char *name)
{
    struct ct_mpi_object *from = ct_mpi_registry_find(parent);
    if (from == NULL)
        return;
    struct ct_mpi_object object = {.key = mix(from->key, ++from->children),
                                   .kind = kind,
                                   .flags = from->flags & (CT_OBJECT_INTER | CT_OBJECT_SECOND_GROUP),
                                   .rank = from->rank,
                                   .view = {.unit = 1}};
    struct ct_mpi_neighbours around = from->neighbours;
    if (around.ranks != NULL && list_neighbours(&object, around.sources, around.targets) != NULL)
        memcpy(object.neighbours.ranks, around.ranks, ((size_t)around.sources + (size_t)around.targets) * sizeof(int));
    if (ct_mpi_members_copy(&from->local, &object.local) && ct_mpi_members_copy(&from->remote, &object.remote))
        publish(handle, &object, from, name);
    else
        give_up(handle, &object);
}

void ct_mpi_define_name(uint64_t handle, const char *name)
{
    const struct ct_mpi_object *object = ct_mpi_registry_find(handle);
    if (object != NULL && name != NULL)
        ct_record_define(CT_DEFINE_NAME, &object->key, 1, name);
}

void ct_mpi_define_world(void)
{
    if (atomic_exchange(&world_is_open, true))
        return;
    record_place_in_world();
    define_communicator(ct_mpi.constants[CT_MPI_COMM_WORLD], NULL, 1, true, CT_OBJECT_WORLD, "MPI_COMM_WORLD");
    define_communicator(ct_mpi.constants[CT_MPI_COMM_SELF], NULL, 2, true, CT_OBJECT_SELF, "MPI_COMM_SELF");
    ct_mpi_handle parent = 0;
    if (ct_mpi.ask.Comm_get_parent(&parent) == 0)
        define_communicator(parent, NULL, 3, true, 0, "MPI_COMM_PARENT");
}

void ct_mpi_world_closing(void)
{
    atomic_store(&world_is_open, false);
}

static void replace_session(ct_mpi_handle old, ct_mpi_handle new)
{
    for (size_t i = 0; i < MAX_SESSIONS; i++) {
        ct_mpi_handle expected = old;
        if (atomic_compare_exchange_strong(&sessions[i], &expected, new))
            return;
    }
}

void ct_mpi_session_opened(ct_mpi_handle session)
{
    atomic_store(&ct_mpi_has_sessions, true);
    replace_session(0, session);
    record_place_in_world();
}

void ct_mpi_session_closing(ct_mpi_handle session)
{
    replace_session(session, 0);
}
