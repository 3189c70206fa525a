/* Work is what is left of a rank's time once the time in which others held it is taken out. The host is held in calls
 * that communicate, and the GPU while it runs a kernel that communicates and none that computes. So a host that runs
 * ahead of its GPU, or blocks in a launch that nobody traces, does not seem to work. */
#include "lib/analysis/steps/ledger.h"

#include <sys/param.h>

#include "lib/base/memory.h"
#include "lib/model/activity.h"
#include "lib/model/blind.h"

#define CELLS_IN_ALL (1 << 17)
#define LEAST_COLUMNS 4
#define MOST_COLUMNS 1024
#define SLICES 16
#define LOOKS_IN_ALL (1 << 16)
#define LEAST_LOOKS 2
#define MOST_LOOKS 4096
#define MARKS_PER_LOOK 0.25
#define LEAST_MARKS 2 /* or none at all */

/* The samples of one process's threads are taken within this time. */
#define ROUND_NS 5000000

/* Polls that follow each other faster have no work between them. */
#define BUSY_POLL_NS 20000

#define MOST_BLIND 0.1 /* of a stretch whose work is divided between host and GPU */

enum {
    REGION_UNSEEN,
    REGION_IGNORED, /* such as the queries of a watchdog thread */
    REGION_WORK,
    REGION_ACCOUNT, /* plus an enum ct_account */
};

static size_t find_bound(const int64_t *bounds, size_t count, int64_t time)
{
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(bounds[middle] <= time ? &low : &high) = middle;
    }
    return low;
}

size_t ct_ledger_column_at(const struct ct_ledger *ledger, int64_t time)
{
    return find_bound(ledger->column_bounds, ledger->column_count, time);
}

/* Times mostly come in order, so the slot is most often the one at `hint`, or the next. */
CT_INLINE size_t find_slot(const struct ct_ledger *ledger, size_t hint, int64_t time)
{
    const int64_t *bounds = ledger->slot_bounds;
    if (time >= bounds[hint] && time < bounds[hint + 1])
        return hint;
    if (time >= bounds[hint + 1] && hint + 1 < ledger->slot_count && time < bounds[hint + 2])
        return hint + 1;
    return find_bound(bounds, ledger->slot_count, time);
}

static void book_across(struct ct_ledger *ledger, uint32_t process, struct ct_slot_cursor *cursor,
                        enum ct_account account, struct ct_window stretch)
{
    const int64_t *bounds = ledger->slot_bounds;
    int64_t end = MIN(stretch.end, bounds[ledger->slot_count]);
    for (int64_t begin = MAX(stretch.begin, bounds[0]); begin < end; begin = cursor->end) {
        size_t slot = find_slot(ledger, cursor->slot, begin);
        *cursor =
            (struct ct_slot_cursor){bounds[slot], bounds[slot + 1],
                                    &ledger->cells[process * ledger->column_count + ledger->slot_columns[slot]], slot};
        cursor->cell->ns[account] += MIN(end, cursor->end) - begin;
        ledger->slot_sums[slot].ns[account] += MIN(end, cursor->end) - begin;
    }
}

CT_INLINE void book(struct ct_ledger *ledger, uint32_t process, struct ct_slot_cursor *cursor, enum ct_account account,
                    int64_t begin, int64_t end)
{
    if (begin >= end)
        return;
    if (CT_UNLIKELY(begin < cursor->begin || end > cursor->end)) {
        book_across(ledger, process, cursor, account, (struct ct_window){begin, end});
        return;
    }
    cursor->cell->ns[account] += end - begin;
    ledger->slot_sums[cursor->slot].ns[account] += end - begin;
}

