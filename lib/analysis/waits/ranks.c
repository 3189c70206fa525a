/* Adds up events and charges by process. */
#include "lib/analysis/waits/ranks.h"

#include <sys/param.h>

#include "lib/base/intervals.h"
#include "lib/base/memory.h"
#include "lib/model/activity.h"
#include "lib/model/blind.h"

#define MIN_SAMPLED_RUNS 3

struct device {
    uint32_t number;
    struct ct_intervals computing, communicating, busy;
};

struct totals {
    struct ct_rank_activity own;
    struct ct_window communicating;
    uint64_t seen_runs, blind_runs; /* GPU work that communicates, while other kernels were timed and while not */
    int64_t blind_communication_ns;
    int64_t done; /* when it finished its work; INT64_MIN if it did none */
    bool is_shutting_down;
};

/* Neighbouring processes are read by different threads, so each has cache lines of its own. */
struct ct_active_process {
    struct totals totals;
    struct device *devices;
} __attribute__((aligned(CT_CACHE_LINE)));

struct ct_delays {
    struct ct_window newest; /* it may still grow */
    int64_t earlier_end;
    double squares;
};

static struct device *find_device(struct ct_active_process *process, uint32_t number)
{
    for (size_t i = 0; i < arrlenu(process->devices); i++)
        if (process->devices[i].number == number)
            return &process->devices[i];
    arrput(process->devices, (struct device){.number = number});
    return &arrlast(process->devices);
}

/* Exposed communication is the time that a device is busy, less the time that it computes. */
static void read_gpu(const struct ct_ranks *ranks, struct ct_active_process *process, const struct ct_event *event,
                     bool communicates)
{
    if (communicates ? event->flags & CT_EVENT_UNTIMED : !ct_activity_computes(event))
        return;

    struct ct_rank_activity *own = &process->totals.own;
    struct device *device = find_device(process, event->location->device);
    own->device_count = (uint32_t)arrlenu(process->devices);
    size_t limit = ct_intervals_limit(ranks->scope->info->process_count);
    int64_t added =
        ct_intervals_add(communicates ? &device->communicating : &device->computing, event->begin, event->end, limit);
    *(communicates ? &own->gpu_communication_ns : &own->gpu_compute_ns) += added;
    if (communicates && ct_blind_covers(event)) {
        process->totals.blind_runs++;
        process->totals.blind_communication_ns += added;
        return;
    }
    process->totals.seen_runs += communicates;
    own->gpu_exposed_ns += ct_intervals_add(&device->busy, event->begin, event->end, limit);
    own->gpu_exposed_ns -= communicates ? 0 : added;
}

CT_INLINE void read_event(const struct ct_ranks *ranks, struct ct_active_process *process, const struct ct_event *event)
{
    struct totals *totals = &process->totals;
    if (event->kind != CT_EVENT_CALL && event->kind != CT_EVENT_GPU) {
        totals->own.stall_ns += event->flags & CT_EVENT_STALL ? event->end - event->begin : 0;
        return;
    }

    bool communicates = ct_activity_communicates(event);
    if (event->kind == CT_EVENT_GPU) {
        read_gpu(ranks, process, event, communicates);
    } else {
        totals->own.calls += event->calls;
        totals->own.failed_polls += event->flags & CT_EVENT_FOUND_NOTHING ? event->calls : 0;
        totals->own.call_ns += event->inside;
        if (communicates)
            totals->own.communication_ns += event->inside;
        else if (event->region->op != CT_OP_SYNCHRONIZE && event->region->op != CT_OP_FINALIZE)
            totals->own.set_up_ns += event->inside;
    }
    if (communicates) {
        totals->communicating.begin = MIN(totals->communicating.begin, event->begin);
        totals->communicating.end = MAX(totals->communicating.end, event->end);
    }
    /* All ranks leave MPI_Finalize together, so the last to begin shutting down is the one that counts. */
    if (!ct_activity_shuts_down(event->region))
        totals->done = MAX(totals->done, totals->is_shutting_down && !communicates ? INT64_MIN : event->end);
    else if (!totals->is_shutting_down)
        totals->done = MAX(totals->done, event->begin);
    totals->is_shutting_down = !communicates && (totals->is_shutting_down || ct_activity_shuts_down(event->region));
}

static void take_events(void *part, const struct ct_batch *batch)
{
    const struct ct_ranks *ranks = part;
    struct ct_active_process *process = &ranks->processes[batch->process->index];
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        read_event(ranks, process, event);
}

static void take_dropped(void *whole, const struct ct_process *process, const struct ct_total *total)
{
    struct ct_rank_activity *own = &((struct ct_ranks *)whole)->processes[process->index].totals.own;
    own->calls += total->calls;
    own->call_ns += total->host_ns;
}

