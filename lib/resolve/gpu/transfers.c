/* Gives each note of NCCL's proxy its operation. Such a note may come after the operation's kernel has been shown, or
 * long before. So a task's run is held for as long as anything else holds it, and for a while after its last news. */
#include <string.h>
#include <sys/param.h>

#include "lib/resolve/gpu/state.h"

/* Each new task looks at so many old ones, which is enough to keep up. */
#define LOOKS_PER_TASK 2

struct task {
    uint64_t number, context;
    struct ct_run *run;
    int64_t touched;
    bool is_open;
    STAILQ_ENTRY(task) link;
};

struct ct_gpu_transfers {
    ct_transfer_fn *listener;
    void *context;
    struct ct_map tasks;
    STAILQ_HEAD(, task) queue;
    struct ct_map newest_runs; /* by context, with a reference */
};

void ct_gpu_stage_listen(struct ct_gpu_stage *stage, ct_transfer_fn *listener, void *context)
{
    if (stage->transfers == NULL) {
        stage->transfers = ct_memory_allocate(1, sizeof *stage->transfers);
        STAILQ_INIT(&stage->transfers->queue);
    }
    stage->transfers->listener = listener;
    stage->transfers->context = context;
}

static void look_at_oldest(struct ct_gpu_stage *stage)
{
    struct ct_gpu_transfers *transfers = stage->transfers;
    struct task *task = STAILQ_FIRST(&transfers->queue);
    if (task == NULL)
        return;
    STAILQ_REMOVE_HEAD(&transfers->queue, link);
    bool is_wanted = task->run->launch != NULL || task->is_open || stage->now - task->touched < CT_GPU_DELIVERY_NS;
    if (is_wanted && transfers->tasks.count < CT_GPU_MAX_LAUNCHES) {
        STAILQ_INSERT_TAIL(&transfers->queue, task, link);
        return;
    }
    ct_run_drop(stage, task->run);
    free(ct_map_take(&transfers->tasks, ct_gpu_key(task->number)));
}

void ct_gpu_expect_transfers(struct ct_gpu_stage *stage, struct ct_run *run, uint64_t number, uint64_t context)
{
    /* After a checkpoint, only a context's newest task tells which communicator it is. */
    if (stage->ledger != NULL && number != 0) {
        ct_ledger_pin(stage->ledger, CT_PIN_TASK, context, ct_ledger_current(stage->ledger));
        ct_ledger_link(stage->ledger, ct_ledger_current(stage->ledger), run->unit);
    }
    struct ct_gpu_transfers *transfers = stage->transfers;
    if (transfers == NULL || number == 0 || ct_map_get(&transfers->tasks, ct_gpu_key(number)) != NULL)
        return;
    for (int i = 0; i < LOOKS_PER_TASK; i++)
        look_at_oldest(stage);
    struct task *task = ct_map_obtain(&transfers->tasks, ct_gpu_key(number), sizeof *task);
    *task = (struct task){.number = number, .context = context, .run = ct_run_hold(run), .touched = stage->now};
    STAILQ_INSERT_TAIL(&transfers->queue, task, link);

    void **newest = ct_map_place(&transfers->newest_runs, ct_gpu_key(context));
    struct ct_run *former = *newest;
    *newest = ct_run_hold(run);
    ct_run_drop(stage, former);
}

/* A transfer may end before the call that launched it has returned, and then only its run knows no operation yet. */
static const struct ct_run *described_run(const struct ct_gpu_transfers *transfers, uint64_t context)
{
    const struct ct_run *newest = ct_map_get(&transfers->newest_runs, ct_gpu_key(context));
    if (newest == NULL || newest->is_described)
        return newest;
    for (const struct task *task = STAILQ_FIRST(&transfers->queue); task != NULL; task = STAILQ_NEXT(task, link)) {
        if (task->context == context && task->run->is_described)
            return task->run;
    }
    return NULL;
}

