/* The records of each kind of operation, which records.c writes at the begin and the end of a region. */
#pragma once

#include "lib/otf2/writer.h"

/* An operation at one end of its region. */
struct ct_otf2_moment {
    struct ct_otf2_writer *writer;
    OTF2_EvtWriter *out;
    OTF2_TimeStamp time;
    const struct ct_event *event; /* may be NULL for a message */
    const struct ct_operation *operation;
    enum ct_phase phase; /* may differ from the operation's */
    const struct ct_otf2_refs *refs;
};

OTF2_AttributeList *ct_otf2_gpu_record_attributes(const struct ct_otf2_moment *moment);

/* The operation's attributes if its region has no room for them, else NULL. For one of its records. */
CT_INLINE OTF2_AttributeList *ct_otf2_record_attributes(const struct ct_otf2_moment *moment)
{
    return moment->event && moment->event->kind == CT_EVENT_GPU ? ct_otf2_gpu_record_attributes(moment) : NULL;
}

/* Its peer or root as OTF2 numbers it; OTF2_UNDEFINED_UINT32 if it has none. */
CT_INLINE uint32_t ct_otf2_record_peer(const struct ct_otf2_moment *moment)
{
    const struct ct_comm *comm = moment->operation->comm;
    uint32_t peer = (uint32_t)moment->operation->peer;
    if (CT_LIKELY(peer < comm->first_group_size))
        return peer;
    if (peer >= comm->size)
        return OTF2_UNDEFINED_UINT32;
    return moment->writer->conversion->options->inter_comms ? peer - comm->first_group_size : peer;
}

void ct_otf2_begin_collective(const struct ct_otf2_moment *moment);
void ct_otf2_end_collective(const struct ct_otf2_moment *moment);
void ct_otf2_begin_rma(const struct ct_otf2_moment *moment);
void ct_otf2_end_rma(const struct ct_otf2_moment *moment);

/* Completes the transfers without a request that the operation waits for. */
void ct_otf2_flush_transfers(const struct ct_otf2_moment *moment);
