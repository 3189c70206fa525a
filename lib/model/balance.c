#include "lib/model/dropped.h"
#include "lib/model/rules.h"

static uint64_t balance_of_message(uint64_t key, const struct ct_operation *operation)
{
    bool sends = operation->op == CT_OP_SEND, is_on_stream = operation->flags & CT_FLAG_ON_STREAM;
    uint32_t self = (uint32_t)operation->self, peer = (uint32_t)operation->peer;
    const uint64_t words[] = {sends ? ct_word_pair(self, peer) : ct_word_pair(peer, self), operation->sequence,
                              is_on_stream ? operation->bytes : (uint64_t)operation->tag};
    uint64_t hash = ct_key_of(words, sizeof words, key).low;
    return sends ? hash : -hash;
}

static uint64_t balance_of_collective(uint64_t key, const struct ct_operation *operation)
{
    uint64_t words[CT_ARGUMENT_ORDER] = {operation->sequence};
    for (enum ct_argument i = CT_ARGUMENT_OPERATION; i < CT_ARGUMENT_ORDER && !ct_rule_leaves(operation); i++)
        words[i] = ct_rule_argument(operation, i);
    uint64_t hash = ct_key_of(words, sizeof words, key).low;
    uint64_t own[] = {hash, (uint64_t)operation->self}, next[] = {hash, (own[1] + 1) % operation->comm->size};
    return ct_key_of(own, sizeof own, 0).low - ct_key_of(next, sizeof next, 0).low;
}

uint64_t ct_balance_of(const struct ct_trace *trace, const struct ct_operation *operation)
{
    if (operation->comm == NULL || operation->phase == CT_PHASE_CANCEL)
        return 0;
    uint64_t key = trace->comm_states[operation->comm->index].key;
    return ct_series_is_of_messages(ct_series_of(operation)) ? balance_of_message(key, operation)
                                                             : balance_of_collective(key, operation);
}

void ct_balance_reset(struct ct_trace *trace)
{
    trace->orphans_balance = 0;
    trace->has_open_orphan = trace->has_selected_orphan = false;
}

bool ct_trace_skipped_safely(struct ct_trace *trace)
{
    if (!ct_team_any(&trace->team, trace->has_skipped))
        return true;
    if (trace->options.skip.kind == CT_SKIP_TO_WINDOW)
        return !ct_team_any(&trace->team, trace->has_selected_orphan);
    uint64_t own = trace->orphans_balance, sum = trace->dropped_balance;
    struct ct_parcel *shared = ct_team_share(&trace->team, &own, sizeof own);
    for (unsigned task = 0; task < trace->team.task_count; task++)
        sum += *(const uint64_t *)shared[task].bytes;
    ct_team_free_parcels(&trace->team, shared);
    return !ct_team_any(&trace->team, trace->has_open_orphan || sum != 0);
}

struct ct_skip ct_skip_less(struct ct_skip skip)
{
    skip.back = 3 * skip.back + 2;
    return skip.back <= 8 ? skip : (struct ct_skip){0};
}
