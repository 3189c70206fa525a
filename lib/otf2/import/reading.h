/* Reads the events of one process of an archive into the trace's scratch file. */
#pragma once

#include "lib/model/state.h"
#include "lib/otf2/import/archive.h"
#include "lib/otf2/paths.h"

/* Those that our own archives have. A foreign archive's are all absent. */
struct ct_import_attributes {
    uint64_t present; /* a bit for each */
    uint64_t values[CT_OTF2_PATH_ATTRIBUTE + 1];
};

/* What a record says of an operation. */
struct ct_import_record {
    enum ct_op op; /* CT_OP_OTHER stands for that of the call */
    enum ct_phase phase;
    uint32_t flags;
    uint64_t handle; /* see ct_archive_handle */
    uint32_t peer, tag;
    uint64_t bytes, received; /* of a collective, `bytes` were sent */
    uint64_t request;
};

struct ct_import_open_region {
    const struct ct_region *region; /* NULL for one that is left out */
    int64_t begin;
};

/* Its lists are stb_ds arrays. */
struct ct_import_reading {
    struct ct_trace *trace;
    const struct ct_archive *archive;
    struct ct_recording *recording;
    struct ct_map attributes; /* from the archive's to enum ct_attribute */
    bool has_paths;

    /* Of the process. */
    struct ct_map outcomes;  /* by request: see records.c */
    struct ct_map functions; /* by the id of an operation on a stream: the function that queued it */
    struct ct_map objects;   /* by handle: its first binding */
    const struct ct_binding *last_window;
    struct ct_blind_stretch *blind;
    uint64_t stray_records;
    uint64_t unpaired; /* calls and kernels with an operation that has no record */
    uint64_t unended;  /* requests without an outcome, each of which may have taken any message */

    /* Of the location. */
    const struct ct_archive_location *location;
    struct ct_otf2_habits habits;
    struct ct_imported_models models;
    struct ct_import_open_region *open;
    const struct ct_region *range;
    int64_t now;

    /* Of the call or GPU work that is open, if `depth` is not 0: that is how many regions were open once it began. */
    size_t depth;
    struct ct_event event;
    const struct ct_region *function; /* of the call, or the one that the work stands for; or NULL */
    struct ct_import_attributes given;
    struct ct_operation *operations;
    bool has_records;
};

CT_INLINE bool ct_import_has(const struct ct_import_attributes *attributes, enum ct_attribute attribute)
{
    return attributes->present >> attribute & 1;
}

CT_INLINE uint64_t ct_import_value(const struct ct_import_attributes *attributes, enum ct_attribute attribute)
{
    return ct_import_has(attributes, attribute) ? attributes->values[attribute] : 0;
}

/* The id of the call path, or 0. */
CT_INLINE uint64_t ct_import_site(const struct ct_import_attributes *attributes)
{
    uint64_t id = ct_import_value(attributes, CT_OTF2_PATH_ATTRIBUTE);
    return ct_site_is_path(id) ? id : 0;
}

/* attributes.c */
void ct_import_name_attributes(struct ct_import_reading *reading);
void ct_import_add_attributes(const struct ct_import_reading *reading, const OTF2_AttributeList *list,
                              struct ct_import_attributes *attributes);

/* events.c */
void ct_import_listen_to_regions(OTF2_EvtReaderCallbacks *callbacks);
void ct_import_end_location(struct ct_import_reading *reading);

/* network.c */
void ct_import_listen_to_network(OTF2_EvtReaderCallbacks *callbacks);

/* records.c. The first is for a look ahead through all locations of the process. */
void ct_import_listen_to_outcomes(OTF2_EvtReaderCallbacks *callbacks);
void ct_import_listen_to_records(OTF2_EvtReaderCallbacks *callbacks);
void ct_import_forget_outcomes(struct ct_import_reading *reading);

/* operations.c. The second is for an event that has ended, and whose attributes may tell an operation that no record
 * did. */
void ct_import_add_record(struct ct_import_reading *reading, const OTF2_AttributeList *list,
                          struct ct_import_record record);
void ct_import_add_unrecorded(struct ct_import_reading *reading);

/* The operation to which a transfer belongs. */
struct ct_operation ct_import_transferring(const struct ct_import_reading *reading, const struct ct_region *function,
                                           const struct ct_import_attributes *given);

/* The first position of a global rank in a communicator, which may be NULL; or CT_PEER_NONE. */
int32_t ct_import_position(const struct ct_comm *comm, uint64_t rank);
