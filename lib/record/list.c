#include "lib/record/list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/record/thread.h"

#define SAMPLES 3
#define BLOCK 64 /* handles that are compared at once */

struct list {
    uint64_t *handles; /* the array as it was last named */
    size_t count;
    /* A reader that has missed records learns the list again when it is written whole. Doing that once in `count` calls
     * costs one handle a call. */
    size_t calls_left;
    unsigned number;
};

struct ct_lists {
    struct list by_age[CT_MAX_LISTS]; /* the one that was used last comes first */
};

/* Gathers handles into details of one kind. */
struct batch {
    enum ct_detail kind;
    unsigned count;
    struct ct_words words;
};

static void flush(struct batch *batch)
{
    if (batch->count > 0)
        ct_call_detail(batch->kind, batch->words);
    *batch = (struct batch){.kind = batch->kind};
}

static void put(struct batch *batch, uint64_t handle)
{
    batch->words.at[batch->count++] = handle;
    if (batch->count == CT_WORD_COUNT)
        flush(batch);
}

static void write_whole(unsigned number, const uint64_t *handles, size_t count)
{
    ct_call_detail(CT_DETAIL_LIST, (struct ct_words){{number, true}});
    struct batch added = {.kind = CT_DETAIL_LIST_ADD};
    for (size_t i = 0; i < count; i++) {
        if (handles[i] != 0)
            put(&added, handles[i]);
    }
    flush(&added);
}

/* How many more times a handle is in the new array than in the old one. */
struct balance {
    uint64_t handle;
    int64_t gain;
};

static void book(struct balance *table, size_t capacity, uint64_t handle, int gain)
{
    if (handle == 0)
        return;
    size_t i = (size_t)(handle * 0x9e3779b97f4a7c15U >> 32) & (capacity - 1);
    while (table[i].handle != 0 && table[i].handle != handle)
        i = (i + 1) & (capacity - 1);
    table[i] = (struct balance){handle, table[i].gain + gain};
}

static uint64_t handle_at(const uint64_t *handles, size_t count, size_t i)
{
    return i < count ? handles[i] : 0;
}

static bool is_same_block(const struct list *list, const uint64_t *handles, size_t first)
{
    return memcmp(list->handles + first, handles + first, BLOCK * sizeof *handles) == 0;
}

/* Only the places that differ are booked. If [a b c d] has become [a c d], these give -b +c, -c +d and -d, and what is
 * left is that b is gone. Returns false, having written nothing, if the whole list is the shorter way to say it. */
static bool write_difference(const struct list *list, const uint64_t *handles, size_t count)
{
    size_t shared = count < list->count ? count : list->count, end = count + list->count - shared;
    size_t first = 0, places = 0;
    while (first + BLOCK <= shared && is_same_block(list, handles, first))
        first += BLOCK;
    while (end <= shared && end >= first + BLOCK && is_same_block(list, handles, end - BLOCK))
        end -= BLOCK;
    for (size_t i = first; i < end; i++)
        places += handle_at(handles, count, i) != handle_at(list->handles, list->count, i);
    size_t capacity = 4;
    while (capacity < 3 * places)
        capacity *= 2;
    struct balance *table = calloc(capacity, sizeof *table);
    if (table == NULL)
        return false;
    for (size_t i = first; i < end; i++) {
        uint64_t now = handle_at(handles, count, i), before = handle_at(list->handles, list->count, i);
        if (now != before) {
            book(table, capacity, now, 1);
            book(table, capacity, before, -1);
        }
    }

    size_t changes = 0;
    for (size_t i = 0; i < capacity; i++)
        changes += (size_t)llabs(table[i].gain);
    if (changes < count) {
        ct_call_detail(CT_DETAIL_LIST, (struct ct_words){{list->number}});
        struct batch added = {.kind = CT_DETAIL_LIST_ADD}, removed = {.kind = CT_DETAIL_LIST_REMOVE};
        for (size_t i = 0; i < capacity; i++) {
            for (int64_t left = llabs(table[i].gain); left > 0; left--)
                put(table[i].gain > 0 ? &added : &removed, table[i].handle);
        }
        flush(&added);
        flush(&removed);
    }
    free(table);
    return changes < count;
}

/* The first handle from this place on, going round at the end. */
static uint64_t sample_from(const uint64_t *handles, size_t count, size_t place)
{
    for (size_t i = place; i < place + count; i++) {
        if (handles[i < count ? i : i - count] != 0)
            return handles[i < count ? i : i - count];
    }
    return 0;
}

static bool has(const struct list *list, uint64_t handle)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->handles[i] == handle)
            return true;
    }
    return false;
}

/* The address of an array says nothing, since bindings for Python and Fortran copy it for each call. A library reuses
 * handles, so one of the samples may be in the wrong list. With no likeness at all, the oldest list is taken. */
static unsigned choose(const struct ct_lists *lists, const uint64_t *handles, size_t count)
{
    uint64_t samples[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        samples[i] = sample_from(handles, count, i * count / SAMPLES);
    unsigned best = CT_MAX_LISTS - 1, most = 0;
    for (unsigned age = 0; age < CT_MAX_LISTS && most <= SAMPLES / 2; age++) {
        unsigned found = 0;
        for (size_t i = 0; i < SAMPLES && found <= SAMPLES / 2; i++)
            found += has(&lists->by_age[age], samples[i]);
        if (found > most) {
            best = age;
            most = found;
        }
    }
    return best;
}

static void name(struct ct_lists *lists, const uint64_t *handles, size_t count)
{
    unsigned age = choose(lists, handles, count);
    struct list list = lists->by_age[age];
    if (list.calls_left == 0 || !write_difference(&list, handles, count)) {
        write_whole(list.number, handles, count);
        list.calls_left = count;
    }
    list.calls_left--;

    uint64_t *copy = realloc(list.handles, count * sizeof *handles);
    if (copy != NULL) {
        list.handles = memcpy(copy, handles, count * sizeof *handles);
        list.count = count;
    } else {
        list.calls_left = 0;
    }
    memmove(&lists->by_age[1], &lists->by_age[0], age * sizeof list);
    lists->by_age[0] = list;
}

void ct_list_name(const uint64_t *handles, size_t count)
{
    if (ct_thread.muted || ct_thread.writer == NULL || count == 0)
        return;
    int saved = errno;
    if (ct_thread.lists == NULL && (ct_thread.lists = calloc(1, sizeof *ct_thread.lists)) != NULL) {
        for (unsigned i = 0; i < CT_MAX_LISTS; i++)
            ct_thread.lists->by_age[i].number = i;
    }
    if (ct_thread.lists != NULL)
        name(ct_thread.lists, handles, count);
    else
        write_whole(0, handles, count);
    errno = saved;
}

void ct_list_forget(void)
{
    for (unsigned i = 0; ct_thread.lists != NULL && i < CT_MAX_LISTS; i++)
        free(ct_thread.lists->by_age[i].handles);
    free(ct_thread.lists);
    ct_thread.lists = NULL;
}