static bool find_operation(struct ct_gpu_stage *stage, const struct ct_transfer_words *words,
                           struct ct_transfer *transfer)
{
    struct task *task = ct_map_get(&stage->transfers->tasks, ct_gpu_key(words->task));
    if (task != NULL) {
        task->touched = stage->now;
        task->is_open = transfer->is_open;
    }
    bool is_known = task != NULL && task->run->is_described;
    const struct ct_run *run = is_known ? task->run : described_run(stage->transfers, words->context);
    const struct ct_comm *comm = run != NULL ? run->operation.comm : NULL;
    if (comm == NULL || words->rank >= comm->size || words->peer >= comm->size)
        return false;
    transfer->operation = run->operation;
    transfer->operation.blas = NULL;
    transfer->operation.sequence = is_known ? run->operation.sequence : 0;
    transfer->from = (int32_t)(transfer->is_sent ? words->rank : words->peer);
    transfer->to = (int32_t)(transfer->is_sent ? words->peer : words->rank);
    return true;
}

/* No number in a journal is trusted, and sums of these cannot overflow. */
static int64_t duration_of(const struct ct_gpu_stage *stage, uint64_t ticks)
{
    return MIN(ct_reading_duration(stage->reading, ticks), INT64_C(1) << 52);
}

void ct_gpu_note_transfer(struct ct_gpu_stage *stage, const struct ct_record *note)
{
    struct ct_transfer_words words = {0};
    memcpy(&words, note->words, MIN(sizeof words, note->word_count * sizeof(uint64_t)));
    /* A checkpoint carries the last news of each connection. */
    uint64_t connection =
        ct_word_pair((uint32_t)words.peer << 1 | (words.flags & CT_TRANSFER_SENT), (uint32_t)words.context);
    ct_ledger_pin(stage->ledger, CT_PIN_TRANSFER, connection, ct_ledger_current(stage->ledger));
    if (stage->transfers == NULL)
        return;
    int64_t time = ct_reading_time(stage->reading, note->time);
    struct ct_transfer transfer = {.process = ct_reading_process(stage->reading),
                                   .is_sent = words.flags & CT_TRANSFER_SENT,
                                   .is_open = note->kind == CT_NOTE_OPEN_TRANSFER,
                                   .bytes = MIN(words.bytes, UINT64_C(1) << 48),
                                   .fast_bytes = words.fast_bytes,
                                   .fast_ns = duration_of(stage, words.fast_ticks),
                                   .first_bytes = words.first_bytes,
                                   .channel_count = (uint32_t)words.channel_count,
                                   .first_given = time - duration_of(stage, words.ready_age),
                                   .last_given = time - duration_of(stage, words.given_age),
                                   .first_finished = time - duration_of(stage, words.first_age),
                                   .last_finished = time - duration_of(stage, words.last_age),
                                   .time = time,
                                   .link_chunks = words.link_chunks,
                                   .open_channels = words.open_channels,
                                   .network_channels = words.network_channels};
    for (int wait = 0; wait < CT_TRANSFER_WAIT_COUNT; wait++)
        transfer.waited[wait] = duration_of(stage, words.waited[wait]);
    if (find_operation(stage, &words, &transfer))
        stage->transfers->listener(stage->transfers->context, &transfer);
}

void ct_gpu_free_transfers(struct ct_gpu_stage *stage)
{
    struct ct_gpu_transfers *transfers = stage->transfers;
    if (transfers == NULL)
        return;
    for (const struct task *task = STAILQ_FIRST(&transfers->queue); task != NULL; task = STAILQ_NEXT(task, link))
        ct_run_drop(stage, task->run);
    for (size_t i = 0; i < transfers->newest_runs.capacity; i++)
        ct_run_drop(stage, transfers->newest_runs.entries[i].value);
    ct_map_free_all(&transfers->tasks);
    ct_map_free(&transfers->newest_runs);
    free(transfers);
}
