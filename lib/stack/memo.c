#include "lib/stack/memo.h"

#include <string.h>
#include <sys/mman.h>

#define FIRST_CAPACITY 256

static size_t bytes_of(const struct ct_memo *memo)
{
    return (size_t)memo->capacity * memo->entry_words * sizeof(uint64_t);
}

static uint64_t *probe(const struct ct_memo *memo, uint64_t key)
{
    for (uint64_t i = key * 0x9e3779b97f4a7c15U >> 32;; i++) {
        uint64_t *entry = memo->entries + (i & (memo->capacity - 1)) * memo->entry_words;
        if (entry[0] == key || entry[0] == 0)
            return entry;
    }
}

const void *ct_memo_find(const struct ct_memo *memo, uint64_t key)
{
    const uint64_t *entry = memo->entries != NULL ? probe(memo, key) : NULL;
    return entry != NULL && entry[0] != 0 ? entry + 1 : NULL;
}

void ct_memo_clear(struct ct_memo *memo)
{
    if (memo->entries != NULL)
        munmap(memo->entries, bytes_of(memo));
    *memo = (struct ct_memo){.entry_words = memo->entry_words, .limit = memo->limit};
}

static void grow(struct ct_memo *memo)
{
    struct ct_memo larger = *memo;
    larger.capacity = memo->capacity != 0 ? 2 * memo->capacity : FIRST_CAPACITY;
    larger.entries = mmap(NULL, bytes_of(&larger), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; larger.entries != MAP_FAILED && i < memo->capacity; i++) {
        const uint64_t *entry = memo->entries + i * memo->entry_words;
        if (entry[0] != 0)
            memcpy(probe(&larger, entry[0]), entry, memo->entry_words * sizeof(uint64_t));
    }
    ct_memo_clear(memo);
    if (larger.entries != MAP_FAILED)
        *memo = larger;
}

void ct_memo_put(struct ct_memo *memo, uint64_t key, const void *value, size_t size)
{
    if (memo->count >= memo->limit)
        ct_memo_clear(memo);
    if (memo->count >= memo->capacity / 2)
        grow(memo);
    if (memo->entries == NULL || key == 0)
        return;
    uint64_t *entry = probe(memo, key);
    memo->count += entry[0] == 0;
    entry[0] = key;
    if (size > 0)
        memcpy(entry + 1, value, size);
}
