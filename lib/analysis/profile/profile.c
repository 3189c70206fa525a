/* Every amount belongs to a row in each of five tables. To add it only once, it goes to a cell, which stands for one
 * combination of all five. The cells are added to the rows at the end, and whenever they have become many. */
#include "lib/analysis/profile/profile.h"

#include "lib/base/memory.h"
#include "lib/model/amounts.h"
#include "lib/model/blind.h"

#define MOST_CELLS 16384
#define RECENT_BITS 9

struct ct_last_call {
    int64_t end; /* 0 before the first */
    const struct ct_location *location;
} __attribute__((aligned(CT_CACHE_LINE)));

struct cell {
    struct ct_profile_sums sums;
    struct ct_place place;
    struct ct_known_site site;
    bool is_dropped; /* so its range is unknown */
    enum ct_amount_role role;
};

/* Spares a place that was met lately the search for its site and its cell. */
struct ct_recent_cell {
    const struct ct_region *function; /* NULL in an unused one */
    const struct ct_region *range;
    const struct ct_comm *comm;
    uint64_t site, rest;
    struct cell *cell;
};

static void add_to_rows(struct ct_profile *profile, struct cell *cell)
{
    struct ct_profile_rows *tables = profile->tables;
    const struct ct_place *place = &cell->place;
    const struct ct_region *function = place->function;
    if (function->kind != CT_REGION_FUNCTION) {
        ct_profile_rows_add(&tables[function->kind == CT_REGION_RANGE ? CT_PROFILE_RANGES : CT_PROFILE_KERNELS],
                            (struct ct_profile_key){.region = function}, &cell->sums);
        return;
    }
    if (cell->role != CT_AMOUNT_ALL_TO_ALL) {
        ct_profile_rows_add(&tables[CT_PROFILE_FUNCTIONS], (struct ct_profile_key){.region = function}, &cell->sums);
        ct_profile_rows_add(&tables[CT_PROFILE_SITES], (struct ct_profile_key){function, .site = cell->site},
                            &cell->sums);
        if (place->has_size)
            ct_profile_rows_add(&tables[CT_PROFILE_SIZES],
                                (struct ct_profile_key){function, .size_class = ct_activity_size_class(place->bytes)},
                                &cell->sums);
    }
    if (cell->role == CT_AMOUNT_PART)
        return;

    /* The other two tables mix functions, so there an allocation's size would pass for traffic. */
    if (!ct_activity_moves_data(function->op))
        cell->sums.bytes = 0;
    if (place->comm)
        ct_profile_rows_add(&tables[CT_PROFILE_COMMS], (struct ct_profile_key){.comm = place->comm}, &cell->sums);
    if (!cell->is_dropped)
        ct_profile_rows_add(&tables[CT_PROFILE_RANGES], (struct ct_profile_key){.region = place->range}, &cell->sums);
}

static void empty_cells(struct ct_profile *profile)
{
    for (size_t i = 0; i < profile->cells.capacity; i++) {
        struct cell *cell = profile->cells.entries[i].value;
        if (cell == NULL)
            continue;
        add_to_rows(profile, cell);
        ct_profile_sums_free(&cell->sums);
    }
    ct_map_free_all(&profile->cells);
    memset(profile->recent, 0, sizeof *profile->recent << RECENT_BITS);
}

/* The `variety` has the class of size, the role, and in its lowest bit whether the calls were dropped. */
static struct cell *find_cell(struct ct_profile *profile, struct ct_place place, uint32_t variety)
{
    static const struct ct_known_site no_site;
    const struct ct_known_site *site =
        place.function->kind == CT_REGION_FUNCTION
            ? ct_site_cache_find(&profile->scope->sites, profile->scope->trace, place.process, place.site)
            : &no_site;
    /* There are fewer than 2^21 regions. */
    uint64_t range = place.range ? place.range->index + 1 : 0;
    struct ct_key key = {ct_word_pair(place.comm ? place.comm->index + 1 : 0, site->site ? site->site->index : 0),
                         (uint64_t)variety << 42 | range << 21 | place.function->index};
    struct cell *cell = ct_map_get(&profile->cells, key);
    if (cell != NULL)
        return cell;
    if (profile->cells.count >= MOST_CELLS)
        empty_cells(profile);
    cell = ct_map_obtain(&profile->cells, key, sizeof *cell);
    *cell = (struct cell){{.min_bytes = UINT64_MAX}, place, *site, variety & 1, variety >> 1 & 3};
    return cell;
}

