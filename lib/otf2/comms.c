/* Numbers and defines communicators, with their groups and topologies, and the windows and files that rest on them. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/format/format.h"
#include "lib/otf2/definer.h"

#define NONE OTF2_UNDEFINED_UINT32
#define MPI_IO 0

struct comm_definer {
    struct ct_otf2_definer *definer;
    const struct ct_otf2_conversion *conversion;
    struct ct_map
        homes; /* from a communicator, twin and member to the place of its stream in CUDA's list of locations */
    struct ct_map groups; /* by paradigm and members */
    uint32_t dimension_count, topology_count;
};

static bool has_members_of_parent(const struct ct_comm *comm)
{
    const struct ct_comm *parent = comm->parent;
    if (!parent || parent->size != comm->size)
        return false;
    for (uint32_t i = 0; i < comm->size; i++)
        if (comm->members[i].rank != parent->members[i].rank)
            return false;
    return true;
}

void ct_otf2_number_comms(struct ct_otf2_conversion *conversion)
{
    const struct ct_trace_info *info = conversion->info;
    struct ct_otf2_refs next = {0};
    uint32_t most_unknown = 0;
    for (size_t i = 0; i < info->comm_count; i++) {
        const struct ct_comm *comm = &info->comms[i];
        bool borrows = comm->kind != CT_OBJECT_COMMUNICATOR && has_members_of_parent(comm);
        bool is_window = comm->kind == CT_OBJECT_WINDOW || comm->library == CT_LIBRARY_NVSHMEM;
        struct ct_otf2_refs refs = {.comm = borrows ? conversion->refs[comm->parent->index].comm : next.comm++,
                                    .window = is_window ? next.window++ : NONE,
                                    .file = comm->kind == CT_OBJECT_FILE ? next.file++ : NONE,
                                    .borrows_comm = borrows};
        arrput(conversion->refs, refs);
        uint32_t unknown = 0;
        for (uint32_t member = 0; member < comm->size; member++)
            unknown += comm->members[member].rank < 0;
        most_unknown = unknown > most_unknown ? unknown : most_unknown;
    }
    conversion->comm_count = next.comm;
    conversion->rank_count = (uint32_t)info->rank_count + most_unknown;
}

static OTF2_Paradigm paradigm_of(const struct comm_definer *self, const struct ct_comm *comm)
{
    if (comm->library == CT_LIBRARY_NCCL && !self->conversion->options->nccl_as_mpi)
        return OTF2_PARADIGM_CUDA;
    return comm->library == CT_LIBRARY_NVSHMEM ? OTF2_PARADIGM_SHMEM : OTF2_PARADIGM_MPI;
}

/* Every paradigm's list of locations begins with the ranks. CUDA's goes on with the streams that NCCL used. */
static void define_location_lists(struct comm_definer *self)
{
    const struct ct_otf2_conversion *conversion = self->conversion;
    bool used[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < conversion->info->comm_count; i++)
        used[paradigm_of(self, &conversion->info->comms[i])] = true;

    uint64_t *locations = NULL;
    for (uint32_t rank = 0; rank < conversion->rank_count; rank++)
        arrput(locations, ct_otf2_location_id(rank, 0));
    if (used[OTF2_PARADIGM_MPI])
        ct_otf2_define_group(self->definer, "", OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, locations);
    if (used[OTF2_PARADIGM_SHMEM])
        ct_otf2_define_group(self->definer, "", OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_SHMEM, locations);

    struct ct_map streams = {0};
    for (size_t i = 0; i < arrlenu(conversion->homes); i++) {
        struct ct_otf2_home home = conversion->homes[i];
        size_t position = conversion->rank_count + ct_map_number(&streams, (struct ct_key){.low = home.location});
        if (position == arrlenu(locations))
            arrput(locations, home.location);
        if (home.turn == 0 || home.twin != 0)
            ct_map_put_number(&self->homes, (struct ct_key){home.comm, ct_word_pair(home.twin, home.member)}, position);
    }
    ct_map_free(&streams);
    if (used[OTF2_PARADIGM_CUDA])
        ct_otf2_define_group(self->definer, "", OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_CUDA, locations);
    arrfree(locations);
}

/* Defines the group of the members from `first` up to `end`, unless an equal one is there already. */
static OTF2_GroupRef define_members(struct comm_definer *self, const struct ct_comm *comm, uint32_t twin,
                                    uint32_t first, uint32_t end)
{
    OTF2_Paradigm paradigm = paradigm_of(self, comm);
    uint64_t *members = NULL;
    uint32_t unknown = (uint32_t)self->conversion->info->rank_count;
    for (uint32_t i = 0; i < end; i++) {
        uint64_t position = comm->members[i].rank >= 0 ? (uint32_t)comm->members[i].rank : unknown++;
        if (paradigm == OTF2_PARADIGM_CUDA) {
            position = ct_map_get_number(&self->homes, (struct ct_key){comm->index, ct_word_pair(0, i)}, position);
            position = ct_map_get_number(&self->homes, (struct ct_key){comm->index, ct_word_pair(twin, i)}, position);
        }
        if (i >= first)
            arrput(members, position);
    }
    struct ct_key key = ct_key_of(members, arrlenu(members) * sizeof *members, 2U * paradigm + (twin != 0));
    if (ct_map_get(&self->groups, key) == NULL)
        ct_map_put_number(&self->groups, key,
                          ct_otf2_define_group(self->definer, twin != 0 ? CT_OTF2_TWIN_GROUP : "",
                                               OTF2_GROUP_TYPE_COMM_GROUP, paradigm, members));
    arrfree(members);
    return ct_map_get_number(&self->groups, key, 0);
}