/* The distances between marks are scattered, so that marks do not fall in step with the program's loop. */
static void leave_marks(const struct ct_ledger *ledger, struct ct_ledger_process *process, int64_t *credit,
                        const struct ct_event *event, int64_t until)
{
    while (*credit < 0 && arrlenu(process->marks) < ledger->most_looks) {
        if (until + *credit >= ledger->slot_bounds[0])
            arrput(process->marks, ((struct ct_work_mark){until + *credit, event->region,
                                                          event->kind == CT_EVENT_CALL ? event->site : 0}));
        uint64_t scatter = (uint64_t)(until + *credit) * 0x9e3779b97f4a7c15U >> 54;
        *credit += (int64_t)((double)ledger->mark_ns * (0.5 + (double)scatter / 1024)) + 1;
    }
    *credit = *credit < 0 ? INT64_MAX : *credit;
}

static uint8_t classify(const struct ct_region *function)
{
    enum ct_op_class class = ct_op_class(function->op);
    if (function->op == CT_OP_SYNCHRONIZE || function->op == CT_OP_COPY)
        return REGION_ACCOUNT + CT_ACCOUNT_SYNC;
    if (class == CT_CLASS_IO)
        return REGION_ACCOUNT + (function->flags & CT_FLAG_COLLECTIVE ? CT_ACCOUNT_JOINT_FILE : CT_ACCOUNT_FILE);
    bool is_joint_set_up = class == CT_CLASS_OBJECT || function->op == CT_OP_INIT || function->op == CT_OP_FINALIZE;
    return is_joint_set_up || ct_activity_function_communicates(function) ? REGION_ACCOUNT + CT_ACCOUNT_HELD
           : ct_activity_moves_data(function->op)                         ? REGION_WORK
                                                                          : REGION_IGNORED;
}

/* A GPU that never got to the end of its queue has more likely hung than worked, once the job's last step was over. */
static void book_endless_wait(struct ct_ledger *ledger, uint32_t index, int64_t begin, int64_t end)
{
    struct ct_ledger_process *process = &ledger->processes[index];
    int64_t hung = ledger->scope->steps->rows != NULL ? ledger->column_bounds[ledger->column_count - 1] : begin;
    book(ledger, index, &process->host, CT_ACCOUNT_SYNC, begin, MIN(hung, end));
    book(ledger, index, &process->host, CT_ACCOUNT_STANDSTILL, MAX(hung, begin), end);
}

/* Where the calls of several threads overlap, the one that ends first gets the time. */
CT_INLINE void read_call(struct ct_ledger *ledger, uint32_t index, const struct ct_event *event)
{
    struct ct_ledger_process *process = &ledger->processes[index];
    uint8_t *known = CT_ARRAY_AT(ledger->region_accounts, event->region->index);
    if (CT_UNLIKELY(*known == REGION_UNSEEN))
        *known = classify(event->region);
    if (*known == REGION_IGNORED)
        return;
    int64_t begin = MAX(event->begin, process->host_until);
    process->host_credit -= begin - process->host_until;
    if (CT_UNLIKELY(process->host_credit < 0))
        leave_marks(ledger, process, &process->host_credit, event, begin);
    process->host_until = MAX(process->host_until, event->end);
    if (*known == REGION_WORK)
        return;
    /* A call on a file is itself the work. */
    if (CT_UNLIKELY(*known == REGION_ACCOUNT + CT_ACCOUNT_FILE) && (process->host_credit -= event->inside) < 0)
        leave_marks(ledger, process, &process->host_credit, event, event->end);

    if (CT_UNLIKELY(event->end - begin - event->inside > (int64_t)event->calls * BUSY_POLL_NS))
        begin = event->end - event->inside;
    enum ct_account account = *known - REGION_ACCOUNT;
    if (CT_UNLIKELY(account == CT_ACCOUNT_SYNC) && event->flags & CT_EVENT_CUT_SHORT) {
        book_endless_wait(ledger, index, begin, event->end);
        return;
    }
    book(ledger, index, &process->host, account, begin, event->end);
    if (CT_UNLIKELY(account == CT_ACCOUNT_JOINT_FILE))
        book(ledger, index, &process->host, CT_ACCOUNT_HELD, begin, event->end);
    if (account == CT_ACCOUNT_HELD && event->end > process->host.begin && event->end <= process->host.end &&
        event->region->op != CT_OP_TEST && event->region->op != CT_OP_PROBE)
        process->host.cell->ns[CT_ACCOUNT_CALLS]++;
}

