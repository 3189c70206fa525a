/* Numbers texts densely from 0, as OTF2's definitions are. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ct_otf2_name {
    char *key;
    uint32_t value;
};

/* Starts as all zeros. Not for several threads at once. */
struct ct_otf2_names {
    struct ct_otf2_name *map; /* an stb_ds map, in order of the numbers */
};

uint32_t ct_otf2_names_add(struct ct_otf2_names *names, const char *text);
uint32_t ct_otf2_names_count(const struct ct_otf2_names *names);
void ct_otf2_names_free(struct ct_otf2_names *names);

static inline const char *ct_otf2_names_text(const struct ct_otf2_names *names, uint32_t number)
{
    return names->map[number].key;
}

/* All texts in order, each ended by NUL, as an stb_ds array; and the reverse. */
char *ct_otf2_names_pack(const struct ct_otf2_names *names);
void ct_otf2_names_unpack(struct ct_otf2_names *names, const char *packed, size_t size);
