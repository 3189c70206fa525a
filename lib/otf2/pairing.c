#include "lib/otf2/pairing.h"

#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/match/match.h"

struct finding {
    uint64_t id;
    int64_t verdict;
};

struct ct_otf2_pairing {
    struct finding **by_process; /* stb_ds arrays, sorted */
    /* After a gap the matcher passes over collectives that cannot belong together, so those that do are listed. */
    bool lists_joined;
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
    arrput(pairing->by_process[endpoint->location->process->index],
           ((struct finding){endpoint->operation.id, verdict}));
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

static void judge_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *members)
{
    bool joined = true;
    const struct ct_endpoint *first = NULL;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (!comm->members[i].process)
            continue;
        first = first ? first : &members[i];
        joined &= has_ended(&members[i]) && members[i].operation.op == first->operation.op;
    }
    struct ct_otf2_pairing *pairing = context;
    for (uint32_t i = 0; joined == pairing->lists_joined && i < comm->size; i++)
        add_finding(pairing, &members[i], joined ? CT_OTF2_AS_RECORDED : CT_OTF2_UNPAIRED);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

struct ct_otf2_pairing *ct_otf2_pairing_find(struct ct_trace *trace)
{
    struct ct_otf2_pairing *pairing = calloc(1, sizeof *pairing);
    pairing->lists_joined = has_gaps(ct_trace_info(trace));
    for (size_t i = 0; i < ct_trace_info(trace)->process_count; i++)
        arrput(pairing->by_process, NULL);
    struct ct_match_handlers handlers = {
        .context = pairing, .message = judge_message, .collective = judge_collective, .orphan = judge_orphan};
    ct_trace_match(trace, "pairing messages", &handlers);
    if (!pairing->lists_joined && has_gaps(ct_trace_info(trace))) {
        pairing->lists_joined = true;
        for (size_t i = 0; i < arrlenu(pairing->by_process); i++)
            arrfree(pairing->by_process[i]);
        ct_trace_match(trace, "pairing messages", &handlers);
    }
    for (size_t i = 0; i < arrlenu(pairing->by_process); i++)
        if (pairing->by_process[i])
            qsort(pairing->by_process[i], arrlenu(pairing->by_process[i]), sizeof(struct finding), compare_findings);
    return pairing;
}

void ct_otf2_pairing_free(struct ct_otf2_pairing *pairing)
{
    if (!pairing)
        return;
    for (size_t i = 0; i < arrlenu(pairing->by_process); i++)
        arrfree(pairing->by_process[i]);
    arrfree(pairing->by_process);
    free(pairing);
}

int64_t ct_otf2_pairing_verdict(const struct ct_otf2_pairing *pairing, const struct ct_event *event,
                                const struct ct_operation *operation)
{
    const struct finding *findings = pairing->by_process[event->location->process->index];
    struct finding key = {.id = operation->id};
    const struct finding *found =
        findings ? bsearch(&key, findings, arrlenu(findings), sizeof key, compare_findings) : NULL;
    if (found)
        return found->verdict;
    bool is_joinable = operation->comm && operation->flags & CT_FLAG_COLLECTIVE;
    return is_joinable && pairing->lists_joined ? CT_OTF2_UNPAIRED : CT_OTF2_AS_RECORDED;
}