/* A GPU that stands still for long with work in its queue waits for something that is not traced, such as another
 * process. That shows only where its compute kernels are timed. */
static bool was_held_up(const struct ct_ledger *ledger, const struct ct_ledger_process *process,
                        const struct ct_event *work)
{
    return ledger->scope->info->process_count > 1 && work->cause.location != NULL &&
           work->begin - work->cause.launched >= CT_LONG_HOLD_NS && process->has_computed &&
           ct_blind_ns(work->location->process, work->cause.launched, work->begin) == 0;
}

static void read_gpu(struct ct_ledger *ledger, uint32_t index, const struct ct_event *event)
{
    struct ct_ledger_process *process = &ledger->processes[index];
    if (event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT)) {
        if (event->flags & CT_EVENT_UNTIMED && ct_activity_communicates(event))
            book(ledger, index, &process->gpu, CT_ACCOUNT_UNTIMED, event->begin, event->begin + 1);
        return;
    }
    if (CT_UNLIKELY(event->begin - process->busy_until >= CT_LONG_HOLD_NS) && was_held_up(ledger, process, event))
        book(ledger, index, &process->gpu, CT_ACCOUNT_STANDSTILL, MAX(event->cause.launched, process->busy_until),
             event->begin);
    book(ledger, index, &process->gpu, CT_ACCOUNT_GPU_BUSY, MAX(event->begin, process->busy_until), event->end);
    process->busy_until = MAX(process->busy_until, event->end);
    if (ct_activity_communicates(event)) {
        if (event->end > process->gpu.begin && event->end <= process->gpu.end)
            process->gpu.cell->ns[CT_ACCOUNT_CALLS]++;
        return;
    }
    int64_t begin = MAX(event->begin, process->compute_until);
    book(ledger, index, &process->gpu, CT_ACCOUNT_GPU_COMPUTE, begin, event->end);
    process->compute_until = MAX(process->compute_until, event->end);
    process->has_computed |= event->region->kind == CT_REGION_KERNEL;
    process->gpu_credit -= MAX(event->end - begin, 0);
    if (process->gpu_credit < 0)
        leave_marks(ledger, process, &process->gpu_credit, event, event->end);
}

CT_INLINE void read_event(struct ct_ledger *ledger, uint32_t index, const struct ct_event *event)
{
    if (CT_LIKELY(event->kind == CT_EVENT_CALL))
        read_call(ledger, index, event);
    else if (event->kind == CT_EVENT_GPU)
        read_gpu(ledger, index, event);
    else if (event->kind == CT_EVENT_TRACER && !(event->flags & CT_EVENT_BLIND))
        book(ledger, index, &ledger->processes[index].host, CT_ACCOUNT_UNSEEN, event->begin, event->end);
}

static void take_events(void *part, const struct ct_batch *batch)
{
    uint32_t index = batch->process->index;
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        read_event(part, index, event);
}

static struct ct_look join_looks(struct ct_look earlier, struct ct_look later)
{
    later.wall_ns += earlier.wall_ns;
    later.cpu_ns += earlier.cpu_ns;
    later.queued_ns += earlier.queued_ns;
    later.count += earlier.count;
    return later;
}

