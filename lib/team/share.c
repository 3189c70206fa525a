#include "lib/team/share.h"

#include "lib/model/state.h"

void ct_trace_gather(struct ct_trace *trace, bool to_all, ct_wire_fn *save, ct_wire_fn *merge, void *context)
{
    const struct ct_team *team = &trace->team;
    if (team->task_count == 1)
        return;
    struct ct_wire own = ct_wire_to_write(trace);
    if (to_all || team->task != 0)
        save(context, &own);
    struct ct_parcel *parcels = (to_all ? ct_team_share : ct_team_gather)(team, own.written, arrlenu(own.written));
    ct_wire_close(&own);
    for (unsigned task = 0; (to_all || team->task == 0) && task < team->task_count; task++) {
        struct ct_wire wire = ct_wire_to_read(trace, task, parcels[task]);
        if (task != team->task)
            merge(context, &wire);
        ct_wire_close(&wire);
    }
    ct_team_free_parcels(team, parcels);
}

void ct_trace_merge(struct ct_trace *trace, ct_wire_fn *save, void *from, ct_wire_fn *merge, void *into)
{
    struct ct_wire written = ct_wire_to_write(trace);
    save(from, &written);
    struct ct_wire read = ct_wire_to_read(trace, trace->team.task, ct_wire_parcel(&written));
    merge(into, &read);
    ct_wire_close(&read);
    ct_wire_close(&written);
}

struct found {
    const struct ct_process *process;
    uint32_t incomplete;
    struct ct_warning_count warning; /* if it has a message */
};

static void wire_found(struct ct_wire *wire, struct found *found)
{
    CT_WIRE(wire, *found);
    ct_wire_process(wire, &found->process);
    ct_wire_text(wire, &found->warning.message);
}

static void save_warnings(void *context, struct ct_wire *wire)
{
    const struct ct_trace *trace = context;
    for (size_t i = 0; i < trace->info.process_count; i++) {
        const struct ct_process *process = &trace->info.processes[i];
        if (process->task != trace->team.task)
            continue;
        if (process->incomplete != 0)
            wire_found(wire, &(struct found){process, .incomplete = process->incomplete});
        for (size_t j = 0; j < arrlenu(trace->recordings[i].warnings); j++)
            wire_found(wire, &(struct found){process, .warning = trace->recordings[i].warnings[j]});
    }
}

static void merge_warnings(void *context, struct ct_wire *wire)
{
    struct ct_trace *trace = context;
    for (struct found found; ct_wire_has_more(wire);) {
        wire_found(wire, &found);
        struct ct_recording *recording = &trace->recordings[found.process->index];
        ct_trace_mark_incomplete(trace, recording, found.incomplete);
        if (found.warning.message != NULL)
            ct_trace_add_warning(trace, recording, found.warning);
    }
}

void ct_trace_share_warnings(struct ct_trace *trace)
{
    ct_trace_gather(trace, true, save_warnings, merge_warnings, trace);
}