static void end_delay(struct ct_rank_row *row, struct ct_delays *delays)
{
    int64_t ns = delays->newest.end - delays->newest.begin;
    row->delay_ns += ns;
    delays->squares += (double)ns * (double)ns;
    delays->earlier_end = delays->newest.begin = delays->newest.end;
}

/* Waits of several ranks that overlap in time are one delay. */
static void add_delay(struct ct_rank_row *row, struct ct_delays *delays, int64_t begin, int64_t end)
{
    if (begin >= delays->newest.end) {
        end_delay(row, delays);
        delays->newest = (struct ct_window){begin, end};
    }
    delays->newest.begin = MAX(MIN(delays->newest.begin, begin), delays->earlier_end);
    delays->newest.end = MAX(delays->newest.end, end);
}

static struct ct_wait_row *charge_to(struct ct_ranks *ranks, uint32_t cause, const struct ct_edge *edge, int64_t ns)
{
    const struct ct_place *place = &edge->place;
    const struct ct_site *site =
        ct_site_cache_find(&ranks->scope->sites, ranks->scope->trace, place->process, place->site)->site;
    struct ct_key key = {ct_word_pair(site->index, cause),
                         ct_word_pair(place->function->index, edge->kind * CT_REASON_COUNT + edge->reason)};
    size_t number = ct_map_number(&ranks->wait_numbers, key);
    if (number == arrlenu(ranks->waits))
        arrput(ranks->waits, ((struct ct_wait_row){edge->kind, edge->reason, site, .function = place->function->name,
                                                   .cause = cause != CT_ORIGIN_TRACER ? ranks->rows[cause].rank : -1}));
    *(cause != CT_ORIGIN_TRACER ? &ranks->rows[cause].caused_ns : &ranks->tracer_caused_ns) += ns;
    ranks->waits[number].waits++;
    ranks->waits[number].ns += ns;
    return &ranks->waits[number];
}

static void take_wait(void *whole, const struct ct_edge *edge, const struct ct_charge *charge)
{
    struct ct_ranks *ranks = whole;
    struct ct_rank_row *waiter = &ranks->rows[edge->waiter.process];
    waiter->wait_ns += charge->ns;
    waiter->wait_ns_by_kind[edge->kind] += charge->ns;

    uint32_t partner = edge->partner.process;
    int64_t direct = charge->ns - charge->inherited_ns;
    if (direct > 0) {
        charge_to(ranks, partner, edge, direct);
        if (partner != edge->waiter.process)
            add_delay(&ranks->rows[partner], &ranks->delays[partner], edge->end - direct, edge->end);
    }
    if (charge->inherited_ns > 0) {
        charge_to(ranks, charge->origin, edge, charge->inherited_ns)->inherited_ns += charge->inherited_ns;
        ranks->rows[partner].passed_on_ns += charge->inherited_ns;
    }
}

static void move(void *whole, uint32_t process, struct ct_wire *wire)
{
    CT_WIRE(wire, ((struct ct_ranks *)whole)->processes[process].totals);
}

/* The rows were made in the order of the edges, which is the same for every team. */
static int compare_waits(const void *left, const void *right)
{
    const struct ct_wait_row *a = left, *b = right;
    int order = ct_array_order(b->ns, a->ns);
    return order ? order : ct_array_order(a->cause, b->cause);
}

/* How many times its timed kernels a process ran in all. If 30 of its 960 collectives lay in samples, that is 32,
 * however long it spent starting up or hanging. Only where it has too few is the share of the time taken instead. */
static double sampling_factor(const struct totals *totals, int64_t ns, int64_t blind_ns)
{
    if (totals->seen_runs >= MIN_SAMPLED_RUNS && totals->blind_runs > 0)
        return (double)(totals->seen_runs + totals->blind_runs) / (double)totals->seen_runs;
    return blind_ns < ns ? (double)ns / (double)(ns - blind_ns) : 1;
}

static void settle_gpu(const struct ct_scope *scope, const struct ct_process *process, const struct totals *totals,
                       struct ct_rank_row *row)
{
    struct ct_rank_activity *own = &row->own;
    int64_t seen_ns = own->gpu_communication_ns - totals->blind_communication_ns;
    own->gpu_hidden_ns = seen_ns - MIN(MAX(own->gpu_exposed_ns, 0), seen_ns);
    own->gpu_blind_ns = ct_blind_ns(process, ct_window_clamp(scope->window, process->begin),
                                    ct_window_clamp(scope->window, process->end));
    if (own->gpu_blind_ns > 0) {
        double factor = sampling_factor(totals, row->ns, own->gpu_blind_ns);
        own->gpu_hidden_ns = MIN((int64_t)((double)own->gpu_hidden_ns * factor), own->gpu_communication_ns);
        int64_t room = row->ns * own->device_count - (own->gpu_communication_ns - own->gpu_hidden_ns);
        own->gpu_compute_ns = MAX(MIN((int64_t)((double)own->gpu_compute_ns * factor), room), own->gpu_compute_ns);
    }
    own->gpu_exposed_ns = own->gpu_communication_ns - own->gpu_hidden_ns;
}