/* The main thread is sampled first. While it waits on a lock, another thread that makes calls has the say. */
static void add_other_thread(struct ct_look *look, const struct ct_sample *sample)
{
    if (look->count == 1 && sample->cpu_ns + sample->waiting_for_core_ns > look->cpu_ns + look->queued_ns &&
        sample->wall_ns < look->wall_ns + ROUND_NS) {
        look->cpu_ns = sample->cpu_ns;
        look->queued_ns = sample->waiting_for_core_ns;
    }
    bool is_idle = sample->state == CT_THREAD_LOCK || sample->state == CT_THREAD_POLL;
    if (look->state == CT_THREAD_LOCK && !is_idle) {
        look->state = (uint8_t)sample->state;
        look->flags = (uint8_t)sample->flags;
        look->path = sample->path != 0 ? sample->path : look->path;
    }
}

static void take_sample(void *part, const struct ct_event *event)
{
    struct ct_ledger *ledger = part;
    const struct ct_sample *sample = event->sample;
    struct ct_ledger_process *process = &ledger->processes[event->location->process->index];
    if (event->end < ledger->slot_bounds[0] || event->end - sample->wall_ns > ledger->slot_bounds[ledger->slot_count])
        return;
    if (sample->thread_id != event->location->process->pid) {
        if (process->looks != NULL && event->end - arrlast(process->looks).time < ROUND_NS)
            add_other_thread(&arrlast(process->looks), sample);
        return;
    }

    struct ct_look look = {event->end,   sample->wall_ns,        sample->cpu_ns,         sample->waiting_for_core_ns,
                           sample->path, (uint8_t)sample->state, (uint8_t)sample->flags, 1};
    if (arrlenu(process->looks) == ledger->most_looks && arrlast(process->looks).count >= process->look_stride) {
        for (size_t i = 0; i < ledger->most_looks / 2; i++)
            process->looks[i] = join_looks(process->looks[2 * i], process->looks[2 * i + 1]);
        arrsetlen(process->looks, ledger->most_looks / 2);
        process->look_stride *= 2;
    }
    size_t count = arrlenu(process->looks);
    if (count > 0 && arrlast(process->looks).count < process->look_stride)
        arrlast(process->looks) = join_looks(arrlast(process->looks), look);
    else
        *CT_ARRAY_AT(process->looks, count) = look;
}

/* Of two places, the cheaper makes room for a new one. So one that costs more than the rest together is never lost. */
static void note_hold_up(struct ct_hold_up *two, const struct ct_edge *edge, int64_t ns)
{
    const struct ct_place *place = &edge->place;
    for (struct ct_hold_up *known = two; known != two + 2; known++) {
        /* In format 1, the number of a site means something only in its own process. */
        if (known->place.function == place->function && known->reason == edge->reason &&
            known->place.comm == place->comm &&
            (known->place.site == place->site ||
             (known->place.process != place->process && !ct_site_is_path(place->site)))) {
            known->ns += ns;
            return;
        }
    }
    struct ct_hold_up *least = two[0].ns <= two[1].ns ? &two[0] : &two[1];
    if (ns > least->ns)
        *least = (struct ct_hold_up){*place, edge->kind, edge->reason, ns - least->ns};
    else
        least->ns -= ns;
}

static void book_wait(struct ct_ledger *ledger, const struct ct_edge *edge, uint32_t cause, int64_t begin, int64_t end)
{
    const int64_t *bounds = ledger->slot_bounds;
    size_t slot = ledger->waited_slot, columns = ledger->column_count, last = ledger->slot_columns[slot];
    if (cause != CT_ORIGIN_TRACER && last >= CT_FIRST_STEADY_COLUMN && last + 1 < columns)
        note_hold_up(ledger->hold_ups[cause], edge, end - begin);
    for (slot++; slot-- > 0 && bounds[slot + 1] > begin;) {
        int64_t ns = MIN(end, bounds[slot + 1]) - MAX(begin, bounds[slot]);
        size_t column = ledger->slot_columns[slot];
        if (ns <= 0)
            continue;
        ledger->slot_waits[slot] += ns;
        ledger->waits[edge->waiter.process * columns + column].waited_ns += ns;
        /* Whoever comes late to the first step may have been doing the work of that step. */
        column = column == CT_COLUMN_BEFORE && last != CT_COLUMN_BEFORE ? CT_COLUMN_WARM_UP : column;
        if (cause != CT_ORIGIN_TRACER)
            ledger->waits[cause * columns + column].caused_ns += ns;
    }
}

