/* Carries what threads.c has found of each process to the leading task. */
#include "lib/analysis/hang/state.h"

/* The pointers of a place whose bytes have crossed. */
static void wire_place(struct ct_wire *wire, struct ct_hang_place *place)
{
    ct_wire_process(wire, &place->process);
    ct_wire_location(wire, &place->thread);
    ct_wire_region(wire, &place->function);
    ct_wire_operation(wire, &place->operation);
}

static void wire_thread(struct ct_wire *wire, struct ct_thread_end *thread)
{
    wire_place(wire, &thread->place);
    wire_place(wire, &thread->spin);
    CT_WIRE_ARRAY(wire, thread->awaits);
    for (size_t i = 0; i < arrlenu(thread->awaits); i++) {
        ct_wire_operation(wire, &thread->awaits[i].operation);
        ct_wire_region(wire, &thread->awaits[i].function);
    }
    CT_WIRE_ARRAY(wire, thread->pace.habits);
    if (wire->is_read)
        thread->pace.numbers = (struct ct_map){0};
}

static void wire_process(struct ct_wire *wire, struct ct_process_end *end)
{
    CT_WIRE(wire, *end);
    wire_place(wire, &end->finalize);
    wire_place(wire, &end->abort);
    CT_WIRE_ARRAY(wire, end->looks);
    CT_WIRE_ARRAY(wire, end->epochs);
    CT_WIRE_ARRAY(wire, end->locks);
    for (size_t i = 0; i < arrlenu(end->locks); i++)
        wire_place(wire, &end->locks[i]);
    CT_WIRE_ARRAY(wire, end->threads);
    for (size_t i = 0; i < arrlenu(end->threads); i++)
        wire_thread(wire, &end->threads[i]);
}

static void wire_members(struct ct_wire *wire, const struct ct_comm *comm, struct ct_comm_end *end)
{
    size_t count = ct_wire_count(wire, arrlenu(end->members));
    for (size_t i = 0; i < count; i++) {
        if (comm->members[i].process == NULL || comm->members[i].process->task != wire->sender)
            continue;
        struct ct_membership *member = CT_ARRAY_AT(end->members, i);
        CT_WIRE(wire, *member);
        if (member->left == NULL)
            continue;
        if (wire->is_read)
            member->left = ct_memory_allocate(1, sizeof *member->left);
        CT_WIRE(wire, *member->left);
        wire_place(wire, member->left);
    }
}

void ct_hang_move_processes(struct ct_hang_state *state, struct ct_wire *wire)
{
    for (size_t i = 0; i < state->info->process_count; i++)
        if (state->info->processes[i].task == wire->sender)
            wire_process(wire, &state->processes[i]);
    for (size_t i = 0; i < state->info->comm_count; i++)
        wire_members(wire, &state->info->comms[i], &state->comms[i]);
}
