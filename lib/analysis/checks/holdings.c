#include "lib/analysis/checks/holdings.h"

#include <inttypes.h>

#include "lib/model/operation.h"

/* Programs keep a few objects to the end, and one line may well make one for each level of a grid. A thousand are half
 * of what MPICH can hold. */
#define SOME_LEAKS 32
#define MANY_LEAKS 1000

/* A fence may or may not open an epoch. It has done so once a transfer follows that nothing else covers. */
struct window {
    struct ct_map locks; /* by target, with CT_PEER_ANY for all */
    bool has_fence, has_access;
    struct ct_occurrence unfenced; /* the first such transfer since the last fence, if `count` is set */
    struct ct_occurrence opened;   /* the latest lock or start, likewise */
};

static struct ct_key key_of(const struct ct_comm *comm)
{
    return (struct ct_key){.low = comm->index};
}

static struct ct_key lock_of(int32_t target)
{
    return (struct ct_key){.low = (uint32_t)target};
}

static void check_fenced(struct window *window, struct ct_notes *notes, const char *next)
{
    if (window->unfenced.count > 0)
        ct_notes_add(notes, window->unfenced, "no fence of rank %d completes it before %s",
                     window->unfenced.process->rank, next);
    window->unfenced.count = 0;
}

static void check_closed(struct window *window, struct ct_notes *notes, const char *next)
{
    check_fenced(window, notes, next);
    if ((window->locks.count > 0 || window->has_access) && window->opened.count > 0)
        ct_notes_add(notes, window->opened, "an epoch of rank %d is still open at %s", window->opened.process->rank,
                     next);
    window->opened.count = 0;
}

static void read_transfer(struct window *window, struct ct_notes *notes, struct ct_occurrence seen,
                          const struct ct_operation *transfer)
{
    if (window->has_access || ct_map_get(&window->locks, lock_of(CT_PEER_ANY)) ||
        ct_map_get(&window->locks, lock_of(transfer->peer)))
        return;
    if (window->has_fence && window->unfenced.count == 0)
        window->unfenced = seen;
    else if (!window->has_fence && seen.count > 0)
        ct_notes_add(notes, seen, "rank %d has no epoch open to rank %d", seen.process->rank,
                     ct_operation_peer_rank(transfer));
}

static void read_window(struct window *window, struct ct_notes *notes, struct ct_occurrence seen,
                        const struct ct_operation *operation)
{
    switch (operation->op) {
    case CT_OP_FENCE:
        window->has_fence = true;
        window->unfenced.count = 0;
        break;
    case CT_OP_LOCK:
    case CT_OP_ACCESS_BEGIN:
        check_fenced(window, notes, operation->function->name);
        window->opened = seen;
        if (operation->op == CT_OP_LOCK)
            *ct_map_place(&window->locks, lock_of(operation->peer)) = window;
        else
            window->has_access = true;
        break;
    case CT_OP_UNLOCK:
        ct_map_take(&window->locks, lock_of(operation->peer));
        break;
    case CT_OP_ACCESS_END:
        window->has_access = false;
        break;
    case CT_OP_DESTROY:
        check_closed(window, notes, operation->function->name);
        break;
    default:
        if (ct_op_class(operation->op) == CT_CLASS_RMA)
            read_transfer(window, notes, seen, operation);
    }
}

static void free_window(struct window *window)
{
    if (window != NULL)
        ct_map_free(&window->locks);
    free(window);
}

void ct_holdings_read(struct ct_holdings *holdings, struct ct_notes *notes, const struct ct_process *process,
                      const struct ct_operation *operation, bool is_selected)
{
    struct ct_occurrence seen = ct_occurrence_at_operation(CT_SUSPICION_EPOCH, process, operation, 0);
    seen.count = is_selected;
    if (operation->created != NULL && is_selected)
        *(struct ct_occurrence *)ct_map_obtain(&holdings->living, key_of(operation->created), sizeof seen) = seen;
    const struct ct_comm *comm = operation->comm;
    if (comm == NULL)
        return;
    if (comm->kind == CT_OBJECT_WINDOW)
        read_window(ct_map_obtain(&holdings->windows, key_of(comm), sizeof(struct window)), notes, seen, operation);
    if (operation->op == CT_OP_DESTROY || operation->op == CT_OP_FILE_CLOSE) {
        free(ct_map_take(&holdings->living, key_of(comm)));
        free_window(ct_map_take(&holdings->windows, key_of(comm)));
    }
}

void ct_holdings_close_windows(struct ct_holdings *holdings, struct ct_notes *notes)
{
    for (size_t i = 0; i < holdings->windows.capacity; i++)
        if (holdings->windows.entries[i].value != NULL)
            check_fenced(holdings->windows.entries[i].value, notes, "the end of MPI");
}

void ct_holdings_count_leaks(const struct ct_holdings *holdings, struct ct_notes *notes)
{
    struct ct_map sites = {0};
    for (size_t i = 0; i < holdings->living.capacity; i++) {
        const struct ct_occurrence *made = holdings->living.entries[i].value;
        if (made == NULL)
            continue;
        struct ct_occurrence *first =
            ct_map_obtain(&sites, (struct ct_key){made->function->index, made->site}, sizeof *first);
        uint64_t count = first->count + 1;
        if (count == 1 || made->id < first->id)
            *first = *made;
        first->count = count;
    }
    for (size_t i = 0; i < sites.capacity; i++) {
        struct ct_occurrence *first = sites.entries[i].value;
        if (first == NULL || first->count < SOME_LEAKS)
            continue;
        first->suspicion = holdings->living.count >= MANY_LEAKS ? CT_SUSPICION_MANY_OBJECTS : CT_SUSPICION_SOME_OBJECTS;
        ct_notes_add(notes, *first, "rank %d made %" PRIu64 " that it never freed", first->process->rank, first->count);
    }
    ct_map_free_all(&sites);
}

void ct_holdings_free(struct ct_holdings *holdings)
{
    for (size_t i = 0; i < holdings->windows.capacity; i++)
        free_window(holdings->windows.entries[i].value);
    ct_map_free(&holdings->windows);
    ct_map_free_all(&holdings->living);
}
