#include "lib/record/poll.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/record/thread.h"

/* From here on a new call site is counted with an earlier one of its function, which leaves room for other functions.
 */
#define MAX_SITES 12

/* A loop that tests 10,000 requests in turn starts a new run whenever one finishes, and must not name them all each
 * time. So a run names a few subjects at once, and then one more for each 2^16 ticks (0.1 to 0.2 ms) that it lasts. */
#define FIRST_SUBJECTS 8
#define SUBJECT_TICKS_BITS 16
#define MAX_SUBJECTS 65000

#define FEW_KEYS 32

/* A set of hashes, at most half full. */
struct set {
    size_t count, capacity;
    uint64_t *keys; /* `few`, or from the heap; 0 is an empty place */
    uint64_t few[FEW_KEYS];
};

struct poll {
    const struct ct_function *function;
    uint64_t site;
    uint64_t named; /* one of its subjects that the run has named, which spares most calls the search */
    struct ct_poll_tally tally;
};

struct ct_polling {
    struct poll polls[CT_MAX_POLLS];
    unsigned count;       /* of the polls of the open run */
    struct poll *counted; /* of the open call, from ct_poll_count to ct_poll_publish; else NULL */
    uint64_t begin, end;
    struct set subjects;
    uint32_t sequence; /* the stream's when the counts were last stored, so a new chunk is noticed */

    struct set futile;   /* the calls that would be in vain if they came again */
    uint64_t quiet_time; /* of the thread's last record, as long as that belongs to a poll or to such a call */
};

static void clear(struct set *set)
{
    if (set->keys == set->few && set->count == 0)
        return;
    if (set->keys != set->few)
        free(set->keys);
    *set = (struct set){.capacity = FEW_KEYS, .keys = set->few};
}

static uint64_t *place_of(uint64_t *keys, size_t capacity, uint64_t key)
{
    size_t i = (size_t)(key >> 32) & (capacity - 1);
    while (keys[i] != 0 && keys[i] != key)
        i = (i + 1) & (capacity - 1);
    return &keys[i];
}

static bool holds(const struct set *set, uint64_t key)
{
    return *place_of(set->keys, set->capacity, key) != 0;
}

static void *allocate(size_t count, size_t size)
{
    int saved = errno;
    void *memory = calloc(count, size);
    errno = saved;
    return memory;
}

/* Adds a key that the set lacks. False if there is no room. */
static bool add(struct set *set, uint64_t key)
{
    if (set->count == set->capacity / 2) {
        uint64_t *keys = set->count < MAX_SUBJECTS ? allocate(2 * set->capacity, sizeof *keys) : NULL;
        if (keys == NULL)
            return false;
        for (size_t i = 0; i < set->capacity; i++) {
            if (set->keys[i] != 0)
                *place_of(keys, 2 * set->capacity, set->keys[i]) = set->keys[i];
        }
        if (set->keys != set->few)
            free(set->keys);
        set->keys = keys;
        set->capacity *= 2;
    }
    *place_of(set->keys, set->capacity, key) = key;
    set->count++;
    return true;
}

static uint64_t key_of(uint64_t poll, uint64_t subject)
{
    return ct_poll_mix(ct_poll_mix(0, poll), subject) | 1;
}

/* NULL if the open call is not recorded, or there is no memory. Its polls are then calls like any other. */
static struct ct_polling *get_polling(void)
{
    if (ct_thread.muted || ct_thread.writer == NULL)
        return NULL;
    if (CT_UNLIKELY(ct_thread.polling == NULL) &&
        (ct_thread.polling = allocate(1, sizeof *ct_thread.polling)) != NULL) {
        clear(&ct_thread.polling->subjects);
        clear(&ct_thread.polling->futile);
    }
    return ct_thread.polling;
}

void ct_poll_forget(void)
{
    if (ct_thread.polling == NULL)
        return;
    clear(&ct_thread.polling->subjects);
    clear(&ct_thread.polling->futile);
    free(ct_thread.polling);
    ct_thread.polling = NULL;
}

/* Whether the thread has recorded nothing but polls and calls that might be since the last of those. */
static bool is_quiet(struct ct_polling *polling)
{
    if (polling->quiet_time == ct_caller.encoder.time)
        return true;
    clear(&polling->futile);
    return false;
}

void ct_poll_pass(void)
{
    if (ct_thread.polling != NULL)
        ct_thread.polling->quiet_time = ct_caller.encoder.time;
}

bool ct_poll_is_futile(const struct ct_function *function, uint64_t subject)
{
    struct ct_polling *polling = get_polling();
    /* The first after other calls is not even noted, which keeps a loop of puts and flushes cheap. */
    if (polling == NULL || !is_quiet(polling))
        return false;
    uint64_t key = key_of((uintptr_t)function, subject);
    if (holds(&polling->futile, key))
        return true;
    add(&polling->futile, key);
    return false;
}

bool ct_poll_defer(void)
{
    struct ct_polling *polling = get_polling();
    if (polling == NULL)
        return false;
    is_quiet(polling);
    if (ct_thread.polled == NULL)
        return false;
    ct_thread.repeats = true;
    ct_thread.poll_begin = ct_clock_now();
    return true;
}

static void write_detail(unsigned kind, struct ct_words words, unsigned count)
{
    ct_thread_make_room(CT_RECORD_MAX_BYTES);
    ct_encoder_detail(&ct_caller.encoder, &(struct ct_slot){ct_slot_head(kind, count, 0), words});
}

/* The poll's number, or `polling->count` if it is new. */
static unsigned find_poll(const struct ct_polling *polling, const struct ct_function *function, uint64_t site)
{
    unsigned similar = polling->count;
    for (unsigned i = 0; i < polling->count; i++) {
        if (polling->polls[i].function == function && polling->polls[i].site == site)
            return i;
        if (polling->polls[i].function == function && polling->count >= MAX_SITES)
            similar = i;
    }
    return similar;
}

