#include "lib/summary/retire.h"

#include "lib/base/array.h"
#include "lib/format/checkpoint.h"

#define OBJECTS_WITH_OWN_TOTALS 4096

enum use {
    FREED = 1 << 0,
    CARRIED = 1 << 1,
};

static void mark(struct ct_totals *totals, const struct ct_comm *comm, enum use use)
{
    if (comm != NULL)
        *CT_ARRAY_AT(totals->uses, comm->index) |= use;
}

void ct_retire_take_call(struct ct_totals *totals, const struct ct_event *call)
{
    if (call->operation_count > 0 && !(call->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_FAILED)))
        mark(totals, call->operations->comm, FREED);
}

void ct_retire_take_carried(struct ct_totals *totals, const struct ct_event *event)
{
    for (uint32_t i = 0; i < event->operation_count; i++) {
        mark(totals, event->operations[i].comm, CARRIED);
        mark(totals, event->operations[i].created, CARRIED);
    }
}

/* Peers keep their meaning among objects of one shape. Returns false if a member's rank is not known here. */
static bool find_shape(const struct ct_binding *object, struct ct_key *shape)
{
    const struct ct_comm *comm = object->comm;
    const uint64_t words[] = {comm->library, comm->kind, comm->flags, comm->first_group_size, (uint64_t)object->self};
    *shape = ct_key_of(words, sizeof words, 0);
    for (uint32_t i = 0; i < comm->size; i++) {
        if (comm->members[i].rank < 0)
            return false;
        *shape = ct_key_of(shape, sizeof *shape, (uint64_t)comm->members[i].rank);
    }
    return true;
}

static void note_retired(struct ct_totals *totals, uint64_t first, uint64_t end)
{
    if (first < end)
        ct_totals_add_mark(totals, CT_TOTAL_RETIRED, first, end - first);
}

uint64_t *ct_retire_objects(struct ct_totals *totals)
{
    const struct ct_recording *recording = &totals->trace->recordings[0];
    uint64_t *heirs = NULL, next = 1;
    struct ct_map by_shape = {0};
    for (const struct ct_binding *object = recording->objects;
         object != recording->objects + arrlen(recording->objects); object++) {
        uint8_t use = object->comm != NULL ? *CT_ARRAY_AT(totals->uses, object->comm->index) : 0;
        struct ct_key shape;
        uint64_t heir = 0;
        if (object->number > OBJECTS_WITH_OWN_TOTALS && (object->is_heir || use == FREED) && object->comm != NULL &&
            find_shape(object, &shape)) {
            heir = ct_map_get_number(&by_shape, shape, 0);
            if (heir == 0)
                ct_map_put_number(&by_shape, shape, object->number);
            if (!object->is_heir)
                ct_totals_add_mark(totals, CT_TOTAL_HEIR, object->number, 1);
        }
        arrput(heirs, heir);
        if (heir == 0) {
            note_retired(totals, next, object->number);
            next = object->number + 1;
        }
    }
    note_retired(totals, next, recording->object_count + 1);
    ct_map_free(&by_shape);
    return heirs;
}
