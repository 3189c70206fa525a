/* Prints the samples of a trace's first process, as a JSON object a line. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/model/event.h"
#include "lib/symbols/site.h"

int main(int argc, const char **argv)
{
    struct ct_trace *trace = NULL;
    struct ct_error error = {0};
    if (argc != 2 || !ct_trace_open(argv + 1, 1, NULL, &trace, &error))
        errx(1, "no trace: %s", error.message);
    const struct ct_process *process = ct_trace_info(trace)->processes;
    struct ct_resolver *resolver = ct_resolver_open(trace, process);
    ct_resolver_add_samples(resolver);
    for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
        const struct ct_sample *sample = event->sample;
        if (event->kind == CT_EVENT_SAMPLE)
            printf("{\"site\": \"%s\", \"is_running\": %d, \"is_asleep\": %d, \"is_collecting\": %d, \"wall\": %" PRId64
                   ", \"cpu\": %" PRId64 ", \"waiting\": %" PRId64 "}\n",
                   ct_site_find(trace, process, sample->path)->name, sample->state == CT_THREAD_RUNNING,
                   sample->state == CT_THREAD_SLEEP, (sample->flags & CT_THREAD_COLLECTING) != 0, sample->wall_ns,
                   sample->cpu_ns, sample->waiting_for_core_ns);
    }
    ct_resolver_close(resolver);
    ct_trace_close(trace);
    return 0;
}