static bool is_inter_comm(const struct comm_definer *self, const struct ct_comm *comm)
{
    return self->conversion->options->inter_comms && comm->flags & CT_OBJECT_INTER;
}

static void define_comm(struct comm_definer *self, const struct ct_comm *comm, OTF2_StringRef name)
{
    const struct ct_otf2_refs *refs = self->conversion->refs;
    OTF2_CommRef parent = comm->parent && !is_inter_comm(self, comm->parent) ? refs[comm->parent->index].comm : NONE;
    bool has_events = comm->library == CT_LIBRARY_MPI && comm->kind == CT_OBJECT_COMMUNICATOR &&
                      !(comm->flags & (CT_OBJECT_WORLD | CT_OBJECT_SELF));
    OTF2_CommFlag flags = has_events ? OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS : OTF2_COMM_FLAG_NONE;
    if (is_inter_comm(self, comm)) {
        OTF2_GroupRef first = define_members(self, comm, 0, 0, comm->first_group_size);
        OTF2_GroupRef second = define_members(self, comm, 0, comm->first_group_size, comm->size);
        OTF2_GlobalDefWriter_WriteInterComm(self->definer->out, refs[comm->index].comm, name, first, second, NONE,
                                            flags);
    } else {
        OTF2_GlobalDefWriter_WriteComm(self->definer->out, refs[comm->index].comm, name,
                                       define_members(self, comm, 0, 0, comm->size), parent, flags);
    }
}

static void define_twins(struct comm_definer *self)
{
    const struct ct_otf2_conversion *conversion = self->conversion;
    for (size_t i = 1; i < arrlenu(conversion->homes); i++) {
        const struct ct_otf2_home *home = &conversion->homes[i];
        if (home->twin == 0 || home->twin == home[-1].twin)
            continue;
        const struct ct_comm *comm = &conversion->info->comms[home->comm];
        OTF2_StringRef name = ct_otf2_define_string(self->definer, comm->name);
        OTF2_GlobalDefWriter_WriteComm(self->definer->out, ct_otf2_twin_ref(conversion, home), name,
                                       define_members(self, comm, home->twin, 0, comm->size),
                                       conversion->refs[home->comm].comm, OTF2_COMM_FLAG_NONE);
    }
}

static void define_topology(struct comm_definer *self, const struct ct_comm *comm, OTF2_StringRef name)
{
    OTF2_GlobalDefWriter *out = self->definer->out;
    uint8_t count = (uint8_t)comm->dimension_count;
    OTF2_CartDimensionRef dimensions[UINT8_MAX];
    for (uint8_t i = 0; i < count; i++) {
        dimensions[i] = self->dimension_count++;
        OTF2_GlobalDefWriter_WriteCartDimension(
            out, dimensions[i], ct_otf2_define_format(self->definer, "dimension %u", i), comm->dimensions[i].size,
            comm->dimensions[i].periodic ? OTF2_CART_PERIODIC_TRUE : OTF2_CART_PERIODIC_FALSE);
    }
    OTF2_CartTopologyRef topology = self->topology_count++;
    OTF2_GlobalDefWriter_WriteCartTopology(out, topology, name, self->conversion->refs[comm->index].comm, count,
                                           dimensions);

    /* MPI numbers the ranks of a grid with the last dimension running fastest. */
    uint32_t coordinates[UINT8_MAX] = {0};
    for (uint32_t rank = 0; rank < comm->size; rank++) {
        OTF2_GlobalDefWriter_WriteCartCoordinate(out, topology, rank, count, coordinates);
        for (int i = count - 1; i >= 0 && ++coordinates[i] >= comm->dimensions[i].size; i--)
            coordinates[i] = 0;
    }
}

static void define_file(struct comm_definer *self, struct ct_otf2_refs refs, OTF2_StringRef name)
{
    OTF2_GlobalDefWriter *out = self->definer->out;
    if (refs.file == 0) {
        OTF2_StringRef identification = ct_otf2_define_string(self->definer, "MPI-IO");
        OTF2_GlobalDefWriter_WriteIoParadigm(
            out, MPI_IO, identification, ct_otf2_define_string(self->definer, "MPI I/O"),
            OTF2_IO_PARADIGM_CLASS_PARALLEL, OTF2_IO_PARADIGM_FLAG_NONE, 0, NULL, NULL, NULL);
    }
    OTF2_GlobalDefWriter_WriteIoRegularFile(out, refs.file, name, 0);
    OTF2_GlobalDefWriter_WriteIoHandle(out, refs.file, name, refs.file, MPI_IO, OTF2_IO_HANDLE_FLAG_NONE, refs.comm,
                                       NONE);
}

void ct_otf2_define_comms(struct ct_otf2_definer *definer)
{
    struct comm_definer self = {.definer = definer, .conversion = definer->conversion};
    define_location_lists(&self);
    for (size_t i = 0; i < self.conversion->info->comm_count; i++) {
        const struct ct_comm *comm = &self.conversion->info->comms[i];
        struct ct_otf2_refs refs = self.conversion->refs[i];
        OTF2_StringRef name = ct_otf2_define_string(definer, comm->name);
        if (!refs.borrows_comm)
            define_comm(&self, comm, name);
        if (comm->dimension_count > 0 && comm->dimension_count <= UINT8_MAX)
            define_topology(&self, comm, name);
        if (refs.window != NONE)
            OTF2_GlobalDefWriter_WriteRmaWin(definer->out, refs.window, name, refs.comm,
                                             comm->kind == CT_OBJECT_WINDOW ? OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS
                                                                            : OTF2_RMA_WIN_FLAG_NONE);
        if (refs.file != NONE)
            define_file(&self, refs, name);
    }
    define_twins(&self);
    ct_map_free(&self.homes);
    ct_map_free(&self.groups);
}