static void take_wait(void *whole, const struct ct_edge *edge, const struct ct_charge *charge)
{
    struct ct_ledger *ledger = whole;
    int64_t direct_from = edge->end - (charge->ns - charge->inherited_ns);
    ledger->waited_slot = find_slot(ledger, ledger->waited_slot, edge->end - 1);
    if (CT_UNLIKELY(edge->call_begin < edge->begin))
        ct_naps_note(ledger, edge);
    if (direct_from < edge->end)
        book_wait(ledger, edge, edge->partner.process, direct_from, edge->end);
    if (charge->inherited_ns > 0)
        book_wait(ledger, edge, charge->origin, edge->end - charge->ns, direct_from);
}

static void save(void *self, struct ct_wire *wire)
{
    struct ct_ledger *ledger = self;
    ct_wire_bytes(wire, ledger->slot_sums, ledger->slot_count * sizeof *ledger->slot_sums);
}

static void merge(void *whole, struct ct_wire *wire)
{
    struct ct_ledger *ledger = whole;
    for (size_t slot = 0; slot < ledger->slot_count; slot++) {
        struct ct_ledger_cell sums;
        CT_WIRE(wire, sums);
        for (size_t account = 0; account < CT_ACCOUNT_COUNT; account++)
            ledger->slot_sums[slot].ns[account] += sums.ns[account];
    }
}

static void move(void *whole, uint32_t index, struct ct_wire *wire)
{
    struct ct_ledger *ledger = whole;
    struct ct_ledger_process *process = &ledger->processes[index];
    ct_wire_bytes(wire, &ledger->cells[index * ledger->column_count], ledger->column_count * sizeof *ledger->cells);
    CT_WIRE_ARRAY(wire, process->looks);
    CT_WIRE_ARRAY(wire, process->marks);
    for (size_t i = 0; i < arrlenu(process->marks); i++)
        ct_wire_region(wire, &process->marks[i].region);
}

static struct ct_spending spend(const struct ct_ledger_cell *cell, int64_t alive_ns)
{
    const int64_t *ns = cell->ns;
    int64_t exposed = MAX(ns[CT_ACCOUNT_GPU_BUSY] - ns[CT_ACCOUNT_GPU_COMPUTE], 0) + ns[CT_ACCOUNT_STANDSTILL];
    struct ct_spending spending;
    spending.work_ns =
        MAX(alive_ns - ns[CT_ACCOUNT_HELD] - ns[CT_ACCOUNT_UNSEEN] - exposed, ns[CT_ACCOUNT_GPU_COMPUTE]);
    /* Where compute kernels are not recorded, they still show as time for which the host waits. */
    spending.awaited_ns = MIN(MAX(ns[CT_ACCOUNT_SYNC] - exposed, 0), spending.work_ns);
    spending.gpu_ns = MAX(ns[CT_ACCOUNT_GPU_COMPUTE], spending.awaited_ns);
    spending.file_ns = MIN(ns[CT_ACCOUNT_FILE], spending.work_ns - spending.gpu_ns);
    return spending;
}

static int64_t alive_ns(const struct ct_process *process, int64_t begin, int64_t end)
{
    return MAX(MIN(end, process->end) - MAX(begin, process->begin), 0);
}

struct ct_spending ct_ledger_spending(const struct ct_ledger *ledger, uint32_t process, size_t column)
{
    return spend(&ledger->cells[process * ledger->column_count + column],
                 alive_ns(&ledger->scope->info->processes[process], ledger->column_bounds[column],
                          ledger->column_bounds[column + 1]));
}

bool ct_ledger_is_blind(const struct ct_process *process, int64_t begin, int64_t end)
{
    return process->blind_count > 0 && (double)ct_blind_ns(process, begin, end) > MOST_BLIND * (double)(end - begin);
}

