#include "interpose/nccl/tickets.h"

#include <pthread.h>
#include <stdatomic.h>
#include <xxhash.h>

#include "lib/format/gpu_records.h"
#include "lib/record/record.h"

#define REMEMBERED_COUNT 4096

struct remembered {
    uint64_t likeness;
    uint64_t ticket;
    uint64_t taken; /* when the plugin last saw it, by a count of such times; 0 if never */
};

/* A captured operation comes again at each replay, and must not be pushed out by the others. */
struct ring {
    struct remembered at[REMEMBERED_COUNT];
    uint64_t oldest, end;
};

static _Atomic uint64_t ticket_count;
static atomic_bool is_remembering;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ring queued, captured;
static uint64_t taken_count;

static CT_THREAD_LOCAL bool is_open;
static CT_THREAD_LOCAL uint64_t open_ticket;

uint64_t ct_nccl_ticket_issue(uint64_t context)
{
    const uint64_t words[] = {atomic_fetch_add(&ticket_count, 1) + 1, context};
    ct_record_note(CT_NOTE_NCCL_TICKET, words, CT_LENGTH(words), NULL);
    return words[0];
}

/* Of what the plugin sees unchanged: it counts some operations in bytes, and gives no root as 0. */
static uint64_t likeness_of(enum ct_op op, const struct ct_nccl_transfer *transfer, const struct ct_args *args,
                            int rank)
{
    const uint64_t words[] = {op,
                              (uintptr_t)transfer->send,
                              (uintptr_t)transfer->recv,
                              args->count * args->element_size,
                              (uint64_t)args->peer,
                              (uint64_t)rank};
    return XXH64(words, sizeof words, 0);
}

void ct_nccl_ticket_open(enum ct_op op, const struct ct_nccl_transfer *transfer, const struct ct_args *args, int rank)
{
    is_open = ct_record_wants(CT_LIBRARY_NCCL);
    open_ticket = 0;
    if (!is_open || !atomic_load_explicit(&is_remembering, memory_order_relaxed))
        return;
    open_ticket = ct_nccl_ticket_issue(0);
    struct ring *ring = args->flags & CT_FLAG_CAPTURED ? &captured : &queued;
    pthread_mutex_lock(&lock);
    ring->at[ring->end++ % REMEMBERED_COUNT] =
        (struct remembered){likeness_of(op, transfer, args, rank), open_ticket, 0};
    if (ring->end - ring->oldest > REMEMBERED_COUNT)
        ring->oldest++;
    pthread_mutex_unlock(&lock);
}

void ct_nccl_ticket_close(void)
{
    is_open = false;
}

uint64_t ct_nccl_ticket_of_open_call(uint64_t context)
{
    if (is_open && open_ticket == 0)
        open_ticket = ct_nccl_ticket_issue(context);
    return is_open ? open_ticket : 0;
}

void ct_nccl_tickets_remember(void)
{
    atomic_store(&is_remembering, true);
}

/* Of several that are alike, the one that has waited longest. */
static struct remembered *longest_waiting(struct ring *ring, uint64_t likeness)
{
    struct remembered *found = NULL;
    for (uint64_t i = ring->oldest; i < ring->end; i++) {
        struct remembered *candidate = &ring->at[i % REMEMBERED_COUNT];
        if (candidate->likeness == likeness && (found == NULL || candidate->taken < found->taken))
            found = candidate;
        if (found != NULL && found->taken == 0)
            break;
    }
    return found;
}

uint64_t ct_nccl_ticket_find(enum ct_op op, const struct ct_nccl_transfer *transfer, const struct ct_args *args,
                             int rank)
{
    uint64_t likeness = likeness_of(op, transfer, args, rank);
    pthread_mutex_lock(&lock);
    struct remembered *found = longest_waiting(&queued, likeness);
    if (found == NULL || found->taken != 0)
        found = longest_waiting(&captured, likeness);
    if (found != NULL)
        found->taken = ++taken_count;
    uint64_t ticket = found != NULL ? found->ticket : 0;
    while (queued.oldest < queued.end && queued.at[queued.oldest % REMEMBERED_COUNT].taken != 0)
        queued.oldest++;
    pthread_mutex_unlock(&lock);
    return ticket;
}
