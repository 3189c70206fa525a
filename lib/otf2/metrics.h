/* The agent's readings and NCCL's transfers, as metrics. Each GPU and port is a location of its own, in the process
 * with which its readings lie. */
#pragma once

#include "lib/otf2/definer.h"
#include "lib/otf2/network.h"
#include "lib/otf2/writer.h"

static inline bool ct_otf2_is_instrument(const struct ct_otf2_location *location)
{
    return location->id >> 32 >= CT_OTF2_NETWORK_INDEX;
}

/* A ct_transfer_fn, whose context is the writer. */
void ct_otf2_write_transfer(void *context, const struct ct_transfer *transfer);

/* Writes the readings after the last event, and ends the transfers. */
void ct_otf2_write_metrics(struct ct_otf2_writer *writer);
void ct_otf2_define_metrics(struct ct_otf2_definer *definer);