/* Where kernels were not timed, the GPU may have worked beside the host for any part of the time. */
static void mark_blind_rows(struct ct_ledger *ledger)
{
    const struct ct_trace_info *info = ledger->scope->info;
    struct ct_step_row *rows = ledger->scope->steps->rows;
    for (const struct ct_process *process = info->processes; process != info->processes + info->process_count;
         process++)
        for (size_t i = 0; process->blind_count > 0 && i < arrlenu(rows); i++)
            if (rows[i].gpu_ns >= 0 && ct_ledger_is_blind(process, rows[i].begin, rows[i].begin + rows[i].ns))
                rows[i].host_ns = rows[i].gpu_ns = -1;
}

static void finish(void *whole)
{
    struct ct_ledger *ledger = whole;
    ct_naps_settle(ledger);
    struct ct_step_row *rows = ledger->scope->steps->rows;
    int64_t count = (int64_t)ledger->scope->info->process_count;
    for (size_t i = 0; i < arrlenu(rows); i++) {
        struct ct_ledger_cell mean = ledger->slot_sums[i + 1];
        for (size_t account = 0; account < CT_ACCOUNT_COUNT; account++)
            mean.ns[account] /= count;
        struct ct_spending spending = spend(&mean, rows[i].ns);
        int64_t held = MAX(rows[i].ns - spending.work_ns - mean.ns[CT_ACCOUNT_UNSEEN], 0);
        rows[i].host_ns = spending.work_ns - spending.gpu_ns - spending.file_ns;
        rows[i].gpu_ns = spending.gpu_ns;
        rows[i].work_ns = spending.work_ns - spending.file_ns;
        rows[i].wait_ns = MIN(ledger->slot_waits[i + 1] / count + mean.ns[CT_ACCOUNT_STANDSTILL], held);
        int64_t joint_file = MIN(mean.ns[CT_ACCOUNT_JOINT_FILE], held - rows[i].wait_ns);
        rows[i].file_ns = spending.file_ns + joint_file;
        rows[i].transfer_ns = held - rows[i].wait_ns - joint_file;
    }
    mark_blind_rows(ledger);
}

static void add_column(struct ct_ledger *ledger, int64_t begin)
{
    arrput(ledger->column_bounds, begin);
    arrput(ledger->column_steps, 0);
}

static void add_slot(struct ct_ledger *ledger, int64_t begin, uint64_t steps)
{
    arrput(ledger->slot_bounds, begin);
    arrput(ledger->slot_columns, (uint32_t)arrlenu(ledger->column_bounds) - 1);
    arrlast(ledger->column_steps) += steps;
}

static void lay_out(struct ct_ledger *ledger)
{
    const struct ct_scope *scope = ledger->scope;
    const struct ct_steps *steps = scope->steps;
    size_t most = MIN(MAX(CELLS_IN_ALL / scope->info->process_count, LEAST_COLUMNS), MOST_COLUMNS);
    struct ct_window all = {MAX(scope->window.begin, 0), MIN(scope->window.end, scope->info->duration)};
    all.end = MAX(all.end, all.begin);
    struct ct_window inner = steps->rows != NULL ? ct_steps_window(steps) : all;
    add_column(ledger, MIN(all.begin, inner.begin));
    add_slot(ledger, MIN(all.begin, inner.begin), 0);
    add_column(ledger, inner.begin);

    size_t stride = (arrlenu(steps->rows) - steps->warm_up_rows + most - 1) / most;
    for (size_t i = 0; i < arrlenu(steps->rows); i++) {
        if (i >= steps->warm_up_rows && (i - steps->warm_up_rows) % stride == 0)
            add_column(ledger, steps->rows[i].begin);
        add_slot(ledger, steps->rows[i].begin, steps->rows[i].steps);
    }
    for (int64_t i = 0, slices = (int64_t)MIN(SLICES, most); steps->rows == NULL && i < slices; i++) {
        add_column(ledger, all.begin + (all.end - all.begin) / slices * i);
        add_slot(ledger, arrlast(ledger->column_bounds), 0);
    }
    add_column(ledger, inner.end);
    add_slot(ledger, inner.end, 0);
    ledger->column_count = arrlenu(ledger->column_bounds);
    ledger->slot_count = arrlenu(ledger->slot_bounds);
    arrput(ledger->column_bounds, MAX(all.end, inner.end));
    arrput(ledger->slot_bounds, MAX(all.end, inner.end));
}

