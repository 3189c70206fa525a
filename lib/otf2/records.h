/* The records of each kind of operation, which records.c writes at the begin and the end of a region. */
#pragma once

#include "lib/otf2/writer.h"

/* An operation at one end of its region. */
struct ct_otf2_moment {
    struct ct_otf2_writer *writer;
    OTF2_EvtWriter *out;
    OTF2_TimeStamp time;
    const struct ct_event *event;
    const struct ct_operation *operation;
    enum ct_phase phase; /* may differ from the operation's */
    const struct ct_otf2_refs *refs;
};

/* The operation's attributes if its region has no room for them, else NULL. For one of its records. */
OTF2_AttributeList *ct_otf2_record_attributes(const struct ct_otf2_moment *moment);

/* Its peer or root as OTF2 numbers it; OTF2_UNDEFINED_UINT32 if it has none. */
uint32_t ct_otf2_record_peer(const struct ct_otf2_moment *moment);

void ct_otf2_begin_collective(const struct ct_otf2_moment *moment);
void ct_otf2_end_collective(const struct ct_otf2_moment *moment);
void ct_otf2_begin_rma(const struct ct_otf2_moment *moment);
void ct_otf2_end_rma(const struct ct_otf2_moment *moment);

/* Completes the transfers without a request that the operation waits for. */
void ct_otf2_flush_transfers(const struct ct_otf2_moment *moment);
