#include "lib/analysis/steps/naps.h"

#include <sys/param.h>

#include "lib/analysis/steps/ledger.h"
#include "lib/base/memory.h"

#define LEAST_ASLEEP 0.6 /* of the pauses; a rank that wakes may then wait for a core */

/* A loop with shorter pauses than so many times its polls is a busy one. */
#define LEAST_TIMES_INSIDE 5

void ct_naps_note(struct ct_ledger *ledger, const struct ct_edge *edge)
{
    struct ct_naps *naps = &ledger->naps;
    size_t processes = ledger->scope->info->process_count, columns = ledger->column_count;
    if (edge->reason != CT_REASON_ARRIVAL ||
        edge->begin - edge->call_begin < LEAST_TIMES_INSIDE * (edge->end - edge->begin))
        return;
    if (naps->waits == NULL)
        *naps = (struct ct_naps){ct_memory_allocate(processes, sizeof(int64_t)),
                                 ct_memory_allocate(processes * columns, sizeof *naps->waits),
                                 ct_memory_allocate(ledger->slot_count, sizeof(int64_t)),
                                 ct_memory_allocate(processes, sizeof(int64_t))};
    uint32_t waiter = edge->waiter.process;
    const int64_t *bounds = ledger->slot_bounds;
    int64_t begin = MAX(edge->call_begin, naps->noted_until[waiter]);
    naps->noted_until[waiter] = MAX(begin, edge->end);
    for (size_t slot = ledger->waited_slot + 1; slot-- > 0 && bounds[slot + 1] > begin;) {
        int64_t ns = MAX(MIN(edge->begin, bounds[slot + 1]) - MAX(begin, bounds[slot]), 0);
        naps->process_ns[waiter] += ns;
        naps->slot_ns[slot] += ns;
        naps->waits[waiter * columns + ledger->slot_columns[slot]].waited_ns += ns;
        naps->waits[edge->partner.process * columns + ledger->slot_columns[slot]].caused_ns += ns;
    }
}

/* How much of its pauses a process can have slept, by the samples from the first column with one to the last. */
static int64_t asleep_ns(const struct ct_ledger *ledger, uint32_t process)
{
    const struct ct_ledger_waits *waits = &ledger->naps.waits[process * ledger->column_count];
    struct ct_window span = {INT64_MAX, INT64_MIN};
    for (size_t column = 0; column < ledger->column_count; column++)
        if (waits[column].waited_ns > 0)
            span =
                (struct ct_window){MIN(span.begin, ledger->column_bounds[column]), ledger->column_bounds[column + 1]};
    const struct ct_look *looks = ledger->processes[process].looks;
    int64_t ns = 0;
    for (const struct ct_look *look = looks; look != looks + arrlenu(looks); look++)
        if (look->time > span.begin && look->time - look->wall_ns < span.end)
            ns += MAX(look->wall_ns - look->cpu_ns - look->queued_ns, 0);
    return MIN(ns, ledger->naps.process_ns[process]);
}

static void book_naps(struct ct_ledger *ledger)
{
    const struct ct_naps *naps = &ledger->naps;
    for (size_t cell = 0; cell < ledger->scope->info->process_count * ledger->column_count; cell++) {
        ledger->cells[cell].ns[CT_ACCOUNT_HELD] += naps->waits[cell].waited_ns;
        ledger->waits[cell].waited_ns += naps->waits[cell].waited_ns;
        ledger->waits[cell].caused_ns += naps->waits[cell].caused_ns;
    }
    for (size_t slot = 0; slot < ledger->slot_count; slot++) {
        ledger->slot_sums[slot].ns[CT_ACCOUNT_HELD] += naps->slot_ns[slot];
        ledger->slot_waits[slot] += naps->slot_ns[slot];
    }
}

void ct_naps_settle(struct ct_ledger *ledger)
{
    if (ledger->naps.waits == NULL)
        return;
    double paused = 0, asleep = 0;
    for (uint32_t process = 0; process < ledger->scope->info->process_count; process++) {
        paused += (double)ledger->naps.process_ns[process];
        asleep += (double)asleep_ns(ledger, process);
    }
    if (asleep > LEAST_ASLEEP * paused)
        book_naps(ledger);
    else
        ct_naps_free(&ledger->naps);
}

void ct_naps_free(struct ct_naps *naps)
{
    free(naps->process_ns);
    free(naps->waits);
    free(naps->slot_ns);
    free(naps->noted_until);
    *naps = (struct ct_naps){0};
}
