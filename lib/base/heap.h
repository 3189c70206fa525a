/* Merges sources by time: a binary heap with the earliest on top. Equal times go by index, so the order is repeatable.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

struct ct_heap_entry {
    int64_t time;
    uint32_t index;
};

struct ct_heap {
    struct ct_heap_entry *entries;
    size_t count;
};

CT_INLINE bool ct_heap_is_before(struct ct_heap_entry a, struct ct_heap_entry b)
{
    return a.time != b.time ? a.time < b.time : a.index < b.index;
}

/* Moves an entry down after its time has risen. */
CT_INLINE void ct_heap_sink(struct ct_heap *heap, size_t at)
{
    struct ct_heap_entry *entries = heap->entries;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && ct_heap_is_before(entries[child + 1], entries[child]);
        if (!ct_heap_is_before(entries[child], entries[at]))
            return;
        struct ct_heap_entry parent = entries[at];
        entries[at] = entries[child];
        entries[child] = parent;
    }
}

CT_INLINE void ct_heap_order(struct ct_heap *heap)
{
    for (size_t at = heap->count / 2; at-- > 0;)
        ct_heap_sink(heap, at);
}

CT_INLINE void ct_heap_pop(struct ct_heap *heap)
{
    heap->entries[0] = heap->entries[--heap->count];
    ct_heap_sink(heap, 0);
}
