/* The parts of the hash map that need not be inlined. */
#include "lib/base/map.h"

#include <stdlib.h>
#include <xxhash.h>

#include "lib/base/memory.h"

struct ct_key ct_key_of(const void *bytes, size_t length, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, length, seed);
    return (struct ct_key){hash.high64, hash.low64};
}

void ct_map_grow(struct ct_map *map)
{
    struct ct_map old = *map;
    map->capacity = old.capacity > 0 ? 2 * old.capacity : 4;
    map->entries = ct_memory_allocate(map->capacity, sizeof(*map->entries));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value != NULL)
            *ct_map_probe(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void *ct_map_obtain(struct ct_map *map, struct ct_key key, size_t size)
{
    void **value = ct_map_place(map, key);
    if (*value == NULL)
        *value = ct_memory_allocate(1, size);
    return *value;
}

void ct_map_free(struct ct_map *map)
{
    free(map->entries);
    *map = (struct ct_map){0};
}

void ct_map_free_all(struct ct_map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->entries[i].value);
    ct_map_free(map);
}
