/* Numbers texts densely from 0, as OTF2's definitions are. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/map.h"

/* Starts as all zeros. Not for several threads at once. */
struct ct_otf2_names {
    struct ct_map numbers;
    char **texts; /* an stb_ds array */
};

uint32_t ct_otf2_names_add(struct ct_otf2_names *names, const char *text);
uint32_t ct_otf2_names_count(const struct ct_otf2_names *names);
void ct_otf2_names_free(struct ct_otf2_names *names);

static inline const char *ct_otf2_names_text(const struct ct_otf2_names *names, uint32_t number)
{
    return names->texts[number];
}

/* All texts in order, each ended by NUL, as an stb_ds array; and the reverse. */
char *ct_otf2_names_pack(const struct ct_otf2_names *names);
void ct_otf2_names_unpack(struct ct_otf2_names *names, const char *packed, size_t size);
