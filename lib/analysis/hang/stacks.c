#include "lib/analysis/hang/stacks.h"

#include <sys/param.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/team/share.h"

struct ct_last_stacks {
    struct ct_trace *trace;
    struct ct_thread_stack **seen; /* by process */
};

static void read_process(void *context, size_t index)
{
    struct ct_last_stacks *last = context;
    const struct ct_process *process = &ct_trace_info(last->trace)->processes[index];
    if (process->task == ct_trace_team(last->trace)->task)
        last->seen[index] = ct_trace_last_stacks(last->trace, process);
}

static void exchange(void *context, struct ct_wire *wire)
{
    struct ct_last_stacks *last = context;
    const struct ct_trace_info *info = ct_trace_info(last->trace);
    for (size_t i = 0; i < info->process_count; i++) {
        if (info->processes[i].task == wire->sender)
            CT_WIRE_ARRAY(wire, last->seen[i]);
    }
}

static void free_last(struct ct_last_stacks *last)
{
    for (size_t i = 0; i < ct_trace_info(last->trace)->process_count; i++)
        arrfree(last->seen[i]);
    free(last->seen);
    free(last);
}

struct ct_last_stacks *ct_hang_collect_stacks(struct ct_trace *trace)
{
    size_t count = ct_trace_info(trace)->process_count;
    struct ct_last_stacks *last = ct_memory_allocate(1, sizeof *last);
    *last = (struct ct_last_stacks){trace, ct_memory_allocate(count, sizeof(void *))};
    ct_team_each(ct_trace_team(trace), count, read_process, last);
    ct_trace_gather(trace, false, exchange, exchange, last);
    if (ct_trace_team(trace)->task == 0)
        return last;
    free_last(last);
    return NULL;
}

static const struct ct_hang_place *place_of(const struct ct_hang_rank *rank, const struct ct_thread_stack *seen)
{
    for (const struct ct_hang_place *place = rank->places; place != rank->places + arrlen(rank->places); place++) {
        if (place->thread != NULL && (int32_t)place->thread->stream == seen->stream)
            return place;
    }
    return NULL;
}

static struct ct_hang_stack stack_of(struct ct_trace *trace, const struct ct_hang_rank *rank,
                                     struct ct_thread_stack seen)
{
    return (struct ct_hang_stack){.path = ct_site_find(trace, rank->process, seen.path), .seen = seen};
}

/* Returns false if nothing current is known. */
static bool find_stack_at(struct ct_trace *trace, const struct ct_hang_rank *rank, const struct ct_thread_stack *seen,
                          const struct ct_hang_place *place, struct ct_hang_stack *stack)
{
    if (place->kind != CT_PLACE_OUTSIDE) {
        *stack = stack_of(trace, rank, (struct ct_thread_stack){.pid = rank->process->pid, .path = place->site});
        ct_text_clean(place->thread->name, strlen(place->thread->name), sizeof stack->seen.name, stack->seen.name);
        stack->seen.time = rank->process->end;
        stack->call = place->function;
        return true;
    }
    for (size_t i = 0; i < arrlenu(seen); i++) {
        if (place_of(rank, &seen[i]) == place && seen[i].time > place->since && !(seen[i].flags & CT_THREAD_IN_CALL)) {
            *stack = stack_of(trace, rank, seen[i]);
            return true;
        }
    }
    return false;
}

static enum ct_code_kind kind_of(const struct ct_hang_stack *stack)
{
    const struct ct_site *path = stack->path;
    return path->frame_count > 0 ? path->frames[path->named_frame].kind : CT_CODE_FRAMEWORK;
}

/* A framework's own threads, such as PyTorch's watchdog, make calls too. The thread that runs the user's code tells
 * more, so the first of those comes to the front. */
static void choose_chief(struct ct_hang_stack *stacks, size_t candidates)
{
    size_t best = 0;
    for (size_t i = 1; i < candidates; i++)
        best = kind_of(&stacks[i]) < kind_of(&stacks[best]) ? i : best;
    struct ct_hang_stack chief = stacks[best];
    memmove(stacks + 1, stacks, best * sizeof *stacks);
    stacks[0] = chief;
}

