#include "lib/export/perfetto/counters.h"

#include "lib/base/array.h"
#include "lib/model/gauges.h"

#define TRACKS_PER_INSTRUMENT (CT_GAUGE_COUNT + 1)

struct instrument {
    uint64_t values[CT_GAUGE_COUNT];
    uint64_t unwritten, described; /* a bit for each gauge */
};

static void write_changes(struct ct_perfetto_packets *packets, const struct ct_gauge_log *log, size_t number,
                          struct instrument *instrument, uint64_t group)
{
    char name[256];
    if (instrument->described == 0 && instrument->unwritten != 0) {
        snprintf(name, sizeof name, "%s on %s", log->instruments[number].name, log->process->host->name);
        ct_perfetto_track(packets, group, 0, 0, name);
    }
    for (enum ct_gauge gauge = 0; gauge < CT_GAUGE_COUNT; gauge++) {
        if (instrument->unwritten & ~instrument->described & 1ULL << gauge)
            ct_perfetto_counter_track(packets, group + 1 + gauge, group, ct_gauges[gauge].name, ct_gauges[gauge].unit);
        if (instrument->unwritten & 1ULL << gauge)
            ct_perfetto_event(packets, (struct ct_perfetto_event){.type = CT__PB__EVENT__TYPE__COUNTER,
                                                                  .track = group + 1 + gauge,
                                                                  .time = log->time,
                                                                  .value = (int64_t)instrument->values[gauge]});
    }
    instrument->described |= instrument->unwritten;
    instrument->unwritten = 0;
}

/* The first reading in the window also gives what has not changed since before it. */
void ct_perfetto_write_counters(struct ct_perfetto_packets *packets, const struct ct_trace *trace,
                                const struct ct_process *process, struct ct_window window, uint64_t first_track)
{
    struct ct_gauge_log log;
    if (!ct_gauge_log_open(trace, process, &log))
        return;
    struct instrument *instruments = NULL;
    while (ct_gauge_log_next(&log) && log.time < window.end) {
        for (size_t i = 0; i < arrlenu(log.values); i++) {
            struct instrument *instrument = CT_ARRAY_AT(instruments, log.values[i].instrument);
            instrument->values[log.values[i].gauge] = log.values[i].value;
            instrument->unwritten |= 1ULL << log.values[i].gauge;
        }
        for (size_t i = 0; log.time >= window.begin && i < arrlenu(instruments); i++)
            write_changes(packets, &log, i, &instruments[i], first_track + i * TRACKS_PER_INSTRUMENT);
    }
    arrfree(instruments);
    ct_gauge_log_close(&log);
}
