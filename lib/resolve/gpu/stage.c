/* Hands each record to the part of the stage that knows it. state.h says how the parts fit together. */
#include <stdlib.h>

#include "lib/resolve/gpu/state.h"

struct ct_gpu_stage *ct_gpu_stage_open(struct ct_reading *reading)
{
    struct ct_gpu_stage *stage = ct_memory_allocate(1, sizeof *stage);
    stage->reading = reading;
    stage->ledger = ct_reading_ledger(reading);
    TAILQ_INIT(&stage->fresh);
    TAILQ_INIT(&stage->lingering);
    TAILQ_INIT(&stage->unlaunched);
    return stage;
}

void ct_gpu_stage_define(struct ct_gpu_stage *stage, const struct ct_record *definition)
{
    bool is_cuptis = definition->kind == CT_DEFINE_GPU_TIMING;
    if (!is_cuptis && definition->kind != CT_DEFINE_NCCL_TIMING) {
        ct_gpu_define_name(stage, definition);
        return;
    }
    const struct ct_gpu_switch change = {.time = ct_reading_time(stage->reading, definition->time),
                                         .is_cuptis = is_cuptis,
                                         .is_on = is_cuptis == (definition->words[0] != 0),
                                         .ends_records = definition->words[1] == 0};
    arrput(stage->switches, change);
}

static void advance(struct ct_gpu_stage *stage, int64_t time)
{
    if (time > stage->now)
        stage->now = time;
    while (stage->switches_done < arrlenu(stage->switches) && stage->switches[stage->switches_done].time <= time) {
        const struct ct_gpu_switch *change = &stage->switches[stage->switches_done++];
        *(change->is_cuptis ? &stage->has_cupti : &stage->has_task_times) = change->is_on;
        if (change->is_cuptis && !change->is_on)
            ct_gpu_stop_cupti(stage, change->ends_records);
    }
    ct_gpu_expire(stage);
}

void ct_gpu_stage_note(struct ct_gpu_stage *stage, const struct ct_record *note, const struct ct_cause *origin)
{
    advance(stage, origin->launched);
    switch (note->kind) {
    case CT_NOTE_LAUNCH:
        ct_gpu_note_launch(stage, note->words, origin);
        break;
    case CT_NOTE_GRAPH_NODE:
        ct_gpu_note_node(stage, note->words, origin);
        break;
    case CT_NOTE_GRAPH_CLONE:
        ct_gpu_note_clone(stage, note->words);
        break;
    case CT_NOTE_KERNEL:
    case CT_NOTE_COPY:
    case CT_NOTE_MEMSET:
    case CT_NOTE_MIGRATION:
        ct_gpu_note_work(stage, note);
        break;
    case CT_NOTE_TRANSFER:
    case CT_NOTE_OPEN_TRANSFER:
        ct_gpu_note_transfer(stage, note);
        break;
    default:
        ct_gpu_note_plugin(stage, note, origin);
        break;
    }
}

void ct_gpu_stage_call(struct ct_gpu_stage *stage, const struct ct_event *call, struct ct_operation *operations)
{
    advance(stage, call->end);
    ct_gpu_take_call(stage, call, operations);
}

void ct_gpu_stage_gap(struct ct_gpu_stage *stage, const struct ct_location *thread)
{
    ct_gpu_reset_thread(stage, ct_gpu_thread(stage, thread), 0);
}

void ct_gpu_stage_hold_open(struct ct_gpu_stage *stage)
{
    for (size_t i = 0; i < arrlenu(stage->threads); i++) {
        const struct ct_gpu_thread *thread = stage->threads[i];
        if (thread == NULL)
            continue;
        ct_ledger_hold(stage->ledger, thread->group_depth > 0 ? thread->group_unit : 0);
        ct_ledger_hold(stage->ledger, thread->next_context != 0 ? thread->announcement_unit : 0);
        ct_ledger_hold(stage->ledger, thread->newest != NULL ? thread->newest->unit : 0);
        ct_ledger_hold(stage->ledger, thread->plan_launch != NULL ? thread->plan_launch->unit : 0);
    }
    ct_gpu_hold_launches(stage);
    ct_gpu_hold_tasks(stage);
}

void ct_gpu_stage_finish(struct ct_gpu_stage *stage)
{
    advance(stage, ct_reading_process(stage->reading)->end);
    stage->is_finished = true;
    bool groups_are_whole = !(ct_reading_process(stage->reading)->incomplete & 1U << CT_LIBRARY_NCCL);
    for (size_t i = 0; i < arrlenu(stage->threads); i++) {
        if (stage->threads[i] != NULL)
            ct_gpu_reset_thread(stage, stage->threads[i], groups_are_whole ? CT_EVENT_NOT_STARTED : 0);
    }
    ct_gpu_settle_copies(stage, true);
    ct_gpu_find_stuck(stage);
    ct_gpu_retire_all(stage);
}

const struct ct_event *ct_gpu_stage_next(struct ct_gpu_stage *stage)
{
    return ct_gpu_next_event(stage);
}

/* A resolver that is closed early must not note warnings in what it never read, so nothing is retired here. */
static void discard_pending(struct ct_gpu_stage *stage)
{
    for (size_t i = 0; i < arrlenu(stage->threads); i++) {
        if (stage->threads[i] != NULL) {
            ct_runs_drop(stage, &stage->threads[i]->group);
            ct_gpu_reset_thread(stage, stage->threads[i], 0);
        }
        free(stage->threads[i]);
    }
    ct_gpu_settle_copies(stage, true);
    struct ct_launch_list *lists[] = {&stage->fresh, &stage->lingering, &stage->unlaunched};
    for (size_t i = 0; i < CT_LENGTH(lists); i++) {
        while (!TAILQ_EMPTY(lists[i]))
            ct_launch_forget(stage, TAILQ_FIRST(lists[i]));
    }
    ct_gpu_discard_work(stage);
}

void ct_gpu_stage_move(struct ct_gpu_stage *stage, struct ct_reading *reading)
{
    stage->reading = reading;
}

void ct_gpu_stage_close(struct ct_gpu_stage *stage)
{
    discard_pending(stage);
    ct_gpu_free_graphs(stage);
    ct_gpu_free_transfers(stage);
    ct_gpu_free_plugin(stage);
    ct_gpu_free_names(stage);
    ct_map_free(&stage->index);
    ct_slabs_free(&stage->work_pool);
    ct_slabs_free(&stage->launch_pool);
    arrfree(stage->threads);
    arrfree(stage->heap);
    arrfree(stage->operations);
    arrfree(stage->switches);
    arrfree(stage->carriers);
    free(stage);
}
