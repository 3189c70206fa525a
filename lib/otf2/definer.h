/* What the writers of global definitions share: strings and groups, which are numbered as they come. */
#pragma once

#include "lib/otf2/conversion.h"

struct ct_otf2_definer {
    struct ct_otf2_conversion *conversion;
    OTF2_GlobalDefWriter *out;
    uint32_t string_count, group_count; /* written so far */
};

OTF2_StringRef ct_otf2_define_string(struct ct_otf2_definer *definer, const char *text);
OTF2_StringRef ct_otf2_define_format(struct ct_otf2_definer *definer, const char *format, ...) CT_PRINTF(2);

/* `members` is an stb_ds array. */
OTF2_GroupRef ct_otf2_define_group(struct ct_otf2_definer *definer, const char *name, OTF2_GroupType type,
                                   OTF2_Paradigm paradigm, const uint64_t *members);

/* The machine with its `warnings` (an stb_ds array), its hosts, processes, threads and streams. */
void ct_otf2_define_system(struct ct_otf2_definer *definer, char *const *warnings);

/* Communicators, topologies, windows and files. */
void ct_otf2_define_comms(struct ct_otf2_definer *definer);
