#include "lib/model/blind.h"

#include <stb/stb_ds.h>
#include <sys/param.h>

#include "lib/model/state.h"

/* The time in the stretches up to `time`. */
static int64_t blind_until(const struct ct_process *process, int64_t time)
{
    size_t low = 0, high = process->blind_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (process->blind[middle].begin <= time)
            low = middle + 1;
        else
            high = middle;
    }
    const struct ct_blind_stretch *last = low > 0 ? &process->blind[low - 1] : NULL;
    return last != NULL ? last->earlier_ns + MIN(time, last->end) - last->begin : 0;
}

int64_t ct_blind_ns(const struct ct_process *process, int64_t begin, int64_t end)
{
    return end > begin ? blind_until(process, end) - blind_until(process, begin) : 0;
}

void ct_blind_place(struct ct_trace *trace, const struct ct_recording *recording)
{
    struct ct_process *process = recording->process;
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(recording->changes); i++)
        count += recording->changes[i].kind == CT_CHANGE_BLIND;
    if (count == 0)
        return;
    struct ct_blind_stretch *stretches = ct_trace_allocate(trace, count, sizeof *stretches), *last = NULL;
    for (size_t i = 0; i < arrlenu(recording->changes); i++) {
        const struct ct_change *change = &recording->changes[i];
        int64_t time = ct_host_clock_time(&trace->clocks[recording->host], (uint64_t)change->ticks);
        time = MIN(MAX(time, last != NULL ? last->begin : process->begin), process->end);
        if (change->kind == CT_CHANGE_SIGHT && last != NULL) {
            last->end = time;
        } else if (change->kind == CT_CHANGE_BLIND) {
            int64_t earlier_ns = last != NULL ? last->earlier_ns + last->end - last->begin : 0;
            last = last != NULL ? last + 1 : stretches;
            *last = (struct ct_blind_stretch){time, process->end, earlier_ns};
        }
    }
    process->blind = stretches;
    process->blind_count = count;
}
