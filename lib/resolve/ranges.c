/* Puts NVTX ranges and marks where they nest: on their thread if possible, else on a lane.
 *
 * Each domain has a stack of its own on each thread, so only one domain at a time can use the thread's row. The others,
 * and whatever begins inside a call, get a lane per thread and domain. Ranges that start and end anywhere take the
 * first free lane of the process. */
#include <stdio.h>

#include "lib/resolve/resolver_state.h"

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
    size_t thread;
    const struct ct_region *region;
    const struct ct_location *location;
    int64_t begin;
    uint32_t unit;
};

static const struct ct_region *region_of(struct ct_resolver *resolver, const struct ct_record *note)
{
    static const char unnamed[] = "(unnamed)";
    bool has_name = note->text_length > 0;
    return ct_reading_region(&resolver->reading, CT_REGION_RANGE, CT_LIBRARY_NVTX, has_name ? note->text : unnamed,
                             has_name ? note->text_length : sizeof(unnamed) - 1);
}

static void note_excess(struct ct_resolver *resolver)
{
    ct_reading_warning(&resolver->reading,
                       "NVTX ranges were left out ({} in all), since too many were open at once: 256 started ones, or "
                       "65536 in all. The program probably never ends some.",
                       1, 1);
}

static struct stack *stack_of(struct ct_resolver *resolver, const struct ct_resolver_thread *thread, uint64_t domain)
{
    struct ct_key key = {thread->location->index, domain};
    struct stack *stack = ct_map_get(&resolver->ranges.stacks, key);
    if (stack == NULL && resolver->ranges.stacks.count < CT_MAX_OPEN_RANGES)
        stack = ct_map_obtain(&resolver->ranges.stacks, key, sizeof(*stack));
    return stack;
}

static const struct ct_location *lane_of(struct ct_resolver *resolver, const struct ct_resolver_thread *thread,
                                         uint64_t domain, struct stack *stack)
{
    if (stack->lane != NULL)
        return stack->lane;
    const char *domain_name = ct_map_get(&resolver->reading.recording->domains, (struct ct_key){.low = domain});
    char name[256];
    snprintf(name, sizeof(name), "%.64s: %.128s", thread->location->name, domain_name != NULL ? domain_name : "NVTX");
    struct ct_location wanted = {.kind = CT_LOCATION_LANE,
                                 .name = name,
                                 .device = (uint32_t)(domain >> 32),
                                 .context = (uint32_t)domain,
                                 .stream = thread->location->index};
    return stack->lane = ct_reading_location(&resolver->reading, &wanted);
}

static struct ct_range *begin_range(struct ct_resolver *resolver, struct ct_resolver_thread *thread,
                                    const struct ct_record *note, const struct ct_location *location)
{
    struct ct_range *range = ct_slabs_take(&resolver->ranges.pool, sizeof(*range));
    *range = (struct ct_range){
        .outer = thread->innermost,
        .thread = (size_t)(thread - resolver->threads),
        .region = region_of(resolver, note),
        .location = location,
        .begin = thread->now,
        .unit = ct_ledger_hold(resolver->reading.ledger, ct_ledger_current(resolver->reading.ledger))};
    if (range->outer != NULL)
        range->outer->inner = range;
    thread->innermost = range;
    thread->range = range->region;
    resolver->ranges.count++;
    ct_resolver_emit(resolver, CT_EVENT_RANGE_BEGIN, location, range->region, range->begin, range->begin, 0);
    return range;
}

static void end_range(struct ct_resolver *resolver, struct ct_range *range, int64_t time, uint32_t flags)
{
    struct ct_resolver_thread *thread = &resolver->threads[range->thread];
    ct_resolver_emit(resolver, CT_EVENT_RANGE_END, range->location, range->region, range->begin,
                     time > range->begin ? time : range->begin, flags);
    if (range->location == thread->location) {
        thread->nested_count--;
        thread->busy_until = time;
    }
    if (range->stack == NULL)
        resolver->ranges.lanes[range->lane].is_used = false;
    if (range->outer != NULL)
        range->outer->inner = range->inner;
    *(range->inner != NULL ? &range->inner->outer : &thread->innermost) = range->outer;
    thread->range = thread->innermost != NULL ? thread->innermost->region : NULL;
    resolver->ranges.count--;
    /* Without its push, a pop would end another range. */
    ct_ledger_link(resolver->reading.ledger, ct_ledger_current(resolver->reading.ledger), range->unit);
    ct_ledger_release(resolver->reading.ledger, range->unit);
    ct_slabs_give(&resolver->ranges.pool, range);
}

