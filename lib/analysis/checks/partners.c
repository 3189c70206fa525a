#include "lib/analysis/checks/partners.h"

#include <inttypes.h>

#include "lib/match/agreement.h"
#include "lib/model/operation.h"

static int32_t rank_of(const struct ct_endpoint *endpoint)
{
    return endpoint->location->process->rank;
}

static bool is_selected(const struct ct_endpoint *endpoint)
{
    return endpoint && endpoint->is_selected;
}

static void check_completed(struct ct_notes *notes, const struct ct_endpoint *endpoint)
{
    if (endpoint->operation.phase != CT_PHASE_POST)
        return;
    const struct ct_process *process = endpoint->location->process;
    if (process->state == CT_PROCESS_EXITED && ct_rule_is_whole(process, endpoint->operation.function->library))
        ct_notes_add(notes, ct_occurrence_at_endpoint(CT_SUSPICION_NEVER_COMPLETED, endpoint),
                     "rank %d exited with the request still open", rank_of(endpoint));
}

static void check_unpaired(struct ct_notes *notes, const struct ct_endpoint *endpoint)
{
    const struct ct_operation *operation = &endpoint->operation;
    const struct ct_member *peer = ct_operation_peer(operation);
    enum ct_library library = operation->function->library;
    if (!peer || !ct_rule_is_final(peer->process, library) || !ct_rule_is_final(endpoint->location->process, library))
        return;
    if (operation->op == CT_OP_SEND)
        ct_notes_add(notes, ct_occurrence_at_endpoint(CT_SUSPICION_UNRECEIVED, endpoint),
                     "rank %d never received what rank %d sent with tag %d", peer->rank, rank_of(endpoint),
                     operation->tag);
    else
        ct_notes_add(notes, ct_occurrence_at_endpoint(CT_SUSPICION_UNSENT, endpoint),
                     "rank %d never sent what rank %d was to receive", peer->rank, rank_of(endpoint));
}

static const char *second_label(const struct ct_operation *first, const struct ct_operation *second)
{
    bool are_structs = !ct_signature_is_uniform(first->signature) && !ct_signature_is_uniform(second->signature);
    return are_structs ? "a struct of other types" : ct_signature_label(second->signature);
}

static void note_message(struct ct_notes *notes, enum ct_argument argument, const struct ct_endpoint *send,
                         const struct ct_endpoint *receive)
{
    const struct ct_operation *a = &send->operation, *b = &receive->operation;
    if (argument == CT_ARGUMENT_MESSAGE_TYPE)
        ct_notes_add(notes, ct_occurrence_at_endpoint(CT_SUSPICION_TYPE_MISMATCH, send),
                     "rank %d sends %s, but rank %d receives %s in %s", rank_of(send), ct_signature_label(a->signature),
                     rank_of(receive), second_label(a, b), b->function->name);
    else
        ct_notes_add(notes, ct_occurrence_at_endpoint(CT_SUSPICION_SIZE_MISMATCH, send),
                     "rank %d sends %" PRIu64 " bytes, but rank %d receives %" PRIu64, rank_of(send), a->bytes,
                     rank_of(receive), b->bytes);
}

void ct_check_message(struct ct_notes *notes, const struct ct_endpoint *send, const struct ct_endpoint *receive,
                      struct ct_match_counts *counts)
{
    if (is_selected(send)) {
        check_completed(notes, send);
        counts->messages += receive != NULL;
        counts->unpaired_sends += receive == NULL;
        if (!receive)
            check_unpaired(notes, send);
        else if (CT_UNLIKELY(ct_message_dispute(send, receive) != CT_ARGUMENT_NONE))
            note_message(notes, ct_message_dispute(send, receive), send, receive);
    }
    if (is_selected(receive)) {
        check_completed(notes, receive);
        counts->unpaired_receives += send == NULL;
        if (!send)
            check_unpaired(notes, receive);
    }
}

static uint64_t block_of(const struct ct_operation *operation)
{
    return operation->flags & CT_FLAG_NO_SEND ? operation->recv_block : operation->send_block;
}