/* The threads of MPI and NCCL idle in installed libraries, such as libevent. */
static bool runs_program(const struct ct_hang_stack *stack)
{
    enum ct_code_kind kind = kind_of(stack);
    return kind == CT_CODE_OWN ||
           (kind == CT_CODE_INSTALLED && stack->path->frames[stack->path->named_frame].is_python);
}

/* An idle worker waits deep in its framework, far from the user's line that started it. A stuck one is near a line of
 * the user's. */
static int compare_others(const void *left, const void *right)
{
    const struct ct_hang_stack *a = left, *b = right;
    int order = ct_array_order(kind_of(a), kind_of(b));
    order = order != 0 ? order : ct_array_order((int64_t)a->path->named_frame, (int64_t)b->path->named_frame);
    return order != 0 ? order : ct_array_order(a->seen.thread_id, b->seen.thread_id);
}

/* Libraries keep threads of their own, which never make a call for the program. */
static bool is_free(const struct ct_hang_stack *stack)
{
    bool runs = stack->seen.state == CT_THREAD_RUNNING;
    return stack->seen.thread_id == stack->seen.pid || kind_of(stack) == CT_CODE_OWN ||
           (runs && (kind_of(stack) != CT_CODE_FRAMEWORK || stack->path->frame_count == 0));
}

/* Threads that make no calls count only if they were seen after the last call of the others. */
static void add_others(struct ct_trace *trace, const struct ct_thread_stack *seen, struct ct_hang_rank *rank)
{
    int64_t since = 0;
    for (size_t i = 0; i < arrlenu(rank->places); i++) {
        if (rank->places[i].kind == CT_PLACE_OUTSIDE || rank->places[i].kind == CT_PLACE_CALL)
            since = MAX(since, rank->places[i].since);
    }
    struct ct_hang_stack *others = NULL;
    for (size_t i = 0; i < arrlenu(seen); i++) {
        rank->are_all_threads_seen |= seen[i].time > since;
        if (seen[i].time <= since || place_of(rank, &seen[i]) != NULL)
            continue;
        struct ct_hang_stack stack = stack_of(trace, rank, seen[i]);
        rank->has_free_thread |= seen[i].pid == rank->process->pid && is_free(&stack);
        if (seen[i].thread_id == rank->process->pid)
            arrput(rank->stacks, stack);
        else if (runs_program(&stack) || seen[i].thread_id == seen[i].pid)
            arrput(others, stack);
    }
    if (rank->stacks != NULL)
        choose_chief(rank->stacks, arrlenu(rank->stacks));
    ct_array_sort(others, sizeof *others, compare_others);
    for (size_t i = 0; rank->stacks != NULL && i < arrlenu(others); i++)
        arrput(rank->stacks, others[i]);
    arrfree(others);
}

static void settle_rank(struct ct_trace *trace, const struct ct_thread_stack *seen, struct ct_hang_rank *rank)
{
    if (seen != NULL && seen->is_exception) {
        arrput(rank->stacks, stack_of(trace, rank, *seen));
        return;
    }
    if (rank->fate == CT_FATE_EXITED)
        return;
    for (size_t i = 0; i < arrlenu(rank->places); i++) {
        struct ct_hang_stack stack;
        if (rank->places[i].thread != NULL && find_stack_at(trace, rank, seen, &rank->places[i], &stack))
            arrput(rank->stacks, stack);
    }
    add_others(trace, seen, rank);
}

void ct_hang_settle_stacks(struct ct_last_stacks *last, struct ct_hang *hang)
{
    const struct ct_trace_info *info = ct_trace_info(last->trace);
    for (size_t i = 0; i < info->process_count; i++)
        settle_rank(last->trace, last->seen[i], &hang->ranks[info->processes[i].rank]);
    free_last(last);
}