static void open_whole(struct ct_ledger *ledger)
{
    const struct ct_trace_info *info = ledger->scope->info;
    lay_out(ledger);
    ledger->most_looks = MIN(MAX(LOOKS_IN_ALL / info->process_count, LEAST_LOOKS), MOST_LOOKS) / 2 * 2;
    ledger->mark_ns = (int64_t)((double)(arrlast(ledger->slot_bounds) - ledger->slot_bounds[0]) /
                                MAX((double)ledger->most_looks * MARKS_PER_LOOK, 1)) +
                      1000;
    ledger->cells = ct_memory_allocate(info->process_count * ledger->column_count, sizeof *ledger->cells);
    ledger->waits = ct_memory_allocate(info->process_count * ledger->column_count, sizeof *ledger->waits);
    ledger->hold_ups = ct_memory_allocate(info->process_count, sizeof *ledger->hold_ups);
    ledger->slot_waits = ct_memory_allocate(ledger->slot_count, sizeof *ledger->slot_waits);
    ledger->processes = ct_memory_allocate_lines(info->process_count, sizeof *ledger->processes);
    int64_t first_credit = (double)ledger->most_looks * MARKS_PER_LOOK >= LEAST_MARKS ? ledger->mark_ns / 2 : INT64_MAX;
    for (size_t i = 0; i < info->process_count; i++) {
        int64_t begin = MAX(info->processes[i].begin, ledger->slot_bounds[0]);
        ledger->processes[i] = (struct ct_ledger_process){.host = {.begin = INT64_MAX, .end = INT64_MIN},
                                                          .gpu = {.begin = INT64_MAX, .end = INT64_MIN},
                                                          .host_until = begin,
                                                          .compute_until = begin,
                                                          .busy_until = begin,
                                                          .host_credit = first_credit,
                                                          .gpu_credit = first_credit,
                                                          .look_stride = 1};
    }
}

static void open_ledger(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_ledger *ledger = self;
    if (self != whole)
        *ledger = *(struct ct_ledger *)whole;
    ledger->scope = scope;
    ledger->is_whole = self == whole;
    if (ledger->is_whole)
        open_whole(ledger);
    ledger->region_accounts = NULL;
    ledger->slot_sums = ct_memory_allocate(ledger->slot_count, sizeof *ledger->slot_sums);
}

static void close_ledger(void *self)
{
    struct ct_ledger *ledger = self;
    arrfree(ledger->region_accounts);
    free(ledger->slot_sums);
    if (!ledger->is_whole)
        return;
    for (size_t i = 0; i < ledger->scope->info->process_count; i++) {
        arrfree(ledger->processes[i].looks);
        arrfree(ledger->processes[i].marks);
    }
    arrfree(ledger->column_bounds);
    arrfree(ledger->column_steps);
    arrfree(ledger->slot_bounds);
    arrfree(ledger->slot_columns);
    free(ledger->cells);
    free(ledger->waits);
    free(ledger->hold_ups);
    free(ledger->slot_waits);
    free(ledger->processes);
    ct_naps_free(&ledger->naps);
}

const struct ct_analyzer ct_ledger_analyzer = {open_ledger,           close_ledger,      .any_events = take_events,
                                               .sample = take_sample, .wait = take_wait, .save = save,
                                               .merge = merge,        .move = move,      .finish = finish};
