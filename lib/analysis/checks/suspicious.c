/* Hands each call, message and collective to its checks, and decides at the end which of their notes stand. */
#include "lib/analysis/checks/suspicious.h"

#include <sys/param.h>

#include "lib/analysis/checks/strict.h"
#include "lib/analysis/hang/hang.h"
#include "lib/base/memory.h"

static void take_events(void *part, const struct ct_batch *batch)
{
    struct ct_suspicious *suspicious = part;
    ct_check_calls(&suspicious->processes[batch->process->index], &suspicious->notes, batch);
}

static void take_message(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct ct_suspicious *suspicious = part;
    ct_check_message(&suspicious->notes, send, receive, &suspicious->counts);
    ct_specimens_add_message(&suspicious->specimens, send, receive);
}

static void take_collective(void *part, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    struct ct_suspicious *suspicious = part;
    if (ct_check_collective(&suspicious->notes, comm, members, &suspicious->counts))
        ct_specimens_add_collective(&suspicious->specimens, comm, members);
}

static void end_processes(struct ct_suspicious *whole)
{
    const struct ct_trace_info *info = whole->notes.scope->info;
    for (size_t i = 0; i < info->process_count; i++)
        ct_check_process_end(&whole->processes[i], &whole->notes, &info->processes[i]);
}

static void save(void *self, struct ct_wire *wire)
{
    struct ct_suspicious *suspicious = self;
    if (suspicious->is_whole)
        end_processes(suspicious);
    CT_WIRE(wire, suspicious->counts);
    ct_notes_save(&suspicious->notes, wire);
    ct_specimens_save(&suspicious->specimens, wire);
}

static void merge(void *whole, struct ct_wire *wire)
{
    struct ct_suspicious *suspicious = whole;
    struct ct_match_counts counts;
    CT_WIRE(wire, counts);
    suspicious->counts.messages += counts.messages;
    suspicious->counts.unpaired_sends += counts.unpaired_sends;
    suspicious->counts.unpaired_receives += counts.unpaired_receives;
    suspicious->counts.collectives += counts.collectives;
    suspicious->counts.incomplete_collectives += counts.incomplete_collectives;
    ct_notes_merge(&suspicious->notes, wire);
    ct_specimens_merge(&suspicious->specimens, wire);
}

static void move(void *whole, uint32_t process, struct ct_wire *wire)
{
    CT_WIRE(wire, ((struct ct_suspicious *)whole)->processes[process].conduct);
}

static size_t count_orderly_exits(const struct ct_suspicious *whole)
{
    const struct ct_trace_info *info = whole->notes.scope->info;
    size_t count = 0;
    for (size_t i = 0; i < info->process_count; i++)
        count += info->processes[i].state == CT_PROCESS_EXITED && !whole->processes[i].conduct.was_cut;
    return count;
}

/* Whether a job that was cut short may also have been stuck. */
static bool may_have_hung(const struct ct_suspicious *whole, bool some_have_exited)
{
    int64_t end = whole->notes.scope->info->duration;
    for (size_t i = 0; i < whole->notes.scope->info->process_count; i++)
        if (whole->processes[i].conduct.is_stuck)
            return true;
    for (size_t i = 0; i < arrlenu(whole->notes.rows); i++) {
        const struct ct_suspicious_row *row = &whole->notes.rows[i];
        if (ct_suspicions[row->suspicion].gravity == CT_GRAVITY_UNLESS_CUT &&
            (some_have_exited || end - row->time >= CT_IN_FLIGHT_NS))
            return true;
    }
    return false;
}

/* No single collective shows that ranks take several in different orders. */
static void note_order(struct ct_notes *notes, const struct ct_hang_finding *finding)
{
    if (finding->kind != CT_FINDING_ORDER || arrlenu(finding->chain) < 2)
        return;
    const struct ct_hang_place *first = finding->chain[0], *other = first;
    for (size_t i = 1; i < arrlenu(finding->chain) && other->process == first->process; i++)
        other = finding->chain[i];
    if (first->operation.comm != NULL && other->operation.comm != NULL)
        ct_notes_add(notes,
                     ct_occurrence_at_operation(CT_SUSPICION_ARGUMENT_MISMATCH, first->process, &first->operation,
                                                first->duration),
                     "rank %d calls it on %s first, while rank %d first calls %s on %s", first->process->rank,
                     first->operation.comm->name, other->process->rank, other->operation.function->name,
                     other->operation.comm->name);
}

static bool has_hung(struct ct_notes *notes)
{
    struct ct_hang hang;
    ct_hang_analyze(notes->scope->trace, &(struct ct_hang_options){.patience = CT_HANG_DEFAULT_PATIENCE}, &hang);
    bool hung = hang.verdict == CT_HANG_DEADLOCK || hang.verdict == CT_HANG_MISSING || hang.verdict == CT_HANG_MISMATCH;
    if (hang.findings != NULL)
        note_order(notes, &hang.findings[0]);
    ct_hang_free(&hang);
    return hung;
}

/* In a job that was killed, or lost a rank, much is unpaired through no fault of the program. Only the verdict of
 * `hang` can tell that from a job that was stuck. */
void ct_suspicious_conclude(struct ct_suspicious *whole)
{
    struct ct_team *team = ct_trace_team(whole->notes.scope->trace);
    bool leads = team->task == 0;
    size_t exits = count_orderly_exits(whole);
    bool was_cut = exits < whole->notes.scope->info->process_count;
    if (ct_team_any(team, leads && was_cut && may_have_hung(whole, exits > 0)))
        was_cut = !has_hung(&whole->notes);
    if (!leads)
        return;
    end_processes(whole);
    ct_check_strictly(&whole->specimens, whole->processes, &whole->notes);
    ct_specimens_free(&whole->specimens);
    ct_notes_finish(&whole->notes, was_cut);
}

static struct ct_checked_process *open_processes(const struct ct_trace_info *info)
{
    bool are_apart = info->process_count > 1;
    for (size_t i = 0; i < info->comm_count; i++)
        are_apart &= info->comms[i].size <= 1;
    struct ct_checked_process *processes = ct_memory_allocate(info->process_count, sizeof *processes);
    for (size_t i = 0; i < info->process_count; i++)
        processes[i].may_be_alone = are_apart && info->processes[i].launched_count > 1;
    return processes;
}

static void open_suspicious(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_suspicious *suspicious = self;
    suspicious->notes.scope = scope;
    suspicious->is_whole = self == whole;
    suspicious->processes =
        suspicious->is_whole ? open_processes(scope->info) : ((struct ct_suspicious *)whole)->processes;
}

static void close_suspicious(void *self)
{
    struct ct_suspicious *suspicious = self;
    ct_notes_free(&suspicious->notes);
    ct_specimens_free(&suspicious->specimens);
    if (!suspicious->is_whole)
        return;
    for (size_t i = 0; i < suspicious->notes.scope->info->process_count; i++)
        ct_checked_process_free(&suspicious->processes[i]);
    free(suspicious->processes);
}

const struct ct_analyzer ct_suspicious_analyzer = {open_suspicious,
                                                   close_suspicious,
                                                   .any_events = take_events,
                                                   .message = take_message,
                                                   .collective = take_collective,
                                                   .save = save,
                                                   .merge = merge,
                                                   .move = move};
