#include "lib/match/watches.h"

#include "lib/base/memory.h"
#include "lib/model/rules.h"

/* A long run of polls reaches the journal in pieces, so a watch goes on from an earlier one of the same function. */
static void watch_in(const struct ct_event *call, bool is_selected, bool may_go_on, struct ct_watch **watch)
{
    if (*watch == NULL)
        *watch = ct_memory_allocate(1, sizeof **watch);
    struct ct_watch earlier = **watch;
    bool goes_on = may_go_on && earlier.location == call->location && earlier.function == call->region;
    **watch = (struct ct_watch){.begin = goes_on ? earlier.begin : call->begin,
                                .end = call->end,
                                .inside = call->inside + (goes_on ? earlier.inside : 0),
                                .location = call->location,
                                .function = call->region,
                                .range = call->range,
                                .site = call->site,
                                .is_selected = goes_on ? earlier.is_selected : is_selected};
}

static void read_operation(struct ct_watches *watches, const struct ct_event *call, bool is_selected,
                           const struct ct_operation *operation)
{
    struct ct_key key = {.low = operation->id};
    bool is_receive = operation->op == CT_OP_RECV;
    bool begins = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_POST;
    if (is_receive && begins && watches->probe != NULL && watches->probe->location == call->location) {
        *ct_map_place(&watches->by_operation, key) = watches->probe;
        watches->probe = NULL;
    }
    bool is_paired = is_receive || operation->op == CT_OP_SEND || (operation->flags & CT_FLAG_COLLECTIVE);
    if (is_paired && (operation->phase == CT_PHASE_AWAIT || call->region->op == CT_OP_MATCH))
        watch_in(call, is_selected, true, (struct ct_watch **)ct_map_place(&watches->by_operation, key));
}

void ct_watches_read_slowly(struct ct_watches *watches, const struct ct_event *call, bool is_selected)
{
    for (uint32_t i = 0; i < call->operation_count; i++)
        read_operation(watches, call, is_selected, &call->operations[i]);
    bool goes_on = watches->has_just_probed;
    watches->has_just_probed = call->region->op == CT_OP_PROBE || call->region->op == CT_OP_MATCH;
    if (!watches->has_just_probed)
        return;

    bool took_message =
        call->region->op == CT_OP_MATCH && call->operation_count > 0 && call->operations[0].phase == CT_PHASE_POST;
    if (took_message) {
        free(watches->probe);
        watches->probe = NULL;
    } else {
        watch_in(call, is_selected, goes_on, &watches->probe);
    }
}

void ct_watches_add_absence(const struct ct_watches *watches, struct ct_endpoint *endpoint)
{
    const struct ct_operation *operation = &endpoint->operation;
    if (operation->phase != CT_PHASE_COMPLETE || operation->is_doubtful || !ct_rule_may_need_progress(operation))
        return;
    if (endpoint->watch == NULL) {
        endpoint->watch = ct_memory_allocate(1, sizeof *endpoint->watch);
        endpoint->watch->begin = endpoint->watch->end = endpoint->wait_begin;
    }
    endpoint->watch->absence = watches->absence;
}

void ct_watches_free(struct ct_watches *watches)
{
    ct_map_free_all(&watches->by_operation);
    free(watches->probe);
    watches->probe = NULL;
}