bool ct_poll_rejoin(const struct ct_function *function, uint64_t site)
{
    if (ct_thread.polled == NULL || !ct_thread.repeats)
        return false;
    unsigned number = find_poll(ct_thread.polling, function, site);
    if (number == ct_thread.polling->count)
        return false;
    write_detail(CT_DETAIL_JOIN, (struct ct_words){{number}}, 1);
    return true;
}

bool ct_poll_has_others(const struct ct_function *function)
{
    for (unsigned i = 0; ct_thread.polled != NULL && i < ct_thread.polling->count; i++) {
        if (ct_thread.polling->polls[i].function != function)
            return true;
    }
    return false;
}

/* Whether the subject is to be named now. */
static bool takes_subject(struct ct_polling *polling, struct poll *poll, uint64_t key)
{
    if (CT_LIKELY(poll->named == key))
        return false;
    if (holds(&polling->subjects, key)) {
        poll->named = key;
        return false;
    }
    bool is_due = polling->subjects.count < FIRST_SUBJECTS + ((polling->end - polling->begin) >> SUBJECT_TICKS_BITS);
    /* A new poll is entered in any case, since its entry gives its function. */
    if (!(is_due && add(&polling->subjects, key)) && poll->named != 0)
        return false;
    poll->named = key;
    return true;
}

bool ct_poll_count(const struct ct_function *function, uint64_t site, uint64_t subject)
{
    struct ct_polling *polling = ct_thread.polling;
    if (polling == NULL || ct_thread.muted)
        return false;
    uint64_t begin = ct_thread.repeats ? ct_thread.poll_begin : ct_caller.encoder.time;
    uint64_t end = ct_clock_now();
    unsigned number = find_poll(polling, function, site);
    /* A poll that was entered at once finds a run open only if a callback of its own has left one. */
    if (!ct_thread.repeats || number == CT_MAX_POLLS)
        ct_poll_end_run();

    bool joins = ct_thread.polled != NULL;
    if (!joins) {
        number = polling->count = 0;
        polling->begin = begin != 0 ? begin : end;
        clear(&polling->subjects);
    }
    struct poll *poll = &polling->polls[number];
    if (number == polling->count) {
        *poll = (struct poll){.function = function, .site = site};
        polling->count++;
    }
    poll->tally.count++;
    poll->tally.ticks += begin != 0 && end > begin ? end - begin : 0;
    polling->counted = poll;
    polling->end = end > polling->begin ? end : polling->begin;

    bool enters = takes_subject(polling, poll, key_of(number, subject)) && ct_thread.repeats;
    if (enters && joins)
        write_detail(CT_DETAIL_JOIN, (struct ct_words){{number}}, 1);
    return enters;
}

static void store_tally(struct ct_chunk *chunk, const struct ct_polling *polling, unsigned number)
{
    const struct ct_poll_tally *tally = &polling->polls[number].tally;
    atomic_store_explicit(&chunk->tallies[number - 1].ticks, tally->ticks, memory_order_relaxed);
    atomic_store_explicit(&chunk->tallies[number - 1].count, tally->count, memory_order_relaxed);
}

bool ct_poll_publish(void)
{
    struct ct_polling *polling = ct_thread.polling;
    if (polling == NULL || polling->counted == NULL)
        return false;
    struct ct_chunk *chunk = ct_thread.stream.chunk;
    ct_thread.polled = polling->polls[0].function;
    polling->quiet_time = ct_caller.encoder.time;
    for (unsigned i = 1; polling->sequence != ct_thread.stream.sequence && i < polling->count; i++)
        store_tally(chunk, polling, i);
    polling->sequence = ct_thread.stream.sequence;
    if (polling->counted != polling->polls)
        store_tally(chunk, polling, (unsigned)(polling->counted - polling->polls));
    polling->counted = NULL;

    /* Whoever sees the release store of a number also sees what was stored before it. */
    struct ct_chunk_header *header = &chunk->header;
    atomic_store_explicit(&header->further_polls, polling->count - 1, memory_order_release);
    atomic_store_explicit(&header->poll_ticks, polling->polls[0].tally.ticks, memory_order_relaxed);
    atomic_store_explicit(&header->poll_end, polling->end, memory_order_release);
    atomic_store_explicit(&header->poll_count, polling->polls[0].tally.count, memory_order_release);
    return true;
}

void ct_poll_end_run(void)
{
    if (CT_LIKELY(ct_thread.polled == NULL) || ct_thread.polling->counted != NULL)
        return;
    ct_thread.polled = NULL;
    ct_thread_make_room((size_t)(CT_MAX_POLLS + 1) * CT_RECORD_MAX_BYTES);
    const struct ct_polling *polling = ct_thread.polling;
    /* After a fork, the child has just been given a stream without a run. */
    if (polling == NULL)
        return;
    for (unsigned i = 1; i < polling->count; i++) {
        const struct ct_poll_tally *tally = &polling->polls[i].tally;
        write_detail(CT_DETAIL_TALLY, (struct ct_words){{i, tally->count, tally->ticks}}, 3);
    }
    /* Cleared first, so that no reader ends the run twice. A crash just here leaves it cut short, which is true. */
    atomic_store_explicit(&ct_thread.stream.chunk->header.poll_count, 0, memory_order_release);
    const struct ct_poll_tally *first = &polling->polls[0].tally;
    ct_encoder_timed(&ct_caller.encoder, polling->end,
                     &(struct ct_slot){ct_slot_head(CT_DETAIL_POLLS, 2, 0), {{first->count, first->ticks}}});
}
