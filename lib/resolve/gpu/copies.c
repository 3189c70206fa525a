/* Collectives that NCCL runs on the copy engines, with no kernel.
 *
 * Such a call launches a copy of a 4-byte flag, copies of the data, and a flag again, with waits between them that
 * CUPTI does not time. The operation rides on the last launch, its carrier. The records of all are gathered there as
 * parts, and become one piece of work from the first copy's begin to the last one's end. */
#include "lib/resolve/gpu/state.h"

void ct_gpu_join_copies(struct ct_gpu_stage *stage, struct ct_launch *carrier, struct ct_launch **launches)
{
    /* The records of a graph's nodes do not lead back to one replay, so there the operation stays untimed. */
    if (carrier->role == CT_ROLE_NODE)
        carrier->is_only_a_part = true;
    if (carrier->role != CT_ROLE_LAUNCH || carrier->carrier != NULL)
        return;
    for (size_t i = 0; i < arrlenu(launches); i++) {
        struct ct_launch *copy = launches[i];
        if (copy->kind != CT_LAUNCH_COPY || copy->device != carrier->device || copy->carrier != NULL)
            continue;
        copy->carrier = copy == carrier ? carrier : ct_launch_hold(carrier);
        if (copy->cause.launched < carrier->cause.launched)
            carrier->cause.launched = copy->cause.launched;
    }
    carrier->is_gathering = true;
    arrput(stage->carriers, ct_launch_hold(carrier));
}

void ct_gpu_deliver(struct ct_gpu_stage *stage, struct ct_gpu_work *work)
{
    struct ct_launch *carrier = work->launch != NULL ? work->launch->carrier : NULL;
    if (carrier != NULL && carrier->is_gathering)
        arrput(carrier->parts, work);
    else
        ct_gpu_work_submit(stage, work);
}

/* The first call on a communicator also sets it up, with earlier copies on other streams. Those stay as they are. */
static void merge_parts(struct ct_gpu_stage *stage, struct ct_launch *carrier)
{
    struct ct_gpu_work **parts = carrier->parts;
    struct ct_gpu_work *last = NULL;
    for (size_t i = 0; i < arrlenu(parts); i++)
        last = parts[i]->launch == carrier && (last == NULL || parts[i]->end > last->end) ? parts[i] : last;
    if (last == NULL)
        return;
    for (size_t i = 0; i < arrlenu(parts); i++) {
        if ((parts[i]->row == last->row || parts[i]->launch == carrier) && parts[i]->begin < last->begin)
            last->begin = parts[i]->begin;
    }
    for (size_t i = arrlenu(parts); i-- > 0;) {
        if (parts[i] == last || parts[i]->begin < last->begin)
            continue;
        last->end = parts[i]->end > last->end ? parts[i]->end : last->end;
        last->bytes += parts[i]->bytes;
        last->direction = CT_COPY_PEER;
        last->region = ct_gpu_copies_region(stage);
        ct_gpu_work_free(stage, parts[i]);
        arrdel(parts, i);
    }
}

/* One launch may have many records, and nothing tells how many. They come in one delivery. */
static bool may_get_more(const struct ct_gpu_stage *stage, const struct ct_launch *carrier)
{
    if (!carrier->has_record)
        return carrier->list != NULL;
    return arrlenu(carrier->parts) > 0 && stage->now - arrlast(carrier->parts)->arrived < CT_GPU_HOLD_NS;
}

void ct_gpu_settle_copies(struct ct_gpu_stage *stage, bool is_final)
{
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(stage->carriers); i++) {
        struct ct_launch *carrier = stage->carriers[i];
        if (!is_final && may_get_more(stage, carrier)) {
            stage->carriers[kept++] = carrier;
            continue;
        }
        merge_parts(stage, carrier);
        carrier->is_gathering = false;
        for (size_t j = 0; j < arrlenu(carrier->parts); j++)
            ct_gpu_work_submit(stage, carrier->parts[j]);
        arrfree(carrier->parts);
        if (carrier->has_record && carrier->list != NULL)
            ct_launch_list(stage, carrier, &stage->lingering);
        ct_launch_drop(stage, carrier);
    }
    if (stage->carriers != NULL)
        arrsetlen(stage->carriers, kept);
}
