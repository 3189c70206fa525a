#include "interpose/nccl/proxy.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "interpose/nccl/meter.h"
#include "lib/base/clock.h"
#include "lib/record/record.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* A handle is, from its lowest bit: the task, the channel, the link's number, whether it stands for a chunk. */
enum {
    TASK_BITS = 38,
    CHANNEL_BITS = 6,
    LINK_BITS = 18,
};
#define CHUNK_HANDLE (1ULL << (TASK_BITS + CHANNEL_BITS + LINK_BITS))
#define MAX_LINKS (1U << LINK_BITS)
_Static_assert(CT_METER_CHANNELS == 1 << CHANNEL_BITS && 2 * CHUNK_HANDLE == CT_NCCL_PROXY_HANDLE, "they fill a word");

struct transfer {
    struct transfer *next;
    uint64_t task;
    unsigned channel_count; /* that have begun and not stopped */
    bool is_old;            /* a tick has seen it */
    bool is_noted;          /* as it now stands */
    struct ct_meter meter;
};

struct link {
    struct link_key {
        uint64_t context, rank, peer, flags;
    } key;
    uint64_t number;
    UT_hash_handle hh;

    pthread_mutex_t lock; /* of what follows. It is held while a note is written, which keeps the notes in order */
    uint64_t chunks;
    struct transfer *open;
};

/* Links are never freed, so a handle stays good however late it comes. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link *table;
static struct link *links[MAX_LINKS];
static _Atomic uint32_t link_count;

static void note(unsigned kind, const struct link *link, struct transfer *transfer)
{
    struct ct_transfer_words words = {.task = link->key.flags & CT_TRANSFER_RELAYED ? 0 : transfer->task,
                                      .context = link->key.context,
                                      .rank = link->key.rank,
                                      .peer = link->key.peer,
                                      .flags = link->key.flags,
                                      .link_chunks = link->chunks};
    ct_meter_read(&transfer->meter, ct_clock_now(), &words);
    size_t size = kind == CT_NOTE_TRANSFER ? offsetof(struct ct_transfer_words, open_channels) : sizeof words;
    if (ct_record_wants(CT_LIBRARY_NCCL))
        ct_record_note(kind, (const uint64_t *)&words, size / sizeof(uint64_t), NULL);
}

static void note_open_transfers(void)
{
    for (uint32_t i = 0, count = link_count; i < count; i++) {
        pthread_mutex_lock(&links[i]->lock);
        for (struct transfer *transfer = links[i]->open; transfer != NULL; transfer = transfer->next) {
            if (transfer->is_old && !transfer->is_noted)
                note(CT_NOTE_OPEN_TRANSFER, links[i], transfer);
            transfer->is_noted = transfer->is_old;
            transfer->is_old = true;
        }
        pthread_mutex_unlock(&links[i]->lock);
    }
}

static struct link *add_link(const struct link_key *key)
{
    static struct ct_record_source source = {.tick = note_open_transfers};
    struct link *link = link_count < MAX_LINKS ? malloc(sizeof *link) : NULL;
    if (link == NULL)
        return NULL;
    *link = (struct link){.key = *key, .number = link_count, .lock = PTHREAD_MUTEX_INITIALIZER};
    HASH_ADD(hh, table, key, sizeof link->key, link);
    if (link->hh.tbl == NULL) {
        free(link);
        return NULL;
    }
    links[link->number] = link;
    if (link_count++ == 0)
        ct_record_add_source(&source);
    return link;
}

uint64_t ct_nccl_proxy_expect(uint64_t context, uint64_t task, bool is_relayed, const struct ct_nccl_event *event)
{
    struct link_key key;
    memset(&key, 0, sizeof key); /* it is hashed byte by byte */
    key.context = context;
    key.rank = (uint32_t)event->rank;
    key.peer = (uint32_t)event->proxy.peer;
    key.flags = (event->proxy.is_send ? CT_TRANSFER_SENT : 0) | (is_relayed ? CT_TRANSFER_RELAYED : 0);
    int saved_errno = errno;
    struct link *link = NULL;
    pthread_mutex_lock(&table_lock);
    HASH_FIND(hh, table, &key, sizeof key, link);
    link = link != NULL ? link : add_link(&key);
    pthread_mutex_unlock(&table_lock);
    errno = saved_errno;
    if (link == NULL) {
        ct_record_warning("the trace lacks the traffic of some of NCCL's links: a process can follow %u", MAX_LINKS);
        return 0;
    }
    uint64_t place = link->number << CHANNEL_BITS | event->proxy.channel % CT_METER_CHANNELS;
    return CT_NCCL_PROXY_HANDLE | place << TASK_BITS | task % (1ULL << TASK_BITS);
}

