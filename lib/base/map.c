/* The parts of the hash table that need not be inlined. */
#include "lib/base/map.h"

#include <stdlib.h>
#include <xxhash.h>

#include "lib/base/memory.h"

struct ct_key ct_key_of(const void *bytes, size_t length, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, length, seed);
    return (struct ct_key){hash.high64, hash.low64};
}

void ct_map_grow(struct ct_map *table)
{
    struct ct_map old = *table;
    table->capacity = old.capacity > 0 ? 2 * old.capacity : 16;
    table->entries = ct_memory_allocate(table->capacity, sizeof(*table->entries));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value != NULL)
            *ct_map_probe(table, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void *ct_map_obtain(struct ct_map *table, struct ct_key key, size_t size)
{
    void **value = ct_map_place(table, key);
    if (*value == NULL)
        *value = ct_memory_allocate(1, size);
    return *value;
}

void ct_map_free(struct ct_map *table)
{
    free(table->entries);
    *table = (struct ct_map){0};
}

void ct_map_free_all(struct ct_map *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        free(table->entries[i].value);
    ct_map_free(table);
}