static void finish(void *whole)
{
    static const char *const kinds[CT_WAIT_KIND_COUNT] = {"late sender", "late receiver", "collective"};
    static const char *const reasons[CT_REASON_COUNT] = {NULL, "no progress", "window lock", "window epoch",
                                                         "window value"};
    struct ct_ranks *ranks = whole;
    ranks->communicating = (struct ct_window){INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < arrlenu(ranks->rows); i++) {
        const struct totals *totals = &ranks->processes[i].totals;
        struct ct_rank_activity *own = &ranks->rows[i].own;
        *own = totals->own;
        ranks->rows[i].work_ns = MAX(ranks->rows[i].ns - own->call_ns, 0);
        settle_gpu(ranks->scope, &ranks->scope->info->processes[i], totals, &ranks->rows[i]);
        end_delay(&ranks->rows[i], &ranks->delays[i]);
        ranks->communicating.begin = MIN(ranks->communicating.begin, totals->communicating.begin);
        ranks->communicating.end = MAX(ranks->communicating.end, totals->communicating.end);
    }
    for (size_t i = 0; i < arrlenu(ranks->waits); i++) {
        const char *reason = reasons[ranks->waits[i].reason];
        ranks->waits[i].kind = reason != NULL ? reason : kinds[ranks->waits[i].edge_kind];
        ranks->waits[i].site = ranks->waits[i].path->name;
    }
    ct_map_free(&ranks->wait_numbers);
    ct_array_sort(ranks->waits, sizeof *ranks->waits, compare_waits);
}

void ct_ranks_add_critical_path(struct ct_ranks *ranks, struct ct_critical_path *path)
{
    uint32_t last = 0;
    for (uint32_t i = 1; i < arrlenu(ranks->rows); i++)
        last = ranks->processes[i].totals.done > ranks->processes[last].totals.done ? i : last;
    if (ranks->processes[last].totals.done == INT64_MIN)
        return;

    int64_t *ns = ct_memory_allocate(arrlenu(ranks->rows), sizeof *ns);
    ct_critical_path_sum(path, last, ct_window_clamp(ranks->scope->window, ranks->processes[last].totals.done), ns);
    for (size_t i = 0; i < arrlenu(ranks->rows); i++)
        ranks->rows[i].critical_ns = ns[i];
    free(ns);
}

double ct_ranks_delay_spread(const struct ct_ranks *ranks, uint32_t process)
{
    double ns = (double)ranks->rows[process].delay_ns;
    return ns > 0 ? ns * ns / ranks->delays[process].squares : 0;
}

static void open_ranks(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_ranks *ranks = self;
    ranks->scope = scope;
    if (self != whole) {
        ranks->processes = ((struct ct_ranks *)whole)->processes;
        return;
    }
    size_t count = scope->info->process_count;
    ranks->processes = ct_memory_allocate_lines(count, sizeof *ranks->processes);
    ranks->delays = ct_memory_allocate(count, sizeof *ranks->delays);
    arrsetlen(ranks->rows, count);
    for (size_t i = 0; i < count; i++) {
        const struct ct_process *process = &scope->info->processes[i];
        int64_t ns = ct_window_clamp(scope->window, process->end) - ct_window_clamp(scope->window, process->begin);
        ranks->rows[i] = (struct ct_rank_row){process->rank, process->host->name, .ns = ns};
        ranks->processes[i].totals = (struct totals){.communicating = {INT64_MAX, INT64_MIN}, .done = INT64_MIN};
        ranks->delays[i].newest = (struct ct_window){INT64_MIN, INT64_MIN};
    }
}

static void close_ranks(void *self)
{
    struct ct_ranks *ranks = self;
    if (ranks->delays == NULL)
        return;
    for (size_t i = 0; i < arrlenu(ranks->rows); i++) {
        struct device *devices = ranks->processes[i].devices;
        for (size_t j = 0; j < arrlenu(devices); j++) {
            ct_intervals_free(&devices[j].computing);
            ct_intervals_free(&devices[j].communicating);
            ct_intervals_free(&devices[j].busy);
        }
        arrfree(devices);
    }
    free(ranks->processes);
    free(ranks->delays);
    ct_map_free(&ranks->wait_numbers);
    arrfree(ranks->rows);
    arrfree(ranks->waits);
}

const struct ct_analyzer ct_ranks_analyzer = {
    open_ranks,   close_ranks,     .events = take_events, .wait = take_wait, .dropped = take_dropped,
    .move = move, .finish = finish};
