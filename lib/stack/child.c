#include "lib/stack/child.h"

#include <unistd.h>

#include "lib/stack/maps.h"

#define MAX_RANGES 2048

struct range {
    uint64_t begin, end;
    uint64_t file, offset; /* of the parent's */
    intptr_t shift;        /* of the child's */
};

static struct range parent[MAX_RANGES], child[MAX_RANGES];
static size_t parent_count, child_count;

void ct_child_read_parent(void)
{
    struct ct_maps maps;
    parent_count = 0;
    ct_maps_open(&maps, getpid());
    for (struct ct_mapping mapping; parent_count < MAX_RANGES && ct_maps_next(&maps, &mapping);) {
        if (mapping.is_code && mapping.file != 0)
            parent[parent_count++] = (struct range){mapping.begin, mapping.end, mapping.file, mapping.offset, 0};
    }
    ct_maps_close(&maps);
}

void ct_child_read(pid_t pid)
{
    struct ct_maps maps;
    child_count = 0;
    ct_maps_open(&maps, pid);
    for (struct ct_mapping mapping; child_count < MAX_RANGES && ct_maps_next(&maps, &mapping);) {
        const struct range *same = parent;
        while (mapping.is_code && same != parent + parent_count &&
               (same->file != mapping.file || same->offset != mapping.offset))
            same++;
        if (mapping.is_code && same != parent + parent_count)
            child[child_count++] =
                (struct range){mapping.begin, mapping.end, .shift = (intptr_t)(mapping.begin - same->begin)};
    }
    ct_maps_close(&maps);
}

uintptr_t ct_child_translate(uintptr_t address)
{
    for (const struct range *range = child; range != child + child_count; range++) {
        if (address >= range->begin && address <= range->end)
            return address - (uintptr_t)range->shift;
    }
    return 0;
}

bool ct_child_shift(uintptr_t own_address, intptr_t *shift)
{
    for (const struct range *range = child; range != child + child_count; range++) {
        *shift = range->shift;
        if (own_address + (uintptr_t)range->shift - range->begin < range->end - range->begin)
            return true;
    }
    return false;
}
