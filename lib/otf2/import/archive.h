/* The global definitions of an archive. No reference in them is trusted: looking one up may give NULL. */
#pragma once

#include "lib/base/array.h"
#include "lib/base/map.h"
#include "lib/model/event.h"
#include "lib/otf2/library.h"

enum ct_archive_table {
    CT_ARCHIVE_STRINGS,    /* char */
    CT_ARCHIVE_ATTRIBUTES, /* OTF2_StringRef: the name */
    CT_ARCHIVE_NODES,      /* OTF2_StringRef: the name */
    CT_ARCHIVE_PROCESSES,  /* struct ct_archive_process, by location group */
    CT_ARCHIVE_LOCATIONS,  /* struct ct_archive_location */
    CT_ARCHIVE_REGIONS,    /* struct ct_archive_region */
    CT_ARCHIVE_GROUPS,     /* struct ct_archive_group */
    CT_ARCHIVE_PARADIGMS,  /* the struct ct_archive_group of a paradigm's locations */
    CT_ARCHIVE_COMMS,      /* struct ct_archive_comm */
    CT_ARCHIVE_WINDOWS,    /* likewise */
    CT_ARCHIVE_FILES,      /* likewise, by I/O handle */
    CT_ARCHIVE_TABLE_COUNT,
};

struct ct_archive_process {
    OTF2_SystemTreeNodeRef node;
    OTF2_LocationGroupRef creator; /* of a GPU's context */
    OTF2_StringRef state, command, program;
    OTF2_TimeStamp begin, end;                 /* both 0 if only its events tell */
    const struct ct_archive_location *network; /* or NULL */
    int32_t rank;                              /* -1 if it is no process, or has no events */
};

struct ct_archive_location {
    OTF2_LocationRef id;
    OTF2_StringRef name;
    OTF2_LocationGroupRef group;
    uint64_t event_count;
    bool is_stream, is_network; /* for the latter, see network.h */
    const struct ct_location *imported;
};

struct ct_archive_region {
    OTF2_StringRef name, description;
    OTF2_Paradigm paradigm;
    OTF2_RegionRole role;
    const struct ct_region *imported[2]; /* as it is on a thread, and on a stream */
};

struct ct_archive_group {
    OTF2_GroupType type;
    OTF2_Paradigm paradigm;
    bool has_global_ranks; /* its records name peers by their place among all the paradigm's locations */
    uint32_t size;
    bool is_of_twin; /* see lib/otf2/homes.h */
    uint64_t members[];
};

struct ct_archive_comm {
    OTF2_StringRef name;
    OTF2_GroupRef group; /* of a communicator */
    OTF2_CommRef parent; /* of a window or file, the communicator that has its members */
};

/* A communicator, window or file, as one number. */
CT_INLINE uint64_t ct_archive_handle(enum ct_archive_table table, uint32_t ref)
{
    return ct_word_pair(ref, table);
}

/* Its lists are stb_ds arrays, in the order of the definitions. */
struct ct_archive {
    OTF2_Reader *reader;
    bool is_ours;
    uint64_t ticks_per_second, first_tick, realtime_ns;
    int64_t clock_error_ns; /* or -1 */
    struct ct_map tables[CT_ARCHIVE_TABLE_COUNT];
    struct ct_archive_location **locations;
    uint64_t *handles;
    OTF2_StringRef *problems;
    int32_t rank_count;
};

/* False if libotf2 failed, or if the archive has no clock. Close it either way. */
bool ct_archive_open(const char *anchor, struct ct_archive *archive);
void ct_archive_close(struct ct_archive *archive);

CT_INLINE void *ct_archive_find(const struct ct_archive *archive, enum ct_archive_table table, uint64_t ref)
{
    return ct_map_get(&archive->tables[table], (struct ct_key){.low = ref});
}

/* "" for one that is not defined. */
const char *ct_archive_string(const struct ct_archive *archive, OTF2_StringRef string);

/* The process that a location belongs to, or NULL. */
struct ct_archive_process *ct_archive_process_of(const struct ct_archive *archive, OTF2_LocationRef location);

/* The group with the members of a communicator, window or file; or NULL. */
const struct ct_archive_group *ct_archive_members(const struct ct_archive *archive, uint64_t handle);

/* The communicator of which this is a twin, or else the handle itself. */
uint64_t ct_archive_original(const struct ct_archive *archive, uint64_t handle);

/* The location of one member of such a group. */
OTF2_LocationRef ct_archive_member(const struct ct_archive *archive, const struct ct_archive_group *group,
                                   uint32_t position);

/* Nanoseconds from the start of the archive. */
int64_t ct_archive_time(const struct ct_archive *archive, OTF2_TimeStamp ticks);
