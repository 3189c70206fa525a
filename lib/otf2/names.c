#include "lib/otf2/names.h"

#include <stb/stb_ds.h>

uint32_t ct_otf2_names_add(struct ct_otf2_names *names, const char *text)
{
    if (!names->map)
        sh_new_arena(names->map);
    ptrdiff_t found = shgeti(names->map, text);
    if (found >= 0)
        return (uint32_t)found;
    uint32_t number = ct_otf2_names_count(names);
    shput(names->map, text, number);
    return number;
}

uint32_t ct_otf2_names_count(const struct ct_otf2_names *names)
{
    return (uint32_t)shlenu(names->map);
}

void ct_otf2_names_free(struct ct_otf2_names *names)
{
    shfree(names->map);
}

char *ct_otf2_names_pack(const struct ct_otf2_names *names)
{
    char *packed = NULL;
    for (uint32_t i = 0; i < ct_otf2_names_count(names); i++) {
        size_t size = strlen(names->map[i].key) + 1;
        memcpy(arraddnptr(packed, size), names->map[i].key, size);
    }
    return packed;
}

void ct_otf2_names_unpack(struct ct_otf2_names *names, const char *packed, size_t size)
{
    for (size_t at = 0; at < size; at += strlen(packed + at) + 1)
        ct_otf2_names_add(names, packed + at);
}
