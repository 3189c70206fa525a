/* A message is sent before it has been received, and no member leaves a barrier before all have entered it. */
#include "lib/clock/order.h"

#include <stdlib.h>

#include "lib/match/matcher.h"
#include "lib/model/rules.h"

/* In a collective over more hosts than this, each is compared with the first only. */
#define MAX_MESH 16

struct host_part {
    int64_t last_in, first_out;
    bool is_in;
};

struct finder {
    bool with_doubtful;
    ct_order_fn *take;
    void *context;
    struct host_part *parts; /* by host */
    uint32_t *present;
};

/* The call that launched untimed GPU work came before it, so its begin still counts, and its end does not. */
static bool has_true_end(const struct ct_endpoint *endpoint)
{
    return endpoint->ended && !(endpoint->flags & CT_EVENT_UNTIMED);
}

static bool counts(const struct finder *finder, const struct ct_endpoint *endpoint)
{
    return endpoint != NULL && (finder->with_doubtful || !endpoint->operation.is_doubtful);
}

static void take_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    const struct finder *finder = context;
    if (!counts(finder, send) || !counts(finder, receive) || !has_true_end(receive))
        return;
    /* NCCL may skip an empty one. */
    if ((send->operation.flags & CT_FLAG_ON_STREAM) && send->operation.bytes == 0)
        return;
    uint32_t from = send->location->process->host->index, to = receive->location->process->host->index;
    if (from != to)
        finder->take(finder->context, from, send->begin, to, receive->end);
}

/* Returns how many hosts took part, or 0 if the collective proves nothing. */
static size_t gather_parts(struct finder *finder, const struct ct_comm *comm, const struct ct_endpoint *members)
{
    size_t count = 0;
    bool is_proof = true;
    const struct ct_endpoint *first = NULL;
    for (const struct ct_endpoint *endpoint = members; endpoint < members + comm->size; endpoint++) {
        if (endpoint->location == NULL)
            continue;
        first = first != NULL ? first : endpoint;
        is_proof &= counts(finder, endpoint) && endpoint->operation.op == first->operation.op &&
                    ct_rule_need(&endpoint->operation) == CT_NEED_EVERYONE;
        uint32_t host = endpoint->location->process->host->index;
        struct host_part *part = &finder->parts[host];
        if (!part->is_in) {
            *part = (struct host_part){INT64_MIN, INT64_MAX, true};
            finder->present[count++] = host;
        }
        part->last_in = endpoint->begin > part->last_in ? endpoint->begin : part->last_in;
        part->first_out = has_true_end(endpoint) && endpoint->end < part->first_out ? endpoint->end : part->first_out;
    }
    for (size_t i = 0; i < count; i++)
        finder->parts[finder->present[i]].is_in = false;
    return is_proof ? count : 0;
}

static void order_parts(const struct finder *finder, uint32_t from, uint32_t to)
{
    if (finder->parts[to].first_out != INT64_MAX)
        finder->take(finder->context, from, finder->parts[from].last_in, to, finder->parts[to].first_out);
}

static void take_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *members)
{
    struct finder *finder = context;
    size_t count = gather_parts(finder, comm, members);
    for (size_t i = 0; i < (count <= MAX_MESH ? count : 1); i++)
        for (size_t j = i + 1; j < count; j++) {
            order_parts(finder, finder->present[i], finder->present[j]);
            order_parts(finder, finder->present[j], finder->present[i]);
        }
}

void ct_trace_find_order(struct ct_trace *trace, bool with_doubtful, ct_order_fn *take, void *context)
{
    struct finder finder = {with_doubtful, take, context,
                            ct_memory_allocate(trace->info.host_count, sizeof(*finder.parts)),
                            ct_memory_allocate(trace->info.host_count, sizeof(*finder.present))};
    const struct ct_match_handlers handlers = {
        .context = &finder, .message = take_message, .collective = take_collective};
    ct_trace_match_unaligned(trace, "aligning clocks", &handlers);
    free(finder.parts);
    free(finder.present);
}