CT_INLINE struct ct_profile_sums *find_sums(struct ct_profile *profile, const struct ct_place *place, bool is_dropped,
                                            enum ct_amount_role role)
{
    uint32_t variety = (place->has_size ? ct_activity_size_class(place->bytes) + 1 : 0) << 3 | role << 1 | is_dropped;
    uint64_t rest = ct_word_pair(variety, place->process);
    uint64_t mixed =
        ((place->site << 20) + (uintptr_t)place->function + (uintptr_t)place->range + rest) * 0x9e3779b97f4a7c15U;
    struct ct_recent_cell *recent = &profile->recent[mixed >> (64 - RECENT_BITS)];
    if (CT_UNLIKELY(recent->function != place->function || recent->site != place->site || recent->rest != rest ||
                    recent->comm != place->comm || recent->range != place->range)) {
        /* Field by field, or the usual case too would have to keep the place in memory. */
        struct ct_place copy = {place->function,
                                place->range,
                                .comm = place->comm,
                                .site = place->site,
                                .bytes = place->bytes,
                                .process = place->process,
                                .has_size = place->has_size};
        struct cell *found = find_cell(profile, copy, variety);
        *recent = (struct ct_recent_cell){place->function, place->range, place->comm, place->site, rest, found};
    }
    struct cell *cell = recent->cell;
    if (place->has_size) {
        cell->sums.min_bytes = MIN(cell->sums.min_bytes, place->bytes);
        cell->sums.max_bytes = MAX(cell->sums.max_bytes, place->bytes);
    }
    return &cell->sums;
}

CT_INLINE void add_amount(void *profile, const struct ct_place *place, const struct ct_amount *amount)
{
    struct ct_profile_sums *sums = find_sums(profile, place, false, amount->role);
    sums->calls += amount->calls;
    sums->operations += amount->operations;
    sums->bytes += amount->bytes;
    sums->host_ns += amount->host_ns;
    sums->work_ns += amount->calls ? ((struct ct_profile *)profile)->work_ns : 0;
    sums->transfer_ns += amount->communicates ? amount->host_ns + amount->gpu_ns : 0;
    if (amount->calls)
        ct_histogram_add(&sums->host_times,
                         amount->calls > 1 ? (int64_t)((uint64_t)amount->host_ns / amount->calls) : amount->host_ns,
                         amount->calls);
    if (!amount->gpu_runs && !amount->gpu_ns && !amount->flops)
        return;

    sums->gpu_runs += amount->gpu_runs;
    sums->gpu_ns += amount->gpu_ns;
    sums->shared_ns += amount->is_shared ? amount->gpu_ns : 0;
    sums->flops += amount->flops;
    sums->timed_flops += amount->gpu_ns > 0 ? amount->flops : 0;
    if (amount->gpu_runs)
        ct_histogram_add(&sums->gpu_times, amount->gpu_ns, 1);
}

/* NCCL launches nothing for an empty operation, and at most a copy for a communicator of one rank. */
static bool lacks_time(const struct ct_event *event, const struct ct_operation *operation)
{
    bool may_need_none = operation->function->library == CT_LIBRARY_NCCL && event->location->process->has_gpu_times &&
                         (operation->bytes == 0 || (operation->comm && operation->comm->size == 1));
    bool is_unsampled = operation->op == CT_OP_BLAS && ct_blind_covers(event);
    return !(event->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED)) && !may_need_none && !is_unsampled;
}

static void count_irregular(struct ct_profile_counts *counts, const struct ct_event *event)
{
    bool is_untimed = event->flags & CT_EVENT_UNTIMED;
    if ((event->flags & CT_EVENT_CUT_SHORT) && (event->kind == CT_EVENT_CALL || event->kind == CT_EVENT_GPU)) {
        counts->unfinished++;
        counts->unfinished_ns += is_untimed ? 0 : event->end - event->begin;
    }
    for (uint32_t i = 0; is_untimed && i < event->operation_count; i++)
        counts->untimed_operations += lacks_time(event, &event->operations[i]);
}

/* A thread that only looks on now and then, as a watchdog does, has not worked since the process's last call. */
CT_INLINE int64_t find_work_before(const struct ct_profile *profile, struct ct_last_call *last,
                                   const struct ct_event *event)
{
    if (CT_UNLIKELY(event->location != last->location)) {
        if (event->kind == CT_EVENT_CALL && event->region->op == CT_OP_OTHER && last->location != NULL)
            return 0;
        last->location = event->location;
    }
    int64_t since = last->end > 0 ? MAX(last->end, profile->scope->window.begin) : event->begin;
    last->end = MAX(last->end, event->end);
    return MAX(event->end - event->inside - since, 0);
}

