#include "lib/otf2/pairing.h"

#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/match/match.h"

struct finding {
    uint64_t id;
    int64_t verdict;
    uint32_t process;
};

/* While the pass runs, each thread has one of its own. */
struct ct_otf2_pairing {
    struct finding *findings; /* an stb_ds array; afterwards sorted */
};

static bool has_untimed_member(const struct ct_comm *comm)
{
    for (uint32_t i = 0; i < comm->size; i++)
        if (!comm->members[i].process || !comm->members[i].process->has_gpu_times)
            return true;
    return false;
}

static bool has_gaps(const struct ct_trace_info *info)
{
    for (size_t i = 0; i < info->process_count; i++)
        if (info->processes[i].incomplete)
            return true;
    return false;
}

bool ct_otf2_pairing_is_needed(struct ct_trace *trace)
{
    const struct ct_trace_info *info = ct_trace_info(trace);
    bool needed = info->process_count < (size_t)info->rank_count || has_gaps(info);
    for (size_t i = 0; !needed && i < info->process_count; i++) {
        size_t dropped;
        ct_trace_dropped_totals(trace, &info->processes[i], &dropped);
        needed = info->processes[i].state != CT_PROCESS_EXITED || dropped > 0;
    }
    for (size_t i = 0; i < info->comm_count; i++)
        needed |= info->comms[i].library == CT_LIBRARY_NCCL && has_untimed_member(&info->comms[i]);
    for (size_t i = 1; i < info->host_count; i++)
        needed |= !info->hosts[i].clock_is_fitted;
    return needed;
}

static void add_finding(struct ct_otf2_pairing *pairing, const struct ct_endpoint *endpoint, int64_t verdict)
{
    if (!endpoint || !endpoint->location)
        return;
    arrput(pairing->findings, ((struct finding){endpoint->operation.id, verdict, endpoint->id.process}));
}

static bool has_ended(const struct ct_endpoint *endpoint)
{
    return endpoint && endpoint->location && endpoint->ended &&
           !(endpoint->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED));
}

static void judge_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    bool paired = send && !(send->flags & CT_EVENT_NOT_STARTED) && has_ended(receive);
    if (paired && send->begin <= receive->end)
        return;
    if (paired && receive->flags & (CT_EVENT_UNTIMED | CT_EVENT_MAY_END_LATER)) {
        add_finding(context, receive, send->begin);
        return;
    }
    add_finding(context, send, CT_OTF2_UNPAIRED);
    add_finding(context, receive, CT_OTF2_UNPAIRED);
}

static void judge_orphan(void *context, const struct ct_endpoint *endpoint)
{
    add_finding(context, endpoint, CT_OTF2_UNPAIRED);
}

static void judge_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    bool joined = true;
    const struct ct_endpoint *first = NULL;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (!comm->members[i].process)
            continue;
        first = first ? first : members[i];
        joined &= has_ended(members[i]) && members[i]->operation.op == first->operation.op;
    }
    for (uint32_t i = 0; !joined && i < comm->size; i++)
        add_finding(context, members[i], CT_OTF2_UNPAIRED);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->process != b->process ? ct_array_order(a->process, b->process)
                                    : ct_array_order((int64_t)a->id, (int64_t)b->id);
}

/* Each finding goes to the task that writes its process. */
static struct finding *send_to_writers(struct ct_trace *trace, struct ct_otf2_pairing *parts)
{
    const struct ct_team *team = ct_trace_team(trace);
    struct finding **by_task = ct_memory_allocate(team->task_count, sizeof(struct finding *));
    for (unsigned i = 0; i < team->thread_count; i++) {
        for (size_t j = 0; j < arrlenu(parts[i].findings); j++)
            arrput(by_task[ct_trace_info(trace)->processes[parts[i].findings[j].process].task], parts[i].findings[j]);
        arrfree(parts[i].findings);
    }
    struct ct_parcel *sent = ct_memory_allocate(team->task_count, sizeof *sent);
    for (unsigned task = 0; task < team->task_count; task++)
        sent[task] = (struct ct_parcel){(uint8_t *)by_task[task], arrlenu(by_task[task]) * sizeof(struct finding)};
    struct ct_parcel *received = ct_team_exchange(team, sent);
    struct finding *own = NULL;
    for (unsigned task = 0; task < team->task_count; task++) {
        arrfree(by_task[task]);
        if (received[task].size > 0)
            memcpy(arraddnptr(own, received[task].size / sizeof *own), received[task].bytes, received[task].size);
    }
    ct_team_free_parcels(team, received);
    free(sent);
    free(by_task);
    return own;
}

struct ct_otf2_pairing *ct_otf2_pairing_find(struct ct_trace *trace)
{
    unsigned thread_count = ct_trace_team(trace)->thread_count;
    struct ct_otf2_pairing *parts = ct_memory_allocate(thread_count, sizeof *parts);
    void **pointers = ct_memory_allocate(thread_count, sizeof *pointers);
    for (unsigned i = 0; i < thread_count; i++)
        pointers[i] = &parts[i];
    ct_trace_match(
        trace, &(struct ct_match_options){.phase = "pairing messages"},
        &(struct ct_match_handlers){
            .parts = pointers, .message = judge_message, .collective = judge_collective, .orphan = judge_orphan});
    free(pointers);
    parts->findings = send_to_writers(trace, parts);
    ct_array_sort(parts->findings, sizeof(struct finding), compare_findings);
    return parts;
}

void ct_otf2_pairing_free(struct ct_otf2_pairing *pairing)
{
    if (pairing)
        arrfree(pairing->findings);
    free(pairing);
}

int64_t ct_otf2_pairing_verdict(const struct ct_otf2_pairing *pairing, const struct ct_event *event,
                                const struct ct_operation *operation)
{
    struct finding key = {operation->id, .process = event->location->process->index};
    const struct finding *found =
        pairing->findings ? bsearch(&key, pairing->findings, arrlenu(pairing->findings), sizeof key, compare_findings)
                          : NULL;
    return found ? found->verdict : CT_OTF2_AS_RECORDED;
}
