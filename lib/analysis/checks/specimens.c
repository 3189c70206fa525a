/* The lowest ids of a site are the same whichever part meets them, and in whatever order. */
#include "lib/analysis/checks/specimens.h"

/* The first processes keep more, since small jobs can afford it. */
#define KEPT(process) ((process) < 64 ? 16U : 4U)

CT_INLINE struct ct_site_specimens *find_sample(struct ct_specimens *specimens, const struct ct_site_specimens *wanted)
{
    struct ct_key key = {ct_word_pair(wanted->function->index, wanted->process << 3 | wanted->kind), wanted->site};
    struct ct_site_specimens *sample = ct_map_get(&specimens->by_site, key);
    if (CT_UNLIKELY(sample == NULL)) {
        sample = ct_map_obtain(&specimens->by_site, key, sizeof *sample);
        *sample = (struct ct_site_specimens){wanted->function, wanted->site, wanted->process, wanted->kind,
                                             .last_id = UINT64_MAX};
    }
    return sample;
}

static void keep(struct ct_site_specimens *sample, const struct ct_specimen *specimen)
{
    if (specimen->id > sample->last_id)
        return;
    if (arrlenu(sample->kept) < KEPT(sample->process))
        arrput(sample->kept, *specimen);
    size_t place = arrlenu(sample->kept) - 1;
    for (; place > 0 && sample->kept[place - 1].id > specimen->id; place--)
        sample->kept[place] = sample->kept[place - 1];
    sample->kept[place] = *specimen;
    if (arrlenu(sample->kept) == KEPT(sample->process))
        sample->last_id = arrlast(sample->kept).id;
}

/* `partner` is NULL in a collective. */
static void keep_endpoint(struct ct_site_specimens *sample, const struct ct_endpoint *endpoint,
                          const struct ct_endpoint *partner)
{
    const struct ct_operation *operation = &endpoint->operation;
    const struct ct_region *call = endpoint->wait_region;
    /* Programs pass empty messages as tokens, and every MPI buffers those. */
    bool is_buffered = (operation->flags & CT_FLAG_BUFFERED) || (operation->op == CT_OP_SEND && operation->bytes == 0 &&
                                                                 !(operation->flags & CT_FLAG_SYNCHRONOUS));
    struct ct_specimen specimen = {
        operation->id,
        endpoint->begin,
        endpoint->wait_begin,
        endpoint->end,
        .blocks = endpoint->ended && call->op != CT_OP_TEST && call->op != CT_OP_REQUEST_FREE &&
                  !(call->flags & CT_FLAG_ANY) && !is_buffered,
        .may_run_ahead = operation->op != CT_OP_RECV && !(operation->flags & CT_FLAG_SYNCHRONOUS),
        .is_selected = endpoint->is_selected};
    if (partner != NULL) {
        specimen.arrival = partner->begin;
        specimen.partner = partner->id.process;
    } else {
        specimen.instance =
            (struct ct_key){ct_word_pair(operation->comm->index, operation->round), operation->sequence};
    }
    keep(sample, &specimen);
}

CT_INLINE void add(struct ct_specimens *specimens, enum ct_need_kind kind, const struct ct_endpoint *endpoint,
                   const struct ct_endpoint *partner)
{
    const struct ct_operation *operation = &endpoint->operation;
    if (endpoint->id.process >= CT_SPECIMEN_PROCESSES)
        return;
    struct ct_site_specimens *sample =
        find_sample(specimens, &(struct ct_site_specimens){operation->function, operation->site, endpoint->id.process,
                                                           .kind = kind});
    sample->seen++;
    if (CT_UNLIKELY(operation->id < sample->last_id))
        keep_endpoint(sample, endpoint, partner);
}

void ct_specimens_add_message(struct ct_specimens *specimens, const struct ct_endpoint *send,
                              const struct ct_endpoint *receive)
{
    if (send == NULL || receive == NULL || send->operation.is_doubtful || receive->operation.is_doubtful ||
        (send->operation.flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED)))
        return;
    bool is_open = receive->operation.flags & CT_FLAG_ANY_SOURCE;
    add(specimens, is_open ? CT_NEEDS_ANY_RECEIVE : CT_NEEDS_RECEIVER, send, receive);
    add(specimens, is_open ? CT_NEEDS_ANY_SENDER : CT_NEEDS_SENDER, receive, send);
}

/* The standard lets any collective wait for all its members. In practice those that free an object never do. */
void ct_specimens_add_collective(struct ct_specimens *specimens, const struct ct_comm *comm,
                                 const struct ct_endpoint *const *members)
{
    if (comm->library != CT_LIBRARY_MPI || comm->size < 2 || (comm->flags & CT_OBJECT_INTER))
        return;
    for (uint32_t i = 0; i < comm->size; i++) {
        enum ct_op op = members[i]->operation.op;
        if (members[i]->location != NULL &&
            (ct_op_class(op) == CT_CLASS_COLLECTIVE || op == CT_OP_FENCE || op == CT_OP_CREATE))
            add(specimens, CT_NEEDS_MEMBERS, members[i], NULL);
    }
}

static void wire_sample(struct ct_wire *wire, struct ct_site_specimens *sample)
{
    CT_WIRE(wire, *sample);
    ct_wire_region(wire, &sample->function);
    CT_WIRE_ARRAY(wire, sample->kept);
}

void ct_specimens_save(struct ct_specimens *specimens, struct ct_wire *wire)
{
    ct_wire_count(wire, specimens->by_site.count);
    for (size_t i = 0; i < specimens->by_site.capacity; i++)
        if (specimens->by_site.entries[i].value != NULL)
            wire_sample(wire, specimens->by_site.entries[i].value);
}

void ct_specimens_merge(struct ct_specimens *specimens, struct ct_wire *wire)
{
    for (size_t count = ct_wire_count(wire, 0); count > 0; count--) {
        struct ct_site_specimens from;
        wire_sample(wire, &from);
        struct ct_site_specimens *sample = find_sample(specimens, &from);
        sample->seen += from.seen;
        for (size_t i = 0; i < arrlenu(from.kept); i++)
            keep(sample, &from.kept[i]);
        arrfree(from.kept);
    }
}

void ct_specimens_free(struct ct_specimens *specimens)
{
    for (size_t i = 0; i < specimens->by_site.capacity; i++) {
        struct ct_site_specimens *sample = specimens->by_site.entries[i].value;
        if (sample != NULL)
            arrfree(sample->kept);
    }
    ct_map_free_all(&specimens->by_site);
}