__attribute__((noinline)) static void read_other(struct ct_profile *profile, const struct ct_event *event)
{
    if (event->kind == CT_EVENT_RANGE_END) {
        struct ct_profile_sums *sums =
            find_sums(profile, &(struct ct_place){.function = event->region}, false, CT_AMOUNT_PLAIN);
        sums->instances++;
        sums->range_ns += event->end - event->begin;
    } else if (event->kind == CT_EVENT_GPU) {
        ct_amounts_of_gpu(event, add_amount, profile);
    }
}

static void take_events(void *part, const struct ct_batch *batch)
{
    struct ct_profile *profile = part;
    uint32_t process = batch->process->index;
    struct ct_last_call *last = &profile->last_calls[process];
    profile->counts.events += batch->is_selected ? (uint64_t)(batch->end - batch->first) : 0;
    for (const struct ct_event *event = batch->first; event != batch->end; event++) {
        if (event->kind == CT_EVENT_CALL || (event->flags & CT_EVENT_GAP))
            profile->work_ns = find_work_before(profile, last, event);
        if (!batch->is_selected)
            continue;
        if (CT_UNLIKELY(event->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_UNTIMED)))
            count_irregular(&profile->counts, event);
        if (event->kind == CT_EVENT_CALL)
            ct_amounts_of_call(event, process, add_amount, profile);
        else
            read_other(profile, event);
    }
}

/* All time in communication has been booked as transfer. What turns out to be waiting is taken off at the end. */
static void take_wait(void *whole, const struct ct_edge *edge, const struct ct_charge *charge)
{
    find_sums(whole, &edge->place, false, CT_AMOUNT_PLAIN)->wait_ns += charge->call_ns;
}

static void take_dropped(void *whole, const struct ct_process *process, const struct ct_total *total)
{
    struct ct_profile *profile = whole;
    struct ct_place place = {total->region, .comm = total->comm, .site = total->site, .process = process->index};
    struct ct_profile_sums *sums = find_sums(profile, &place, true, total->role);
    sums->calls += total->calls;
    sums->operations += total->operations;
    sums->bytes += total->bytes;
    sums->host_ns += total->host_ns;
    sums->gpu_runs += total->gpu_runs;
    sums->gpu_ns += total->gpu_ns;
    sums->flops += total->flops;
    sums->timed_flops += total->gpu_ns > 0 || total->flops_are_timed ? total->flops : 0;
    profile->counts.dropped_calls += total->calls;
}

static void save(void *self, struct ct_wire *wire)
{
    struct ct_profile *profile = self;
    empty_cells(profile);
    CT_WIRE(wire, profile->counts);
    for (unsigned table = 0; table < CT_PROFILE_TABLE_COUNT; table++)
        ct_profile_rows_save(&profile->tables[table], wire);
}

static void merge(void *whole, struct ct_wire *wire)
{
    struct ct_profile *profile = whole;
    struct ct_profile_counts counts;
    CT_WIRE(wire, counts);
    profile->counts.events += counts.events;
    profile->counts.untimed_operations += counts.untimed_operations;
    profile->counts.dropped_calls += counts.dropped_calls;
    profile->counts.unfinished += counts.unfinished;
    profile->counts.unfinished_ns += counts.unfinished_ns;
    for (unsigned table = 0; table < CT_PROFILE_TABLE_COUNT; table++)
        ct_profile_rows_merge(&profile->tables[table], wire);
}

static void finish(void *whole)
{
    struct ct_profile *profile = whole;
    empty_cells(profile);
    for (unsigned table = 0; table < CT_PROFILE_TABLE_COUNT; table++)
        ct_profile_rows_finish(&profile->tables[table]);
}

static void open_profile(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_profile *profile = self;
    profile->scope = scope;
    profile->recent = ct_memory_allocate(1 << RECENT_BITS, sizeof *profile->recent);
    profile->is_whole = self == whole;
    profile->last_calls = profile->is_whole
                              ? ct_memory_allocate_lines(scope->info->process_count, sizeof *profile->last_calls)
                              : ((struct ct_profile *)whole)->last_calls;
}

static void close_profile(void *self)
{
    struct ct_profile *profile = self;
    empty_cells(profile);
    free(profile->recent);
    for (unsigned table = 0; table < CT_PROFILE_TABLE_COUNT; table++)
        ct_profile_rows_free(&profile->tables[table]);
    if (profile->is_whole)
        free(profile->last_calls);
}

const struct ct_analyzer ct_profile_analyzer = {open_profile,      close_profile,           .any_events = take_events,
                                                .wait = take_wait, .dropped = take_dropped, .save = save,
                                                .merge = merge,    .finish = finish};
