#include "lib/otf2/import/outline.h"

#include <limits.h>

#include "lib/base/file.h"
#include "lib/journal/builder.h"
#include "lib/model/state.h"

#define MEMBERS_PER_RECORD 64

/* One process's place in a communicator, window or file. */
struct seat {
    uint64_t handle;
    uint32_t position;
    bool lists_members;
};

static int32_t rank_of_member(const struct ct_archive *archive, const struct ct_archive_group *group, uint32_t position)
{
    const struct ct_archive_process *process =
        ct_archive_process_of(archive, ct_archive_member(archive, group, position));
    return process != NULL ? process->rank : -1;
}

static void find_seats(const struct ct_archive *archive, struct ct_archive_location **const *locations, uint64_t handle,
                       struct seat **seats)
{
    const struct ct_archive_group *group = ct_archive_members(archive, handle);
    if (group == NULL || group->is_of_twin)
        return;
    for (int32_t rank = 0; group->type == OTF2_GROUP_TYPE_COMM_SELF && rank < archive->rank_count; rank++)
        arrput(seats[rank], ((struct seat){.handle = handle}));
    bool is_listed = false;
    for (uint32_t i = 0; group->type != OTF2_GROUP_TYPE_COMM_SELF && i < group->size; i++) {
        int32_t rank = rank_of_member(archive, group, i);
        if (rank >= 0 && locations[rank] != NULL) {
            arrput(seats[rank], ((struct seat){handle, i, !is_listed}));
            is_listed = true;
        }
    }
}

static void list_members(const struct ct_archive *archive, const struct ct_archive_group *group, uint64_t key,
                         struct ct_builder *builder)
{
    for (uint32_t position = 0; position < group->size;) {
        uint64_t words[3 + 3 * MEMBERS_PER_RECORD] = {key, 0, position};
        size_t count = 3;
        for (; count < CT_LENGTH(words) && position < group->size; count += 3) {
            words[count] = (uint64_t)(int64_t)rank_of_member(archive, group, position++);
            words[count + 1] = 1;
        }
        ct_builder_define(builder, 0, CT_DEFINE_MEMBERS, words, count, NULL);
    }
}

static void define_seat(const struct ct_archive *archive, struct seat seat, int32_t rank, struct ct_builder *builder)
{
    const struct ct_archive_group *group = ct_archive_members(archive, seat.handle);
    enum ct_archive_table table = seat.handle >> 32;
    const struct ct_archive_comm *comm = ct_archive_find(archive, table, (uint32_t)seat.handle);
    enum ct_library library = group->paradigm == OTF2_PARADIGM_SHMEM  ? CT_LIBRARY_NVSHMEM
                              : group->paradigm == OTF2_PARADIGM_CUDA ? CT_LIBRARY_NCCL
                                                                      : CT_LIBRARY_MPI;
    const char *name = ct_archive_string(archive, comm->name);
    /* A team of NVSHMEM is written both as a communicator and as a window. */
    bool is_team = library == CT_LIBRARY_NVSHMEM && table == CT_ARCHIVE_WINDOWS;
    enum ct_object_kind kind = table == CT_ARCHIVE_COMMS || is_team ? CT_OBJECT_COMMUNICATOR
                               : table == CT_ARCHIVE_WINDOWS        ? CT_OBJECT_WINDOW
                                                                    : CT_OBJECT_FILE;
    bool is_self = group->type == OTF2_GROUP_TYPE_COMM_SELF;
    uint64_t key = (is_team ? ct_archive_handle(CT_ARCHIVE_COMMS, comm->parent) : seat.handle) |
                   (is_self ? (uint64_t)(rank + 1) << 40 : 0);
    uint64_t flags = is_self                                                            ? CT_OBJECT_SELF
                     : table == CT_ARCHIVE_COMMS && strcmp(name, "MPI_COMM_WORLD") == 0 ? CT_OBJECT_WORLD
                                                                                        : 0;
    uint64_t words[] = {library, kind, seat.handle, key, is_self ? 1 : group->size, seat.position, 0, flags};
    ct_builder_define(builder, 0, CT_DEFINE_OBJECT, words, CT_LENGTH(words), strndupa(name, 1024));
    if (seat.lists_members && !is_team)
        list_members(archive, group, key, builder);
}

static void write_process(const struct ct_archive *archive, int32_t rank, struct ct_archive_location *const *locations,
                          const struct seat *seats, const char *folder)
{
    const struct ct_archive_process *process = ct_archive_process_of(archive, locations[0]->id);
    const OTF2_StringRef *node = ct_archive_find(archive, CT_ARCHIVE_NODES, process->node);
    char host[NAME_MAX];
    ct_file_name_after(node != NULL && *ct_archive_string(archive, *node) != '\0' ? ct_archive_string(archive, *node)
                                                                                  : "unknown",
                       sizeof host, host);
    struct ct_builder *builder = ct_builder_open(folder, host, rank, archive->rank_count);
    for (unsigned i = 1; i < arrlenu(locations) && !locations[i]->is_stream && i < CT_MAX_THREADS; i++)
        ct_builder_thread(builder, i);
    for (size_t i = 0; i < arrlenu(seats); i++)
        define_seat(archive, seats[i], rank, builder);
    ct_builder_close(builder, 0, true);
}

void ct_import_write_outline(const struct ct_archive *archive, struct ct_archive_location **const *locations,
                             const char *folder)
{
    struct seat **seats = ct_memory_allocate((size_t)archive->rank_count, sizeof(struct seat *));
    for (size_t i = 0; i < arrlenu(archive->handles); i++)
        find_seats(archive, locations, archive->handles[i], seats);
    for (int32_t rank = 0; rank < archive->rank_count; rank++) {
        if (locations[rank] != NULL)
            write_process(archive, rank, locations[rank], seats[rank], folder);
        arrfree(seats[rank]);
    }
    free(seats);
}
