#include "lib/otf2/names.h"

#include "lib/base/array.h"

uint32_t ct_otf2_names_add(struct ct_otf2_names *names, const char *text)
{
    size_t length = strlen(text), number = ct_map_number(&names->numbers, ct_key_of(text, length, 0));
    if (number == arrlenu(names->texts))
        arrput(names->texts, memcpy(ct_memory_allocate(length + 1, 1), text, length));
    return (uint32_t)number;
}

uint32_t ct_otf2_names_count(const struct ct_otf2_names *names)
{
    return (uint32_t)arrlenu(names->texts);
}

void ct_otf2_names_free(struct ct_otf2_names *names)
{
    for (size_t i = 0; i < arrlenu(names->texts); i++)
        free(names->texts[i]);
    arrfree(names->texts);
    ct_map_free(&names->numbers);
}

char *ct_otf2_names_pack(const struct ct_otf2_names *names)
{
    char *packed = NULL;
    for (uint32_t i = 0; i < ct_otf2_names_count(names); i++) {
        size_t size = strlen(names->texts[i]) + 1;
        memcpy(arraddnptr(packed, size), names->texts[i], size);
    }
    return packed;
}

void ct_otf2_names_unpack(struct ct_otf2_names *names, const char *packed, size_t size)
{
    for (size_t at = 0; at < size; at += strlen(packed + at) + 1)
        ct_otf2_names_add(names, packed + at);
}
