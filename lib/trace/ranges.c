/* Puts NVTX ranges and marks where they nest: on their thread if possible, else on a lane.
 *
 * Each domain has a stack of its own on each thread, so only one domain at a time can use the thread's row. The others,
 * and whatever begins inside a call, get a lane per thread and domain. Ranges that start and end anywhere take the
 * first free lane of the process. */
#include <stdio.h>

#include "lib/trace/cursor_state.h"

struct stack {
    struct ct_range *top;
    const struct ct_location *lane;
    uint64_t skipped; /* pushes past the limit, whose pops are still to come */
};

struct ct_range {
    struct ct_range *outer, *inner; /* among the open ones of its thread, by begin */
    struct ct_range *below;
    struct stack *stack; /* NULL for one that was started */
    struct ct_key key;   /* of one that was started */
    size_t lane;
    struct ct_cursor_thread *thread;
    const struct ct_region *region;
    const struct ct_location *location;
    int64_t begin;
};

static const struct ct_region *region_of(struct ct_cursor *cursor, const struct ct_record *note)
{
    static const char unnamed[] = "(unnamed)";
    bool has_name = note->text_length > 0;
    return ct_reading_region(&cursor->reading, CT_REGION_RANGE, CT_LIBRARY_NVTX, has_name ? note->text : unnamed,
                             has_name ? note->text_length : sizeof(unnamed) - 1);
}

static void note_excess(struct ct_cursor *cursor)
{
    ct_reading_problem(&cursor->reading,
                       "NVTX ranges were left out ({} in all), since too many were open at once: 256 started ones, or "
                       "65536 in all. The program probably never ends some.",
                       1, 1);
}

static struct stack *stack_of(struct ct_cursor *cursor, const struct ct_cursor_thread *thread, uint64_t domain)
{
    struct ct_key key = {thread->location->index, domain};
    struct stack *stack = ct_table_get(&cursor->ranges.stacks, key);
    if (stack == NULL && cursor->ranges.stacks.count < CT_MAX_OPEN_RANGES)
        stack = ct_table_obtain(&cursor->ranges.stacks, key, sizeof(*stack));
    return stack;
}

static const struct ct_location *lane_of(struct ct_cursor *cursor, const struct ct_cursor_thread *thread,
                                         uint64_t domain, struct stack *stack)
{
    if (stack->lane != NULL)
        return stack->lane;
    const char *domain_name = ct_table_get(&cursor->reading.source->domains, (struct ct_key){.low = domain});
    char name[256];
    snprintf(name, sizeof(name), "%.64s: %.128s", thread->location->name, domain_name != NULL ? domain_name : "NVTX");
    struct ct_location wanted = {.kind = CT_LOCATION_LANE,
                                 .name = name,
                                 .device = (uint32_t)(domain >> 32),
                                 .context = (uint32_t)domain,
                                 .stream = thread->location->index};
    return stack->lane = ct_reading_location(&cursor->reading, &wanted);
}

static struct ct_range *begin_range(struct ct_cursor *cursor, struct ct_cursor_thread *thread,
                                    const struct ct_record *note, const struct ct_location *location)
{
    struct ct_range *range = ct_pool_take(&cursor->ranges.pool, sizeof(*range));
    *range = (struct ct_range){.outer = thread->innermost,
                               .thread = thread,
                               .region = region_of(cursor, note),
                               .location = location,
                               .begin = thread->now};
    if (range->outer != NULL)
        range->outer->inner = range;
    thread->innermost = range;
    thread->range = range->region;
    cursor->ranges.count++;
    ct_cursor_emit(cursor, CT_EVENT_RANGE_BEGIN, location, range->region, range->begin, range->begin, 0);
    return range;
}

static void end_range(struct ct_cursor *cursor, struct ct_range *range, int64_t time, uint32_t flags)
{
    struct ct_cursor_thread *thread = range->thread;
    ct_cursor_emit(cursor, CT_EVENT_RANGE_END, range->location, range->region, range->begin,
                   time > range->begin ? time : range->begin, flags);
    if (range->location == thread->location) {
        thread->nested_count--;
        thread->busy_until = time;
    }
    if (range->stack == NULL)
        cursor->ranges.lanes[range->lane].is_used = false;
    if (range->outer != NULL)
        range->outer->inner = range->inner;
    *(range->inner != NULL ? &range->inner->outer : &thread->innermost) = range->outer;
    thread->range = thread->innermost != NULL ? thread->innermost->region : NULL;
    cursor->ranges.count--;
    ct_pool_give(&cursor->ranges.pool, range);
}