/* The members with less company are taken to be wrong. */
static void note_parties(struct ct_notes *notes, const struct ct_comm *comm, const struct ct_endpoint *const *members,
                         enum ct_argument argument)
{
    struct ct_party *parties = ct_members_parties(comm, members, argument);
    const struct ct_endpoint *odd = parties[1].members[0], *usual = parties[0].members[0];
    ct_parties_free(parties);
    const struct ct_operation *a = &odd->operation, *b = &usual->operation;
    bool is_size = argument == CT_ARGUMENT_COUNT || argument == CT_ARGUMENT_RECEIVE_SIZE;
    struct ct_occurrence seen =
        ct_occurrence_at_endpoint(is_size ? CT_SUSPICION_SIZE_MISMATCH : CT_SUSPICION_ARGUMENT_MISMATCH, odd);
    if (argument == CT_ARGUMENT_OPERATION)
        ct_notes_add(notes, seen, "rank %d calls %s where rank %d calls %s", rank_of(odd), a->function->name,
                     rank_of(usual), b->function->name);
    else if (argument == CT_ARGUMENT_ROOT)
        ct_notes_add(notes, seen, "rank %d passes root %d where rank %d passes root %d", rank_of(odd), a->peer,
                     rank_of(usual), b->peer);
    else if (argument == CT_ARGUMENT_TYPE || argument == CT_ARGUMENT_BLOCK_TYPE)
        ct_notes_add(notes, seen, "rank %d passes %s where rank %d passes %s", rank_of(odd),
                     ct_signature_label(a->signature), rank_of(usual), second_label(a, b));
    else if (argument == CT_ARGUMENT_REDUCTION)
        ct_notes_add(notes, seen, "rank %d reduces by %s, and rank %d by %s", rank_of(odd),
                     ct_reduction_label(a->reduction), rank_of(usual), ct_reduction_label(b->reduction));
    else if (argument == CT_ARGUMENT_COUNT)
        ct_notes_add(notes, seen, "rank %d passes %" PRIu64 " bytes where rank %d passes %" PRIu64, rank_of(odd),
                     block_of(a), rank_of(usual), block_of(b));
    else
        ct_notes_add(notes, seen, "rank %d expects %" PRIu64 " bytes from each rank where rank %d expects %" PRIu64,
                     rank_of(odd), a->recv_block, rank_of(usual), b->recv_block);
}

static void note_imbalance(struct ct_notes *notes, const struct ct_comm *comm, const struct ct_endpoint *const *members,
                           enum ct_argument argument)
{
    struct ct_imbalance imbalance = ct_members_imbalance(comm, members, argument);
    enum ct_suspicion suspicion = argument == CT_ARGUMENT_NEIGHBOURS   ? CT_SUSPICION_NEIGHBOUR_MISMATCH
                                  : argument == CT_ARGUMENT_PAIR_TYPES ? CT_SUSPICION_ARGUMENT_MISMATCH
                                                                       : CT_SUSPICION_SIZE_MISMATCH;
    ct_notes_add(notes, ct_occurrence_at_endpoint(suspicion, imbalance.sender ? imbalance.sender : members[0]), "%s",
                 imbalance.text);
}

bool ct_check_collective(struct ct_notes *notes, const struct ct_comm *comm, const struct ct_endpoint *const *members,
                         struct ct_match_counts *counts)
{
    const struct ct_endpoint *example = ct_members_example(comm, members);
    const struct ct_member *missing = NULL;
    uint32_t present = 0;
    bool is_complete = true, is_trusted = true, any_is_selected = false;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_process *process = comm->members[i].process;
        bool takes_part = ct_member_takes_part(members[i], example);
        present += takes_part;
        if (!missing && !takes_part && ct_rule_is_final(process, comm->library))
            missing = &comm->members[i];
        any_is_selected |= members[i]->is_selected;
        is_complete &= !process || members[i]->ended;
        is_trusted &= !members[i]->operation.is_doubtful;
    }
    if (!any_is_selected)
        return false;

    counts->collectives += is_complete;
    counts->incomplete_collectives += !is_complete;
    enum ct_argument argument = ct_members_dispute(comm, members);
    if (ct_argument_is_of_pairs(argument))
        note_imbalance(notes, comm, members, argument);
    else if (argument != CT_ARGUMENT_NONE)
        note_parties(notes, comm, members, argument);
    if (!is_trusted)
        return false;
    /* Ranks need not all destroy a communicator before they exit. */
    if (missing && !ct_rule_leaves(&example->operation)) {
        struct ct_occurrence seen = ct_occurrence_at_endpoint(CT_SUSPICION_INCOMPLETE_COLLECTIVE, example);
        /* If only a few came, it is they that went astray. */
        seen.absent = 2 * present >= comm->size ? missing->process : NULL;
        ct_notes_add(notes, seen, "rank %d called it, but rank %d never did", rank_of(example), missing->rank);
    }
    for (uint32_t i = 0; !is_complete && i < comm->size; i++)
        if (members[i]->is_selected)
            check_completed(notes, members[i]);
    return is_complete && !missing && argument == CT_ARGUMENT_NONE;
}