static void push(struct ct_resolver *resolver, struct ct_resolver_thread *thread, const struct ct_record *note)
{
    uint64_t domain = note->words[0];
    struct stack *stack = stack_of(resolver, thread, domain);
    if (stack == NULL || stack->skipped > 0 || resolver->ranges.count >= CT_MAX_OPEN_RANGES) {
        if (stack != NULL)
            stack->skipped++;
        note_excess(resolver);
        return;
    }
    bool nests = thread->call.function == NULL && (thread->nested_count == 0 || thread->nested_domain == domain);
    struct ct_range *range =
        begin_range(resolver, thread, note, nests ? thread->location : lane_of(resolver, thread, domain, stack));
    range->stack = stack;
    range->below = stack->top;
    stack->top = range;
    if (nests) {
        thread->nested_domain = domain;
        thread->nested_count++;
        thread->busy_until = thread->now;
    }
}

static void pop(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint64_t domain)
{
    struct stack *stack = ct_map_get(&resolver->ranges.stacks, (struct ct_key){thread->location->index, domain});
    if (stack != NULL && stack->skipped > 0) {
        stack->skipped--;
    } else if (stack != NULL && stack->top != NULL) {
        struct ct_range *range = stack->top;
        stack->top = range->below;
        if (thread->call.function != NULL && range->location == thread->location)
            arrput(thread->popped, range);
        else
            end_range(resolver, range, thread->now, 0);
    }
}

static void end(struct ct_resolver *resolver, struct ct_key key, int64_t time, uint32_t flags)
{
    struct ct_range *range = ct_map_take(&resolver->ranges.started, key);
    if (range != NULL)
        end_range(resolver, range, time, flags);
}

static size_t find_free_lane(struct ct_resolver *resolver)
{
    struct ct_ranges *ranges = &resolver->ranges;
    size_t lane = 0;
    while (lane < arrlenu(ranges->lanes) && ranges->lanes[lane].is_used)
        lane++;
    if (lane == arrlenu(ranges->lanes) && lane < CT_MAX_FREE_LANES) {
        char name[32];
        snprintf(name, sizeof(name), "NVTX ranges %zu", lane + 1);
        const struct ct_location wanted = {.kind = CT_LOCATION_LANE, .name = name};
        arrput(ranges->lanes, (struct ct_free_lane){.location = ct_reading_location(&resolver->reading, &wanted)});
    }
    return lane;
}

static void start(struct ct_resolver *resolver, struct ct_resolver_thread *thread, const struct ct_record *note)
{
    struct ct_key key = {note->words[0], note->words[1]};
    end(resolver, key, thread->now, CT_EVENT_CUT_SHORT);
    size_t lane = find_free_lane(resolver);
    if (lane == CT_MAX_FREE_LANES) {
        note_excess(resolver);
        return;
    }
    resolver->ranges.lanes[lane].is_used = true;
    struct ct_range *range = begin_range(resolver, thread, note, resolver->ranges.lanes[lane].location);
    range->key = key;
    range->lane = lane;
    *ct_map_place(&resolver->ranges.started, key) = range;
}

static void mark(struct ct_resolver *resolver, struct ct_resolver_thread *thread, const struct ct_record *note)
{
    const struct ct_location *location = thread->location;
    if (thread->call.function == NULL) {
        thread->busy_until = thread->now;
    } else {
        struct stack *stack = stack_of(resolver, thread, note->words[0]);
        location = stack != NULL ? lane_of(resolver, thread, note->words[0], stack) : NULL;
    }
    ct_resolver_emit(resolver, CT_EVENT_MARK, location, region_of(resolver, note), thread->now, thread->now, 0);
}

void ct_ranges_note(struct ct_resolver *resolver, struct ct_resolver_thread *thread, const struct ct_record *note)
{
    if (note->kind == CT_NOTE_RANGE_PUSH)
        push(resolver, thread, note);
    else if (note->kind == CT_NOTE_RANGE_POP)
        pop(resolver, thread, note->words[0]);
    else if (note->kind == CT_NOTE_RANGE_START)
        start(resolver, thread, note);
    else if (note->kind == CT_NOTE_RANGE_END)
        end(resolver, (struct ct_key){note->words[0], note->words[1]}, thread->now, 0);
    else if (note->kind == CT_NOTE_MARK)
        mark(resolver, thread, note);
}

void ct_ranges_end_popped(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time)
{
    for (ptrdiff_t i = 0; i < arrlen(thread->popped); i++)
        end_range(resolver, thread->popped[i], time, 0);
    arrfree(thread->popped);
}

void ct_ranges_cut(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time, bool all)
{
    for (struct ct_range *range = thread->innermost, *outer; range != NULL; range = outer) {
        outer = range->outer;
        if (range->stack != NULL) {
            range->stack->top = range->below;
            range->stack->skipped = 0;
            end_range(resolver, range, time, CT_EVENT_CUT_SHORT);
        } else if (all) {
            end(resolver, range->key, time, CT_EVENT_CUT_SHORT);
        }
    }
}
