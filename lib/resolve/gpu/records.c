/* Turns CUPTI's records into work. */
#include "lib/resolve/gpu/state.h"

static struct ct_launch *launch_of_record(struct ct_gpu_stage *stage, uint64_t correlation, uint64_t node)
{
    if (node != 0)
        return ct_gpu_find_replay(stage, correlation, node);
    return correlation != 0 ? ct_launch_find(stage, correlation, 0) : NULL;
}

/* A kernel has one record. A copy or a graph may have any number. A carrier stays fresh, so that later work waits
 * for its parts. */
static void mark_recorded(struct ct_gpu_stage *stage, struct ct_launch *launch)
{
    if (!launch->has_record)
        ct_gpu_mark_finished(stage, launch);
    launch->has_record = true;
    if (launch->kind == CT_LAUNCH_KERNEL || launch->is_replay)
        ct_launch_forget(stage, launch);
    else if (!launch->is_gathering)
        ct_launch_list(stage, launch, &stage->lingering);
}

void ct_gpu_note_work(struct ct_gpu_stage *stage, const struct ct_record *note)
{
    const uint64_t *word = note->words;
    struct ct_launch *launch = launch_of_record(stage, word[2], word[3]);
    uint64_t end = word[0] + (word[1] - 1);
    if (word[0] == 0 || word[1] == 0 || end < word[0]) {
        /* The recorder counts what is lost. Whether the work ever finished shows in what follows on its stream. */
        if (launch != NULL)
            *(word[0] != 0 ? &launch->was_running : &launch->was_unfinished) = true;
        return;
    }

    if (launch != NULL && launch->is_only_a_part) {
        ct_gpu_mark_finished(stage, launch);
        ct_gpu_retire(stage, launch, 0);
        launch = ct_launch_find(stage, word[2], 0);
    }
    struct ct_gpu_work *work = ct_gpu_work_new(stage, launch);
    work->begin = ct_reading_time(stage->reading, word[0]);
    work->end = ct_reading_time(stage->reading, end);
    work->row = ct_gpu_stream(stage, word[4]);
    work->flags = word[3] != 0 ? CT_EVENT_REPLAYED : 0;
    if (note->kind == CT_NOTE_KERNEL)
        work->blocks = word[6];
    else
        work->bytes = word[5];
    if (note->kind == CT_NOTE_COPY || note->kind == CT_NOTE_MIGRATION)
        work->direction = word[6] <= CT_COPY_PEER ? (enum ct_copy_direction)word[6] : CT_COPY_UNKNOWN;
    work->region = ct_gpu_work_region(stage, note->kind, note->kind == CT_NOTE_KERNEL ? word[5] : work->direction);
    if (launch != NULL)
        mark_recorded(stage, launch);
    ct_gpu_deliver(stage, work);
}
