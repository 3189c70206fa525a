/* Turns each group of ends into timings. */
#include "lib/analysis/links/timings.h"

#include <math.h>
#include <sys/param.h>

#include "lib/model/activity.h"

/* A healthy link, and the thread that polls it, may take this long to hand over the last chunk. */
#define DELIVERY_NS 250000

/* Two ranks that wait for the same data may end this far apart in either order. */
#define OUTLASTING_NS 50000

/* Between two cores, the time of a smaller message tells only how soon the receiver ran. */
#define LEAST_BYTES_WITHIN_HOST 65536

/* In a tree, a rank's adapter serves up to three links at once, and a leaf's only one. The kernels of two communicators
 * may have to share their GPUs with different work. */
#define TREE_LEEWAY 2.0F
#define COLLECTIVE_LEEWAY 1.35F

struct group {
    const struct ct_trace_info *info;
    const struct ct_end *ends;
    size_t count;
    double weight;
};

static bool is_within_host(const struct group *group, const struct ct_end *end)
{
    return group->info->processes[end->from].host == group->info->processes[end->to].host;
}

static double clock_error(const struct group *group, const struct ct_end *end)
{
    const struct ct_host *a = group->info->processes[end->from].host, *b = group->info->processes[end->to].host;
    if (a == b)
        return 0;
    return a->clock_is_fitted && b->clock_is_fitted ? (double)(a->clock_error_ns + b->clock_error_ns) : INFINITY;
}

static struct ct_timing begin_timing(const struct group *group, const struct ct_end *end, enum ct_link_method method)
{
    return (struct ct_timing){.from = end->from,
                              .to = end->to,
                              .method = method,
                              .leeway = 1,
                              .begin = end->begin,
                              .end = end->end,
                              .ns = (double)(end->end - end->begin),
                              .bytes = (double)end->bytes,
                              .load = (double)end->bytes + CT_LINK_FIXED_BYTES,
                              .weight = group->weight,
                              .function = end->function,
                              .site = end->site,
                              .process = end->is_sender ? end->from : end->to};
}

static uint64_t likeness_of(const struct ct_timing *timing, const struct ct_end *end, uint64_t further)
{
    const uint64_t words[] = {timing->method, end->library, end->op, ct_activity_size_class((uint64_t)timing->bytes),
                              further};
    return ct_key_of(words, sizeof words, 0).low;
}

/* Adds up what one end has told of a transfer. Returns how many ends that were. */
static size_t add_up(const struct ct_end *ends, size_t count, struct ct_end *sum)
{
    *sum = ends[0];
    size_t used = 1;
    for (; used < count && ends[used].is_sender == sum->is_sender; used++) {
        sum->bytes += ends[used].bytes;
        sum->end = MAX(sum->end, ends[used].end);
        sum->transfer.last_given = MAX(sum->transfer.last_given, ends[used].transfer.last_given);
        sum->transfer.network_ns += ends[used].transfer.network_ns;
        sum->transfer.fast_bytes += ends[used].transfer.fast_bytes;
        sum->transfer.fast_ns += ends[used].transfer.fast_ns;
    }
    return used;
}

/* A socket takes megabytes at once, so the sender may never feel that the link behind it is slow. But then the last
 * chunk arrives long after both ends were ready for it, which a late receiver cannot bring about. That tail may hold a
 * whole queue of chunks. So it only confirms the largest of three lower figures: the time of the first chunk, the time
 * that the sender spent in the network, and the tail itself spread over all the bytes.
 *
 * Say chunks of 1 MB go on two channels. The sender needs 0.2 ms for each, the first arrives after 10 ms and the last
 * 30 ms after it was sent. So a megabyte takes 5 ms. */
static double queued_ns_per_byte(const struct ct_end *sent, const struct ct_end *received, double error)
{
    double round = received->transfer.round_bytes;
    double tail = (double)(received->end - MAX(sent->end, received->transfer.last_given)) - DELIVERY_NS - error;
    double first = (double)(received->transfer.first_finished - MAX(sent->begin, received->begin)) - error;
    double spent = MAX((double)sent->transfer.network_ns, tail);
    return round > 0 ? MIN(tail / round, MAX(first / round, spent / (double)sent->bytes)) : 0;
}

static void add_transfer(const struct group *group, struct ct_timing **timings)
{
    struct ct_end sent, received = {0};
    size_t used = add_up(group->ends, group->count, &sent);
    if (!sent.is_sender || sent.transfer.fast_bytes == 0)
        return;
    if (used < group->count)
        add_up(group->ends + used, group->count - used, &received);
    double ns_per_byte = sent.transfer.fast_ns / sent.transfer.fast_bytes;
    if (received.bytes == sent.bytes)
        ns_per_byte = MAX(ns_per_byte, queued_ns_per_byte(&sent, &received, clock_error(group, &sent)));

    struct ct_timing timing = begin_timing(group, &sent, CT_BY_TRANSFERS);
    timing.ns = ns_per_byte * timing.bytes;
    timing.end = MAX(sent.end, received.end);
    timing.leeway = sent.transfer.is_tree ? TREE_LEEWAY : 1;
    timing.likeness = likeness_of(&timing, &sent, ct_word_pair(is_within_host(group, &sent), sent.transfer.is_tree));
    if (timing.ns > 0)
        arrput(*timings, timing);
}

