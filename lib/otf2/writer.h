/* Writes the events of one process: events.c its regions, records.c what lies in them, attributes.c their arguments. */
#pragma once

#include <stb/stb_ds.h>

#include "lib/attribute/attribute.h"
#include "lib/base/map.h"
#include "lib/model/transfer.h"
#include "lib/otf2/conversion.h"
#include "lib/otf2/paths.h"

struct ct_otf2_late_receive {
    int64_t time;
    struct ct_operation operation;
};

struct ct_otf2_track {
    OTF2_EvtWriter *out;
    const struct ct_location *location;
    int64_t time;                      /* of the last event */
    struct ct_otf2_late_receive *late; /* an stb_ds array, by time */
    struct ct_otf2_habits habits;
};

struct ct_otf2_site {
    uint64_t id;                  /* see paths.h */
    OTF2_StringRef name, outline; /* only with --details */
};

/* A location that holds metrics. */
struct ct_otf2_instrument {
    OTF2_EvtWriter *out;
    struct ct_otf2_location location;
};

/* Its lists are stb_ds arrays. */
struct ct_otf2_writer {
    struct ct_otf2_conversion *conversion;
    const struct ct_process *process;
    OTF2_AttributeList *attributes;    /* go with the next event, which empties the list */
    struct ct_otf2_track *tracks;      /* by the index of a location */
    struct ct_otf2_track *track;       /* of the event in hand */
    struct ct_otf2_instrument network; /* see network.h; opened by the first transfer */
    struct ct_map unflushed;           /* see rma.c */
    size_t unflushed_count;
    struct ct_otf2_homes homes;

    /* Copies from the conversion's tables, which need its lock. */
    OTF2_RegionRef *regions;
    struct ct_map strings;
    OTF2_StringRef datatypes[UINT8_MAX + 1], reductions[UINT8_MAX + 1]; /* + 1 */
    struct ct_map sites;                                                /* to struct ct_otf2_site */
};

/* libotf2 drops an event that is earlier than the one before. */
static inline OTF2_TimeStamp ct_otf2_advance(struct ct_otf2_track *track, int64_t time)
{
    if (time > track->time)
        track->time = time;
    return (OTF2_TimeStamp)track->time;
}

OTF2_RegionRef ct_otf2_add_region(struct ct_otf2_writer *writer, const struct ct_region *region);

CT_INLINE OTF2_RegionRef ct_otf2_region(struct ct_otf2_writer *writer, const struct ct_region *region)
{
    if (CT_LIKELY(region->index < arrlenu(writer->regions) && writer->regions[region->index] != OTF2_UNDEFINED_REGION))
        return writer->regions[region->index];
    return ct_otf2_add_region(writer, region);
}

OTF2_StringRef ct_otf2_string(struct ct_otf2_writer *writer, const char *text);

/* These add attributes for the next event. An operation's are brief where its record holds the rest. */
void ct_otf2_describe_call(struct ct_otf2_writer *writer, const struct ct_event *event);
void ct_otf2_describe_gpu_work(struct ct_otf2_writer *writer, const struct ct_event *event);
void ct_otf2_describe_operation(struct ct_otf2_writer *writer, const struct ct_operation *operation, bool brief);
void ct_otf2_describe_transfer(struct ct_otf2_writer *writer, const struct ct_transfer *transfer);

/* Every call passes its site. False if that needed no attribute: see paths.h. */
bool ct_otf2_describe_path(struct ct_otf2_writer *writer, uint64_t site);

/* See pairing.h. */
CT_INLINE int64_t ct_otf2_verdict(const struct ct_otf2_writer *writer, const struct ct_event *event,
                                  const struct ct_operation *operation)
{
    const struct ct_otf2_pairing *pairing = writer->conversion->pairing;
    if (CT_LIKELY(!pairing) || operation->phase == CT_PHASE_ENQUEUE || ct_op_class(operation->op) == CT_CLASS_IO)
        return CT_OTF2_AS_RECORDED;
    return ct_otf2_pairing_verdict(pairing, event, operation);
}

/* Whether the operation lacks a record because its partner is missing. */
CT_INLINE bool ct_otf2_is_unpaired(const struct ct_otf2_writer *writer, const struct ct_event *event,
                                   const struct ct_operation *operation)
{
    return ct_otf2_verdict(writer, event, operation) == CT_OTF2_UNPAIRED;
}

/* Writes the records of an event's operations, at its begin and then at its end. */
void ct_otf2_write_records(struct ct_otf2_writer *writer, const struct ct_event *event);

/* Ends the receives of this track that were held back until their sends, up to `time`. */
void ct_otf2_write_late_receives(struct ct_otf2_writer *writer, int64_t time);

/* Frees the writer's unflushed transfers. From rma.c. */
void ct_otf2_forget_transfers(struct ct_otf2_writer *writer);