static void push(struct ct_cursor *cursor, struct ct_cursor_thread *thread, const struct ct_record *note)
{
    uint64_t domain = note->words[0];
    struct stack *stack = stack_of(cursor, thread, domain);
    if (stack == NULL || stack->skipped > 0 || cursor->ranges.count >= CT_MAX_OPEN_RANGES) {
        if (stack != NULL)
            stack->skipped++;
        note_excess(cursor);
        return;
    }
    bool nests = thread->call.function == NULL && (thread->nested_count == 0 || thread->nested_domain == domain);
    struct ct_range *range =
        begin_range(cursor, thread, note, nests ? thread->location : lane_of(cursor, thread, domain, stack));
    range->stack = stack;
    range->below = stack->top;
    stack->top = range;
    if (nests) {
        thread->nested_domain = domain;
        thread->nested_count++;
        thread->busy_until = thread->now;
    }
}

static void pop(struct ct_cursor *cursor, struct ct_cursor_thread *thread, uint64_t domain)
{
    struct stack *stack = ct_table_get(&cursor->ranges.stacks, (struct ct_key){thread->location->index, domain});
    if (stack != NULL && stack->skipped > 0) {
        stack->skipped--;
    } else if (stack != NULL && stack->top != NULL) {
        struct ct_range *range = stack->top;
        stack->top = range->below;
        if (thread->call.function != NULL && range->location == thread->location)
            arrput(thread->popped, range);
        else
            end_range(cursor, range, thread->now, 0);
    }
}

static void end(struct ct_cursor *cursor, struct ct_key key, int64_t time, uint32_t flags)
{
    struct ct_range *range = ct_table_take(&cursor->ranges.started, key);
    if (range != NULL)
        end_range(cursor, range, time, flags);
}

static size_t find_free_lane(struct ct_cursor *cursor)
{
    struct ct_ranges *ranges = &cursor->ranges;
    size_t lane = 0;
    while (lane < arrlenu(ranges->lanes) && ranges->lanes[lane].is_used)
        lane++;
    if (lane == arrlenu(ranges->lanes) && lane < CT_MAX_FREE_LANES) {
        char name[32];
        snprintf(name, sizeof(name), "NVTX ranges %zu", lane + 1);
        const struct ct_location wanted = {.kind = CT_LOCATION_LANE, .name = name};
        arrput(ranges->lanes, (struct ct_free_lane){.location = ct_reading_location(&cursor->reading, &wanted)});
    }
    return lane;
}

static void start(struct ct_cursor *cursor, struct ct_cursor_thread *thread, const struct ct_record *note)
{
    struct ct_key key = {note->words[0], note->words[1]};
    end(cursor, key, thread->now, CT_EVENT_CUT_SHORT);
    size_t lane = find_free_lane(cursor);
    if (lane == CT_MAX_FREE_LANES) {
        note_excess(cursor);
        return;
    }
    cursor->ranges.lanes[lane].is_used = true;
    struct ct_range *range = begin_range(cursor, thread, note, cursor->ranges.lanes[lane].location);
    range->key = key;
    range->lane = lane;
    *ct_table_place(&cursor->ranges.started, key) = range;
}

static void mark(struct ct_cursor *cursor, struct ct_cursor_thread *thread, const struct ct_record *note)
{
    const struct ct_location *location = thread->location;
    if (thread->call.function == NULL) {
        thread->busy_until = thread->now;
    } else {
        struct stack *stack = stack_of(cursor, thread, note->words[0]);
        location = stack != NULL ? lane_of(cursor, thread, note->words[0], stack) : NULL;
    }
    ct_cursor_emit(cursor, CT_EVENT_MARK, location, region_of(cursor, note), thread->now, thread->now, 0);
}

void ct_ranges_note(struct ct_cursor *cursor, struct ct_cursor_thread *thread, const struct ct_record *note)
{
    if (note->kind == CT_NOTE_RANGE_PUSH)
        push(cursor, thread, note);
    else if (note->kind == CT_NOTE_RANGE_POP)
        pop(cursor, thread, note->words[0]);
    else if (note->kind == CT_NOTE_RANGE_START)
        start(cursor, thread, note);
    else if (note->kind == CT_NOTE_RANGE_END)
        end(cursor, (struct ct_key){note->words[0], note->words[1]}, thread->now, 0);
    else if (note->kind == CT_NOTE_MARK)
        mark(cursor, thread, note);
}

void ct_ranges_end_popped(struct ct_cursor *cursor, struct ct_cursor_thread *thread, int64_t time)
{
    for (ptrdiff_t i = 0; i < arrlen(thread->popped); i++)
        end_range(cursor, thread->popped[i], time, 0);
    arrfree(thread->popped);
}

void ct_ranges_cut(struct ct_cursor *cursor, struct ct_cursor_thread *thread, int64_t time, bool all)
{
    for (struct ct_range *range = thread->innermost, *outer; range != NULL; range = outer) {
        outer = range->outer;
        if (range->stack != NULL) {
            range->stack->top = range->below;
            range->stack->skipped = 0;
            end_range(cursor, range, time, CT_EVENT_CUT_SHORT);
        } else if (all) {
            end(cursor, range->key, time, CT_EVENT_CUT_SHORT);
        }
    }
}