/* What a wait for several messages comes to. Those within a host hide behind any that leave it. */
struct wait {
    int64_t begin;
    double error_ns;
    bool leaves_host;
    double load[2]; /* received and sent */
    size_t count;
};

static bool counts(const struct group *group, const struct wait *wait, const struct ct_end *end)
{
    return end->from != end->to && is_within_host(group, end) != wait->leaves_host;
}

static bool describe_wait(const struct group *group, struct wait *wait)
{
    *wait = (struct wait){.begin = INT64_MIN};
    for (const struct ct_end *end = group->ends; end != group->ends + group->count; end++) {
        if (end->message.is_unclear || end->message.count != group->count)
            return false;
        wait->begin = MAX(wait->begin, end->begin);
        wait->leaves_host |= !is_within_host(group, end);
        wait->error_ns = MAX(wait->error_ns, clock_error(group, end));
    }
    int64_t ns = group->ends->end - wait->begin;
    for (const struct ct_end *end = group->ends; end != group->ends + group->count; end++) {
        wait->count += counts(group, wait, end);
        if (counts(group, wait, end) && end->begin > wait->begin - ns)
            wait->load[end->is_sender] += (double)end->bytes;
    }
    return ns > 0 && isfinite(wait->error_ns);
}

static void add_wait(const struct group *group, struct ct_timing **timings)
{
    struct wait wait;
    if (!describe_wait(group, &wait))
        return;
    for (const struct ct_end *end = group->ends; end != group->ends + group->count; end++) {
        if (!counts(group, &wait, end) || (!wait.leaves_host && end->bytes < LEAST_BYTES_WITHIN_HOST))
            continue;
        struct ct_timing timing = begin_timing(group, end, CT_BY_MESSAGES);
        timing.begin = wait.begin;
        timing.ns = (double)(end->end - wait.begin);
        timing.error_ns = wait.error_ns;
        timing.load = MAX(timing.bytes, MAX(wait.load[0], wait.load[1])) + CT_LINK_FIXED_BYTES;
        timing.is_at_sender = end->is_sender;
        timing.is_shared = wait.count > 1;
        timing.is_too_short =
            end->is_sender || end->message.has_head_start || (double)(wait.begin - end->begin) > timing.ns / 4;
        timing.outlasts_sender = (double)(end->end - end->message.partner_end) > OUTLASTING_NS + wait.error_ns;
        timing.is_within_host = !wait.leaves_host;
        timing.needs_cores = !end->message.is_on_stream;
        timing.likeness = likeness_of(&timing, end, timing.is_within_host);
        arrput(*timings, timing);
    }
}

/* How often the host changes from one member to the next. Two communicators that differ in that are not alike. */
static uint32_t count_crossings(const struct ct_comm *comm)
{
    uint32_t count = 0;
    for (uint32_t i = 1; i < comm->size; i++)
        count += comm->members[i].process->host != comm->members[i - 1].process->host;
    return count;
}

/* `crossings` are by communicator, plus 1 once they are known. */
static void add_collective(const struct group *group, uint32_t **crossings, struct ct_timing **timings)
{
    const struct ct_end *end = group->ends;
    const struct ct_comm *comm = &group->info->comms[end->from];
    uint32_t *known = CT_ARRAY_AT(*crossings, comm->index);
    *known = *known != 0 ? *known : count_crossings(comm) + 1;
    struct ct_timing timing = begin_timing(group, end, CT_BY_COLLECTIVES);
    timing.to = timing.from;
    timing.is_within_host = *known == 1;
    timing.needs_cores = !end->message.is_on_stream;
    timing.leeway = COLLECTIVE_LEEWAY;
    timing.likeness = likeness_of(&timing, end, ct_word_pair(comm->size, *known));
    if (timing.ns > 0 && (!timing.is_within_host || end->bytes >= LEAST_BYTES_WITHIN_HOST))
        arrput(*timings, timing);
}

void ct_timings_add(const struct ct_trace_info *info, const struct ct_ends *ends, enum ct_link_method method,
                    struct ct_timing **timings)
{
    uint32_t *crossings = NULL;
    for (size_t first = 0, end = 0; first < arrlenu(ends->ends); first = end) {
        while (end < arrlenu(ends->ends) && ends->ends[end].group == ends->ends[first].group)
            end++;
        const struct group group = {info, &ends->ends[first], end - first, ct_ends_weight(ends, &ends->ends[first])};
        if (method == CT_BY_TRANSFERS)
            add_transfer(&group, timings);
        else if (method == CT_BY_MESSAGES)
            add_wait(&group, timings);
        else
            add_collective(&group, &crossings, timings);
    }
    arrfree(crossings);
}
