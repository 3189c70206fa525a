#include "lib/match/post.h"

#include "lib/team/deal.h"

static unsigned box_count(const struct ct_post *post)
{
    return post->shard_count + post->trace->team.task_count;
}

static struct ct_endpoint ***new_rows(const struct ct_post *post)
{
    struct ct_endpoint ***rows = ct_memory_allocate(post->thread_count + 1, sizeof *rows);
    for (unsigned i = 0; i <= post->thread_count; i++)
        rows[i] = ct_memory_allocate(box_count(post), sizeof(struct ct_endpoint *));
    return rows;
}

static void free_rows(const struct ct_post *post, struct ct_endpoint ***rows)
{
    for (unsigned i = 0; i <= post->thread_count; i++) {
        for (unsigned box = 0; box < box_count(post); box++)
            arrfree(rows[i][box]);
        free(rows[i]);
    }
    free(rows);
}

void ct_post_open(struct ct_trace *trace, unsigned thread_count, unsigned shard_count, struct ct_post *post)
{
    const struct ct_trace_info *info = &trace->info;
    *post = (struct ct_post){trace, thread_count, shard_count,
                             .box_of_process = ct_memory_allocate(info->process_count, sizeof(uint32_t))};
    post->filling = new_rows(post);
    post->delivered = new_rows(post);
    size_t own_count = 0;
    for (uint32_t i = 0; i < info->process_count; i++)
        own_count += info->processes[i].task == trace->team.task;
    /* The thread that reads a process also runs the shard that has its receives. Most messages go to neighbours, so
     * they never leave that thread. */
    unsigned each = shard_count / thread_count;
    for (uint32_t i = 0, own = 0; i < info->process_count; i++) {
        unsigned task = info->processes[i].task;
        bool is_own = task == trace->team.task;
        post->box_of_process[i] =
            is_own ? ct_deal_owner(own, own_count, thread_count) * each + own % each : shard_count + task;
        own += is_own;
    }
}

void ct_post_close(struct ct_post *post)
{
    free_rows(post, post->filling);
    free_rows(post, post->delivered);
    free(post->box_of_process);
}

static void pack(struct ct_post *post, unsigned task, struct ct_wire *wire)
{
    for (unsigned thread = 0; thread < post->thread_count; thread++) {
        struct ct_endpoint *box = post->delivered[thread][post->shard_count + task];
        for (size_t i = 0; i < arrlenu(box); i++) {
            ct_wire_endpoint(wire, &box[i]);
            free(box[i].watch);
        }
        ct_array_clear(box);
    }
}

static void unpack(struct ct_post *post, struct ct_wire *wire)
{
    for (struct ct_endpoint endpoint; ct_wire_has_more(wire);) {
        ct_wire_endpoint(wire, &endpoint);
        uint32_t box = ct_post_box(post, endpoint.id.process, &endpoint.operation, endpoint.is_orphan);
        arrput(post->delivered[post->thread_count][box], endpoint);
    }
}

static void exchange(struct ct_post *post)
{
    const struct ct_team *team = &post->trace->team;
    struct ct_wire *wires = ct_memory_allocate(team->task_count, sizeof *wires);
    struct ct_parcel *sent = ct_memory_allocate(team->task_count, sizeof *sent);
    for (unsigned task = 0; task < team->task_count; task++) {
        wires[task] = ct_wire_to_write(post->trace);
        pack(post, task, &wires[task]);
        sent[task] = ct_wire_parcel(&wires[task]);
    }
    struct ct_parcel *received = ct_team_exchange(team, sent);
    for (unsigned task = 0; task < team->task_count; task++) {
        ct_wire_close(&wires[task]);
        struct ct_wire wire = ct_wire_to_read(post->trace, task, received[task]);
        unpack(post, &wire);
        ct_wire_close(&wire);
    }
    ct_team_free_parcels(team, received);
    free(sent);
    free(wires);
}

void ct_post_deliver(struct ct_post *post)
{
    struct ct_endpoint ***emptied = post->delivered;
    post->delivered = post->filling;
    post->filling = emptied;
    if (post->trace->team.task_count > 1)
        exchange(post);
}

void ct_post_empty(struct ct_post *post, unsigned index, struct ct_shard *shard)
{
    for (unsigned row = 0; row <= post->thread_count; row++) {
        struct ct_endpoint *box = post->delivered[row][index];
        ct_shard_take(shard, box, arrlenu(box));
        ct_array_clear(box);
    }
}
