/* Adds up events and charges by process. */
#include "lib/analysis/waits/ranks.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/intervals.h"
#include "lib/model/activity.h"

#define CACHE_BITS 3

struct device {
    uint32_t number;
    struct ct_intervals computing, communicating, busy;
};

struct ct_rank_state {
    struct device *devices;
    struct ct_window delay; /* the one that may still grow */
    int64_t earlier_delay_end;
    double delay_squares;
    struct ct_wait_row *caused;       /* a hash map */
    uint32_t recent[1 << CACHE_BITS]; /* positions in it */
};

void ct_ranks_open(const struct ct_trace_info *info, struct ct_window window, struct ct_ranks *ranks)
{
    *ranks = (struct ct_ranks){.communicating = {INT64_MAX, INT64_MIN},
                               .last_time = INT64_MIN,
                               .intervals_limit = ct_intervals_limit(info->process_count)};
    for (size_t i = 0; i < info->process_count; i++) {
        const struct ct_process *process = &info->processes[i];
        struct ct_rank_row row = {.rank = process->rank, .host = process->host->name};
        row.ns = ct_window_clamp(window, process->end) - ct_window_clamp(window, process->begin);
        arrput(ranks->rows, row);
        arrput(ranks->states, ((struct ct_rank_state){.delay = {INT64_MIN, INT64_MIN}}));
    }
}

static struct device *find_device(struct ct_rank_state *state, uint32_t number)
{
    for (size_t i = 0; i < arrlenu(state->devices); i++)
        if (state->devices[i].number == number)
            return &state->devices[i];
    arrput(state->devices, (struct device){.number = number});
    return &arrlast(state->devices);
}

/* Exposed communication is the time that a device is busy, less the time that it computes. */
static void read_gpu(struct ct_ranks *ranks, const struct ct_event *event, bool communicates)
{
    if (event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT) ||
        (!communicates && event->region->kind != CT_REGION_KERNEL))
        return;

    struct ct_rank_row *row = &ranks->rows[event->location->process->index];
    struct device *device = find_device(&ranks->states[event->location->process->index], event->location->device);
    int64_t added = ct_intervals_add(communicates ? &device->communicating : &device->computing, event->begin,
                                     event->end, ranks->intervals_limit);
    *(communicates ? &row->gpu_communication_ns : &row->gpu_compute_ns) += added;
    row->gpu_exposed_ns += ct_intervals_add(&device->busy, event->begin, event->end, ranks->intervals_limit);
    row->gpu_exposed_ns -= communicates ? 0 : added;
}

void ct_ranks_read(struct ct_ranks *ranks, const struct ct_event *event)
{
    if (event->kind != CT_EVENT_CALL && event->kind != CT_EVENT_GPU)
        return;

    uint32_t process = event->location->process->index;
    bool communicates = ct_activity_communicates(event);
    if (event->kind == CT_EVENT_GPU) {
        read_gpu(ranks, event, communicates);
    } else {
        ranks->rows[process].calls += event->calls;
        ranks->rows[process].call_ns += event->inside;
        if (communicates)
            ranks->rows[process].communication_ns += event->inside;
        else if (event->region->op != CT_OP_SYNCHRONIZE && event->region->op != CT_OP_FINALIZE)
            ranks->rows[process].set_up_ns += event->inside;
    }
    if (communicates) {
        ranks->communicating.begin = MIN(ranks->communicating.begin, event->begin);
        ranks->communicating.end = MAX(ranks->communicating.end, event->end);
    }

    /* All ranks leave MPI_Finalize together, so the last to enter it is the one that counts. */
    int64_t done = event->region->op == CT_OP_FINALIZE ? event->begin : event->end;
    if (done > ranks->last_time) {
        ranks->last_time = done;
        ranks->last_process = process;
    }
}

void ct_ranks_add_dropped(struct ct_ranks *ranks, const struct ct_process *process, const struct ct_total *total)
{
    if (total->region->kind != CT_REGION_FUNCTION)
        return;
    ranks->rows[process->index].calls += total->calls;
    ranks->rows[process->index].call_ns += total->host_ns;
}

static void end_delay(struct ct_rank_row *row, struct ct_rank_state *state)
{
    int64_t ns = state->delay.end - state->delay.begin;
    row->delay_ns += ns;
    state->delay_squares += (double)ns * (double)ns;
    state->earlier_delay_end = state->delay.end;
    state->delay.begin = state->delay.end;
}

