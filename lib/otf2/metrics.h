/* The agent's readings as metrics. Each GPU and port is a location of its own, in the process with which they lie. */
#pragma once

#include "lib/otf2/definer.h"
#include "lib/otf2/writer.h"

/* The index of the first instrument's location, beyond those of any process. */
#define CT_OTF2_FIRST_INSTRUMENT CT_MAX_LOCATIONS

static inline bool ct_otf2_is_instrument(const struct ct_otf2_location *location)
{
    return location->id >> 32 >= CT_OTF2_FIRST_INSTRUMENT;
}

void ct_otf2_write_metrics(struct ct_otf2_writer *writer);
void ct_otf2_define_metrics(struct ct_otf2_definer *definer);
