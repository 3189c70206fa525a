/* A hash table from two words to a pointer, for the look-ups that every event makes. stb_ds hashes such keys with
 * SipHash, and changes a global seed whenever a thread makes a map. */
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

/* Starts as all zeros. To visit everything, go through `capacity` entries. Entries move when the table changes. */
struct ct_map {
    struct ct_map_entry *entries;
    size_t capacity, count;
};

/* A key that stands for these bytes. */
struct ct_key ct_key_of(const void *bytes, size_t length, uint64_t seed);

void ct_map_grow(struct ct_map *table);
void ct_map_free(struct ct_map *table);

/* Also frees the values. */
void ct_map_free_all(struct ct_map *table);

CT_INLINE size_t ct_map_home(const struct ct_map *table, struct ct_key key)
{
    uint64_t mixed = key.high * 0x9e3779b97f4a7c15U + key.low;
    return ((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U >> 32) & (table->capacity - 1);
}

CT_INLINE struct ct_map_entry *ct_map_probe(const struct ct_map *table, struct ct_key key)
{
    for (size_t i = ct_map_home(table, key);; i = (i + 1) & (table->capacity - 1)) {
        struct ct_map_entry *entry = &table->entries[i];
        if (entry->value == NULL || (entry->key.high == key.high && entry->key.low == key.low))
            return entry;
    }
}

CT_INLINE struct ct_map_entry *ct_map_find(const struct ct_map *table, struct ct_key key)
{
    if (table->count == 0)
        return NULL;
    struct ct_map_entry *entry = ct_map_probe(table, key);
    return entry->value != NULL ? entry : NULL;
}

CT_INLINE void *ct_map_get(const struct ct_map *table, struct ct_key key)
{
    return table->count > 0 ? ct_map_probe(table, key)->value : NULL;
}

/* Where the key's value is. If that is NULL the key is new, and the caller must store a value there. */
CT_INLINE void **ct_map_place(struct ct_map *table, struct ct_key key)
{
    if (CT_UNLIKELY(table->count >= table->capacity / 2))
        ct_map_grow(table);
    struct ct_map_entry *entry = ct_map_probe(table, key);
    if (entry->value == NULL) {
        entry->key = key;
        table->count++;
    }
    return &entry->value;
}

CT_INLINE void ct_map_remove(struct ct_map *table, struct ct_map_entry *entry)
{
    /* Later entries of the same run move up, so that no search stops short at the hole. */
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(entry - table->entries);
    for (size_t i = (hole + 1) & mask; table->entries[i].value != NULL; i = (i + 1) & mask) {
        if (((i - ct_map_home(table, table->entries[i].key)) & mask) >= ((i - hole) & mask)) {
            table->entries[hole] = table->entries[i];
            hole = i;
        }
    }
    table->entries[hole].value = NULL;
    table->count--;
}

/* Removes the key and returns its value, or NULL. */
CT_INLINE void *ct_map_take(struct ct_map *table, struct ct_key key)
{
    struct ct_map_entry *entry = ct_map_find(table, key);
    if (entry == NULL)
        return NULL;
    void *value = entry->value;
    ct_map_remove(table, entry);
    return value;
}

/* The key's value, which is `size` zero bytes from the heap at first. See ct_map_free_all. */
void *ct_map_obtain(struct ct_map *table, struct ct_key key, size_t size) __attribute__((returns_nonnull));