uint64_t ct_nccl_proxy_chunk(uint64_t channel)
{
    return channel & CT_NCCL_PROXY_HANDLE ? channel | CHUNK_HANDLE : 0;
}

/* What a handle names. `*transfer` is NULL unless that is open. */
struct place {
    struct link *link;
    struct transfer **transfer;
    uint64_t task;
    unsigned channel;
};

/* Locks the link, if there is one. */
static bool find(uint64_t handle, struct place *place)
{
    uint64_t number = (handle >> (TASK_BITS + CHANNEL_BITS)) % MAX_LINKS;
    if (number >= link_count)
        return false;
    *place = (struct place){links[number], &links[number]->open, handle % (1ULL << TASK_BITS),
                            (handle >> TASK_BITS) % CT_METER_CHANNELS};
    pthread_mutex_lock(&place->link->lock);
    while (*place->transfer != NULL && (*place->transfer)->task != place->task)
        place->transfer = &(*place->transfer)->next;
    return true;
}

static void begin_channel(const struct place *place)
{
    if (*place->transfer != NULL) {
        (*place->transfer)->channel_count++;
        return;
    }
    int saved_errno = errno;
    struct transfer *transfer = *place->transfer = malloc(sizeof *transfer);
    errno = saved_errno;
    if (transfer == NULL)
        return;
    transfer->next = NULL;
    transfer->task = place->task;
    transfer->channel_count = 1;
    transfer->is_old = transfer->is_noted = false;
    ct_meter_open(&transfer->meter, place->link->key.flags & CT_TRANSFER_SENT, ct_clock_now());
}

static void end_channel(const struct place *place)
{
    struct transfer *transfer = *place->transfer;
    if (--transfer->channel_count > 0)
        return;
    *place->transfer = transfer->next;
    note(CT_NOTE_TRANSFER, place->link, transfer);
    int saved_errno = errno;
    free(transfer);
    errno = saved_errno;
}

static void move_chunk(const struct place *place, int state, uint64_t bytes)
{
    struct ct_meter *meter = &(*place->transfer)->meter;
    /* NCCL tells of an offer again each time that it finds the receiver not ready. */
    if (state == CT_NCCL_STATE_OFFERED && (meter->offering & 1ULL << place->channel))
        return;
    (*place->transfer)->is_noted = false;
    place->link->chunks += state == CT_NCCL_STATE_SENDING || state == CT_NCCL_STATE_ARRIVED;
    if (state == CT_NCCL_STATE_OFFERED)
        ct_meter_offer(meter, place->channel, ct_clock_now());
    else if (state == CT_NCCL_STATE_ARRIVED)
        ct_meter_finish(meter, place->channel, bytes, ct_clock_now());
    else
        ct_meter_give(meter, place->channel, bytes, ct_clock_now());
}

void ct_nccl_proxy_change(uint64_t handle, int state, uint64_t bytes)
{
    bool begins = state == CT_NCCL_STATE_IN_PROGRESS;
    bool moves = state == CT_NCCL_STATE_OFFERED || state == CT_NCCL_STATE_SENDING || state == CT_NCCL_STATE_RECEIVING ||
                 state == CT_NCCL_STATE_ARRIVED;
    struct place place;
    if (!(begins || moves) || !find(handle, &place))
        return;
    if (begins)
        begin_channel(&place);
    else if (*place.transfer != NULL)
        move_chunk(&place, state, bytes);
    pthread_mutex_unlock(&place.link->lock);
}

static void end_chunk(const struct place *place)
{
    struct ct_meter *meter = &(*place->transfer)->meter;
    (*place->transfer)->is_noted = false;
    if (meter->is_sender)
        ct_meter_finish(meter, place->channel, 0, ct_clock_now());
    else
        ct_meter_release(meter, place->channel);
}

void ct_nccl_proxy_stop(uint64_t handle)
{
    struct place place;
    if (!find(handle, &place))
        return;
    if (*place.transfer != NULL)
        (handle & CHUNK_HANDLE ? end_chunk : end_channel)(&place);
    pthread_mutex_unlock(&place.link->lock);
}
