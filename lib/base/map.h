/* The one hash map of the offline half, from two words to a pointer. Any thread may have maps of its own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

struct ct_key {
    uint64_t high, low;
};

struct ct_map_entry {
    struct ct_key key;
    void *value; /* NULL in an unused entry */
};

/* Starts as all zeros. To visit everything, go through `capacity` entries. Entries move when the map changes. */
struct ct_map {
    struct ct_map_entry *entries;
    size_t capacity, count;
};

/* A key that stands for these bytes. */
struct ct_key ct_key_of(const void *bytes, size_t length, uint64_t seed);

void ct_map_grow(struct ct_map *map);
void ct_map_free(struct ct_map *map);

/* Also frees the values. */
void ct_map_free_all(struct ct_map *map);

/* 32 bits that look random. */
CT_INLINE uint64_t ct_key_mix(struct ct_key key)
{
    uint64_t mixed = key.high * 0x9e3779b97f4a7c15U + key.low;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U >> 32;
}

CT_INLINE size_t ct_map_home(const struct ct_map *map, struct ct_key key)
{
    return ct_key_mix(key) & (map->capacity - 1);
}

CT_INLINE struct ct_map_entry *ct_map_probe(const struct ct_map *map, struct ct_key key)
{
    for (size_t i = ct_map_home(map, key);; i = (i + 1) & (map->capacity - 1)) {
        struct ct_map_entry *entry = &map->entries[i];
        if (entry->value == NULL || (entry->key.high == key.high && entry->key.low == key.low))
            return entry;
    }
}

CT_INLINE struct ct_map_entry *ct_map_find(const struct ct_map *map, struct ct_key key)
{
    if (map->count == 0)
        return NULL;
    struct ct_map_entry *entry = ct_map_probe(map, key);
    return entry->value != NULL ? entry : NULL;
}

CT_INLINE void *ct_map_get(const struct ct_map *map, struct ct_key key)
{
    return map->count > 0 ? ct_map_probe(map, key)->value : NULL;
}

/* Where the key's value is. If that is NULL the key is new, and the caller must store a value there. */
CT_INLINE void **ct_map_place(struct ct_map *map, struct ct_key key)
{
    if (CT_UNLIKELY(map->count >= map->capacity / 2))
        ct_map_grow(map);
    struct ct_map_entry *entry = ct_map_probe(map, key);
    if (entry->value == NULL) {
        entry->key = key;
        map->count++;
    }
    return &entry->value;
}

CT_INLINE void ct_map_remove(struct ct_map *map, struct ct_map_entry *entry)
{
    /* Later entries of the same run move up, so that no search stops short at the hole. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);
    for (size_t i = (hole + 1) & mask; map->entries[i].value != NULL; i = (i + 1) & mask) {
        if (((i - ct_map_home(map, map->entries[i].key)) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].value = NULL;
    map->count--;
}

/* Removes the key and returns its value, or NULL. */
CT_INLINE void *ct_map_take(struct ct_map *map, struct ct_key key)
{
    struct ct_map_entry *entry = ct_map_find(map, key);
    if (entry == NULL)
        return NULL;
    void *value = entry->value;
    ct_map_remove(map, entry);
    return value;
}

/* For a map that only numbers its keys from 0, in the order in which they come. A new key gets the old `count`. */
CT_INLINE size_t ct_map_number(struct ct_map *map, struct ct_key key)
{
    void **value = ct_map_place(map, key);
    if (*value == NULL)
        *value = (void *)(uintptr_t)map->count; /* NOLINT(performance-no-int-to-ptr): it is never followed */
    return (uintptr_t)*value - 1;
}

/* For a map whose values are numbers. `get` gives `otherwise` for a key that is not there. */
CT_INLINE void ct_map_put_number(struct ct_map *map, struct ct_key key, uint64_t number)
{
    *ct_map_place(map, key) = (void *)(uintptr_t)(number + 1); /* NOLINT(performance-no-int-to-ptr): as above */
}

CT_INLINE uint64_t ct_map_get_number(const struct ct_map *map, struct ct_key key, uint64_t otherwise)
{
    void *value = ct_map_get(map, key);
    return value != NULL ? (uintptr_t)value - 1 : otherwise;
}

/* The key's value, which is `size` zero bytes from the heap at first. See ct_map_free_all. */
void *ct_map_obtain(struct ct_map *map, struct ct_key key, size_t size) __attribute__((returns_nonnull));
