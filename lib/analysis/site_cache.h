/* Spares one thread the lock of ct_site_find, for the sites that it has met lately. */
#pragma once

#include "lib/base/compiler.h"
#include "lib/symbols/site.h"
#include "lib/team/wire.h"

#define CT_SITE_CACHE_BITS 11

/* A site as a process names it, which means the same in every task; and what it means in this one. */
struct ct_known_site {
    uint64_t number;
    uint32_t process;
    const struct ct_site *site; /* NULL in one that stands for no site */
};

/* Starts zeroed. */
struct ct_site_cache {
    struct ct_known_site entries[1 << CT_SITE_CACHE_BITS];
};

CT_INLINE const struct ct_known_site *ct_site_cache_find(struct ct_site_cache *cache, struct ct_trace *trace,
                                                         uint32_t process, uint64_t number)
{
    uint64_t mixed = (number ^ (uint64_t)process << 40) * 0x9e3779b97f4a7c15;
    struct ct_known_site *known = &cache->entries[mixed >> (64 - CT_SITE_CACHE_BITS)];
    if (CT_UNLIKELY(known->number != number || known->process != process || known->site == NULL))
        *known = (struct ct_known_site){number, process,
                                        ct_site_find(trace, &ct_trace_info(trace)->processes[process], number)};
    return known;
}

/* For one whose bytes have crossed. */
static inline void ct_wire_site(struct ct_wire *wire, struct ct_known_site *known)
{
    if (wire->is_read && known->site != NULL)
        known->site = ct_site_find(wire->trace, &ct_trace_info(wire->trace)->processes[known->process], known->number);
}

/* An order that is the same in every task. Either may be NULL. */
static inline int ct_site_compare(const struct ct_site *a, const struct ct_site *b)
{
    if (a == NULL || b == NULL)
        return (a != NULL) - (b != NULL);
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : ct_array_order((int64_t)a->key, (int64_t)b->key);
}
