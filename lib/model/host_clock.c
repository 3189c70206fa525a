/* Finds the hosts, and gives each one clock. A rate per process would let messages arrive before they leave. */
#include "lib/model/host_clock.h"

#include <math.h>
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/model/blind.h"
#include "lib/model/state.h"

#define UNIT_RATE ((int64_t)1 << CT_RATE_BITS)
#define MAX_NS_PER_TICK 1000
#define USUAL_CYCLE_RATE (UNIT_RATE * 16 / 5) /* eight cycles at 2.5 GHz */

/* The best that a host's processes know about its clock. */
struct evidence {
    uint32_t host_number; /* index + 1 */
    bool counts_cycles;
    uint64_t span; /* nanoseconds over which `rate` was measured */
    int64_t rate;
    const struct ct_clock_sample *anchor; /* the earliest sample */
};

static int64_t bend(const struct ct_host_clock *clock, int64_t time)
{
    double position =
        fmin(fmax((double)(time - clock->bend_begin) / (double)clock->bend_step, 0), (double)clock->bend_count);
    size_t index = (size_t)position < clock->bend_count ? (size_t)position : clock->bend_count - 1;
    const double *ends = &clock->bends[index];
    return ct_time_limit(time + (__int128)floor(ends[0] + (ends[1] - ends[0]) * (position - (double)index)));
}

static void weigh_samples(const struct ct_journal_info *journal, struct evidence *evidence)
{
    if (journal->sample_count == 0)
        return;
    const struct ct_clock_sample *first = journal->samples, *last = first + journal->sample_count - 1;
    if (evidence->anchor == NULL || first->ticks < evidence->anchor->ticks)
        evidence->anchor = first;
    if (last->ticks <= first->ticks || last->monotonic_ns <= first->monotonic_ns)
        return;
    uint64_t span = last->monotonic_ns - first->monotonic_ns;
    __int128 rate = (__int128)span * UNIT_RATE / (last->ticks - first->ticks);
    if (span > evidence->span && rate > UNIT_RATE / MAX_NS_PER_TICK && rate < (__int128)UNIT_RATE * MAX_NS_PER_TICK) {
        evidence->span = span;
        evidence->rate = (int64_t)rate;
    }
}

static void start_clock(struct ct_trace *trace, struct ct_recording *recording, const struct evidence *evidence)
{
    struct ct_host_clock *clock = &trace->clocks[recording->host];
    clock->rate = !evidence->counts_cycles ? UNIT_RATE : evidence->span > 0 ? evidence->rate : USUAL_CYCLE_RATE;
    if (evidence->counts_cycles && evidence->span == 0)
        ct_trace_add_warning(trace, recording,
                             (struct ct_warning_count){.message = "The journal has too few clock samples, so its times "
                                                                  "assume a 2.5 GHz clock and may be far off."});
    if (evidence->anchor == NULL) {
        clock->ticks = recording->first_ticks;
        return;
    }
    if (trace->info.realtime_ns == 0)
        trace->info.realtime_ns = evidence->anchor->realtime_ns;
    clock->ticks = (uint64_t)ct_ticks_limit(evidence->anchor->ticks);
    clock->time = ct_time_limit((__int128)evidence->anchor->realtime_ns - trace->info.realtime_ns);
}

static struct evidence *evidence_of(struct ct_map *hosts, const struct ct_recording *recording)
{
    /* Equal names are one pointer. */
    struct ct_key key = {recording->boot, (uintptr_t)recording->host_name * 2 + recording->counts_cycles};
    return ct_map_obtain(hosts, key, sizeof(struct evidence));
}

void ct_trace_find_hosts(struct ct_trace *trace)
{
    struct ct_map hosts = {0};
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        struct evidence *evidence = evidence_of(&hosts, recording);
        if (evidence->host_number == 0) {
            struct ct_host host = {.index = (uint32_t)arrlen(trace->hosts), .name = recording->host_name};
            host.clock_is_fitted = host.index == 0;
            arrput(trace->hosts, host);
            *evidence = (struct evidence){.host_number = host.index + 1, .counts_cycles = recording->counts_cycles};
        }
        recording->host = evidence->host_number - 1;
        weigh_samples(ct_journal_info(recording->journal), evidence);
    }
    trace->clocks = ct_trace_allocate(trace, arrlenu(trace->hosts), sizeof(*trace->clocks));
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        struct ct_recording *recording = &trace->recordings[i];
        start_clock(trace, recording, evidence_of(&hosts, recording));
        recording->process->host = &trace->hosts[recording->host];
    }
    trace->info.hosts = trace->hosts;
    trace->info.host_count = arrlenu(trace->hosts);
    ct_map_free_all(&hosts);
    ct_trace_settle_times(trace);
}

void ct_trace_settle_times(struct ct_trace *trace)
{
    int64_t start = CT_TIME_LIMIT;
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        int64_t begin = ct_host_clock_time(&trace->clocks[trace->recordings[i].host], trace->recordings[i].first_ticks);
        start = begin < start ? begin : start;
    }
    trace->info.realtime_ns += (uint64_t)start;
    for (size_t i = 0; i < trace->info.host_count; i++) {
        trace->clocks[i].time = ct_time_limit((__int128)trace->clocks[i].time - start);
        trace->clocks[i].bend_begin = ct_time_limit((__int128)trace->clocks[i].bend_begin - start);
    }
    trace->info.duration = 0;
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        const struct ct_recording *recording = &trace->recordings[i];
        struct ct_process *process = recording->process;
        int64_t begin = ct_host_clock_time(&trace->clocks[recording->host], recording->first_ticks);
        int64_t end = ct_host_clock_time(&trace->clocks[recording->host], recording->last_ticks);
        process->begin = begin > 0 ? begin : 0;
        process->end = end > process->begin ? end : process->begin;
        ct_blind_place(trace, recording);
        if (process->death.is_known) {
            uint64_t ticks = ct_journal_info(recording->journal)->death.ticks;
            int64_t death = ct_host_clock_time(&trace->clocks[recording->host], ticks);
            process->death.time = death > process->end ? death : process->end;
        }
        if (recording->kept_ticks != 0) {
            int64_t kept_from = ct_host_clock_time(&trace->clocks[recording->host], recording->kept_ticks);
            process->kept_from = kept_from > process->begin ? kept_from : process->begin + 1;
        }
        if (process->end > trace->info.duration)
            trace->info.duration = process->end;
    }
}

int64_t ct_host_clock_time_slowly(const struct ct_host_clock *clock, uint64_t ticks)
{
    int64_t passed = ct_ticks_limit(ticks) - (int64_t)clock->ticks;
    int64_t time = ct_time_limit(((__int128)passed * clock->rate >> CT_RATE_BITS) + clock->time);
    return clock->bends == NULL ? time : bend(clock, time);
}