/* Waits of several ranks that overlap in time are one delay. */
static void add_delay(struct ct_rank_row *row, struct ct_rank_state *state, int64_t begin, int64_t end)
{
    if (begin >= state->delay.end) {
        end_delay(row, state);
        state->delay = (struct ct_window){begin, end};
    }
    state->delay.begin = MAX(MIN(state->delay.begin, begin), state->earlier_delay_end);
    state->delay.end = MAX(state->delay.end, end);
}

static struct ct_wait_row *find_wait_row(struct ct_ranks *ranks, uint32_t cause, enum ct_wait_kind kind,
                                         const struct ct_profile_row *site, uint32_t site_number)
{
    struct ct_rank_state *state = &ranks->states[cause];
    uint64_t key = ct_word_pair(site_number, kind);
    uint32_t *recent = &state->recent[key * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
    if (CT_UNLIKELY(!state->caused || state->caused[*recent].key != key)) {
        struct ct_wait_row row = {.key = key,
                                  .kind = ct_wait_kind_name(kind),
                                  .function = site->name,
                                  .site = site->site,
                                  .cause = ranks->rows[cause].rank};
        if (hmgeti(state->caused, key) < 0)
            hmputs(state->caused, row);
        *recent = (uint32_t)hmgeti(state->caused, key);
    }
    return &state->caused[*recent];
}

void ct_ranks_add_charge(struct ct_ranks *ranks, const struct ct_wait *wait, const struct ct_charge *charge,
                         const struct ct_profile_row *site, uint32_t site_number)
{
    struct ct_rank_row *waiter = &ranks->rows[wait->place.process->index];
    waiter->wait_ns += charge->ns;
    waiter->wait_ns_by_kind[wait->kind] += charge->ns;

    uint32_t partner = wait->partner->process->index;
    int64_t direct = charge->ns - charge->inherited_ns;
    if (direct > 0) {
        struct ct_wait_row *row = find_wait_row(ranks, partner, wait->kind, site, site_number);
        row->waits++;
        row->ns += direct;
        ranks->rows[partner].caused_ns += direct;
        if (partner != wait->place.process->index)
            add_delay(&ranks->rows[partner], &ranks->states[partner], wait->end - direct, wait->end);
    }
    if (charge->inherited_ns > 0) {
        struct ct_wait_row *row = find_wait_row(ranks, charge->origin, wait->kind, site, site_number);
        row->waits++;
        row->ns += charge->inherited_ns;
        row->inherited_ns += charge->inherited_ns;
        ranks->rows[charge->origin].caused_ns += charge->inherited_ns;
        ranks->rows[partner].passed_on_ns += charge->inherited_ns;
    }
}

static int compare_waits(const void *left, const void *right)
{
    const struct ct_wait_row *a = left;
    const struct ct_wait_row *b = right;
    return a->ns != b->ns ? ct_array_order(b->ns, a->ns) : ct_array_order(a->cause, b->cause);
}

void ct_ranks_finish(struct ct_ranks *ranks)
{
    for (size_t i = 0; i < arrlenu(ranks->rows); i++) {
        struct ct_rank_row *row = &ranks->rows[i];
        struct ct_rank_state *state = &ranks->states[i];
        end_delay(row, state);
        row->gpu_exposed_ns = MIN(MAX(row->gpu_exposed_ns, 0), row->gpu_communication_ns);
        row->gpu_hidden_ns = row->gpu_communication_ns - row->gpu_exposed_ns;
        for (size_t j = 0; j < hmlenu(state->caused); j++)
            arrput(ranks->waits, state->caused[j]);
    }
    ct_array_sort(ranks->waits, sizeof *ranks->waits, compare_waits);
}

double ct_ranks_delay_spread(const struct ct_ranks *ranks, uint32_t process)
{
    double ns = (double)ranks->rows[process].delay_ns;
    return ns > 0 ? ns * ns / ranks->states[process].delay_squares : 0;
}

void ct_ranks_close(struct ct_ranks *ranks)
{
    for (size_t i = 0; i < arrlenu(ranks->states); i++) {
        struct ct_rank_state *state = &ranks->states[i];
        for (size_t j = 0; j < arrlenu(state->devices); j++) {
            ct_intervals_free(&state->devices[j].computing);
            ct_intervals_free(&state->devices[j].communicating);
            ct_intervals_free(&state->devices[j].busy);
        }
        arrfree(state->devices);
        hmfree(state->caused);
    }
    arrfree(ranks->states);
    arrfree(ranks->rows);
    arrfree(ranks->waits);
}
