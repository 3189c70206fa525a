/* Makes a checkpoint. The resolver reads from the last one up to a cut, and tells which records are still needed. Those
 * are copied, and the resolver reads them again alone, which shows what they add to the totals. */
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/analysis/hang/looks.h"
#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/format/stack_records.h"
#include "lib/journal/checkpoints.h"
#include "lib/summary/retire.h"
#include "lib/summary/summary.h"
#include "lib/summary/totals.h"

#define LIFETIME_CALLS 64 /* that made or ended a communicator */
#define EPOCHS 1024       /* pairs of a window and a target whose last synchronizations are told apart */
#define SAMPLES 128
#define LEAST_PROGRESS_BYTES 1024          /* a thread with fewer since the last checkpoint may have stopped */
#define DEFINITION_BYTES_PER_EVENT_BYTE 32 /* that take as long to read */
#define LEAST_PAUSE_NS 50000000

struct last_call {
    const struct ct_region *function;
    uint64_t site;
    int64_t end;
    struct ct_signs signs; /* since then */
};

struct maker {
    struct ct_recording *recording;
    struct ct_journal_cut cut;
    struct ct_ledger all, carried;
    struct ct_totals totals;
    struct last_call *last_calls; /* an stb_ds array, by thread */
    struct ct_thread_look *looks; /* an stb_ds array */
    uint64_t lifetime_count;
    struct ct_packer packer;
};

static void add_pause(struct maker *maker, const struct last_call *last, int64_t length)
{
    ct_totals_add_pause(&maker->totals, last->function, last->site, CT_PAUSE_ANY, length);
    if (last->signs.busy_ns >= CT_SHORTEST_PAUSE_NS)
        ct_totals_add_pause(&maker->totals, last->function, last->site, CT_PAUSE_BUSY, last->signs.busy_ns);
    for (size_t i = 0; length >= CT_SHORTEST_PAUSE_NS && i < CT_MAX_SPOTS && last->signs.spots.at[i] != 0; i++)
        ct_totals_add_pause(&maker->totals, last->function, last->site, last->signs.spots.at[i], length);
}

static void note_pause(struct maker *maker, const struct ct_event *call)
{
    struct last_call *last = CT_ARRAY_AT(maker->last_calls, call->location->index);
    if (CT_UNLIKELY(call->end - last->end >= LEAST_PAUSE_NS) && last->function != NULL &&
        call->end >= maker->recording->process->kept_from)
        add_pause(maker, last, call->end - last->end);
    *last = (struct last_call){call->region, call->site, .end = call->end};
}

static void take_sample(struct maker *maker, const struct ct_event *event)
{
    const struct ct_thread_look *look = ct_looks_take_sample(&maker->looks, event);
    for (size_t i = 0; i < arrlenu(maker->last_calls); i++)
        ct_signs_take(&maker->last_calls[i].signs, look, maker->last_calls[i].end);
}

/* These calls tell `hang` where a thread is and what a process has joined or left, though no later record needs them.
 */
static void pin_landmarks(struct maker *maker, const struct ct_event *call)
{
    struct ct_ledger *ledger = &maker->all;
    enum ct_op op = call->region->op;
    uint32_t library = call->region->library;
    bool is_idle = op == CT_OP_OTHER || ct_event_is_folded(call);
    ct_ledger_pin(ledger, CT_PIN_LAST_CALL, ct_word_pair(call->location->index, 2 * library + is_idle),
                  ledger->current);
    if (!is_idle && !(call->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_INTERRUPTED)))
        note_pause(maker, call);
    if (op == CT_OP_DESTROY)
        ct_retire_take_call(&maker->totals, call);
    if (op == CT_OP_INIT || op == CT_OP_FINALIZE || op == CT_OP_ABORT)
        ct_ledger_pin(ledger, CT_PIN_LIFETIME, ct_word_pair(library, op), ledger->current);
    if ((op == CT_OP_CREATE || op == CT_OP_DESTROY || op == CT_OP_FINALIZE || op == CT_OP_ABORT) &&
        library != CT_LIBRARY_MPI)
        ct_ledger_pin(ledger, CT_PIN_LIFETIME, ct_word_pair(maker->lifetime_count++ % LIFETIME_CALLS, UINT32_MAX),
                      ledger->current);
    if (ct_op_class(op) == CT_CLASS_RMA_SYNC && call->operation_count > 0 && call->operations->comm != NULL) {
        uint32_t epoch = call->operations->comm->index * 61 + (uint32_t)call->operations->peer;
        ct_ledger_pin(ledger, CT_PIN_EPOCH, ct_word_pair(epoch % EPOCHS, op), ledger->current);
    }
    if (call->flags & CT_EVENT_FAILED)
        ct_ledger_pin(ledger, CT_PIN_FAILURE, ct_word_pair(library, ct_op_class(op)), ledger->current);
}

static void read_events(struct maker *maker, struct ct_ledger *ledger, int sign)
{
    struct ct_resolver *resolver = ct_resolver_open_with(maker->totals.trace, maker->recording->process, ledger);
    maker->totals.sign = sign;
    if (sign > 0)
        ct_resolver_add_samples(resolver);
    for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
        if (CT_UNLIKELY(event->kind == CT_EVENT_SAMPLE)) {
            take_sample(maker, event);
            continue;
        }
        ct_totals_add_event(&maker->totals, ledger, event);
        if (sign > 0 && event->kind == CT_EVENT_CALL)
            pin_landmarks(maker, event);
    }
    ct_resolver_close(resolver);
}

/* `units` is an stb_ds array, in order. */
static void copy_units(struct maker *maker, uint32_t stream, const struct ct_unit *units)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(maker->recording->journal, stream);
    struct ct_record record;
    uint32_t number = 0;
    for (size_t i = 0; i < arrlenu(units); i++) {
        for (; number < units[i].end && ct_journal_cursor_next(cursor, &record); number++)
            if (number >= units[i].first && record.type != CT_RECORD_GAP)
                ct_packer_add_record(&maker->packer, stream, &record);
    }
    ct_journal_cursor_close(cursor);
}

/* `hang` shows the last whole dump of stacks, and needs the samples before it and the newest to tell who has moved
 * since. */
static struct ct_unit *last_samples(const struct ct_journal *journal, uint32_t stream)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(journal, stream);
    struct ct_unit *units = NULL;
    uint32_t count = 0;
    uint64_t dump = 0;
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record); count++) {
        struct ct_stack_words stack;
        if (record.type != CT_RECORD_NOTE || record.kind != CT_NOTE_STACK)
            continue;
        memcpy(&stack, record.words, sizeof stack);
        if (stack.dump != dump && arrlen(units) == 2)
            arrdel(units, 0);
        if (stack.dump != dump || units == NULL)
            arrput(units, (struct ct_unit){.first = count - MIN(count, SAMPLES)});
        arrlast(units).end = count + 1;
        dump = stack.dump;
    }
    ct_journal_cursor_close(cursor);
    arrput(units, ((struct ct_unit){.first = count - MIN(count, SAMPLES), .end = count}));
    return units;
}

/* The threads' streams come first among the resumes, in the same order. */
static void pack_carried(struct maker *maker)
{
    const struct ct_block *resumes = maker->cut.resumes;
    struct ct_unit **by_stream = ct_memory_allocate(arrlenu(resumes) + 1, sizeof(struct ct_unit *));
    for (size_t i = 0; i < arrlenu(maker->all.units); i++)
        if (maker->all.units[i].is_carried)
            arrput(by_stream[maker->all.units[i].thread], maker->all.units[i]);
    for (size_t i = 0; i < arrlenu(resumes); i++) {
        if (i >= arrlenu(maker->recording->threads))
            by_stream[i] = last_samples(maker->recording->journal, resumes[i].stream);
        copy_units(maker, resumes[i].stream, by_stream[i]);
        ct_packer_add_block(&maker->packer, resumes[i], "");
        arrfree(by_stream[i]);
    }
    free((void *)by_stream);
}

/* The process is taken to have exited at the cut, so that both readings wind up what is open in the same way. */
static void make(struct maker *maker)
{
    struct ct_recording *recording = maker->recording;
    struct ct_process *process = recording->process;
    const struct ct_journal_info *journal = ct_journal_info(recording->journal);
    uint32_t known_missing = process->incomplete;
    process->state = CT_PROCESS_EXITED;
    process->end = ct_host_clock_time(maker->totals.trace->clocks, maker->cut.ticks);
    ct_totals_load(&maker->totals);
    read_events(maker, &maker->all, 1);
    ct_totals_add_missing(&maker->totals, journal->has_hole ? CT_ALL_LIBRARIES : process->incomplete & ~known_missing);

    pack_carried(maker);
    size_t size = ct_packer_end(&maker->packer, maker->cut.ticks);
    ct_journal_replace(recording->journal, maker->packer.bytes, arrlenu(maker->packer.bytes));
    arrsetlen(maker->packer.bytes, size);
    ct_map_free_all(&recording->true_numbers);
    recording->true_numbers = (struct ct_map){0};
    read_events(maker, &maker->carried, -1);
    ct_totals_pack(&maker->totals, &maker->all, &maker->carried, &maker->packer);

    /* The files with the clock's samples may all be deleted. */
    if (journal->sample_count != 0)
        ct_packer_add_block(&maker->packer,
                            (struct ct_block){.type = CT_BLOCK_CLOCK, .length = sizeof *journal->samples},
                            &journal->samples[journal->sample_count - 1]);
    ct_packer_end(&maker->packer, maker->cut.ticks);
}

/* It goes after the last whole checkpoint, and so over one that a full disk or a kill has cut short. */
static bool append(const struct ct_summary_order *order, const struct ct_summary *summary, const uint8_t *blocks)
{
    char path[PATH_MAX];
    int fd = ct_file_path(path, "%s" CT_SUMMARY_SUFFIX, order->stem)
                 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, order->mode)
                 : -1;
    if (fd < 0)
        return false;
    struct ct_listed_checkpoint *list = ct_checkpoints_list(fd);
    off_t end = list != NULL ? (off_t)(arrlast(list).offset + arrlast(list).size) : 0;
    struct {
        struct ct_block block;
        struct ct_summary summary;
    } head = {{.type = CT_BLOCK_SUMMARY, .length = sizeof *summary}, *summary};
    ct_block_seal(summary, &head.block);
    /* Readers take no notice of it until its head is there. */
    bool is_written = ftruncate(fd, end) == 0 &&
                      ct_file_write_at(fd, end + (off_t)sizeof head, blocks, summary->length) &&
                      ct_file_write_at(fd, end, &head, sizeof head);
    if (!is_written)
        (void)!ftruncate(fd, end);
    arrfree(list);
    return close(fd) == 0 && is_written;
}

/* A checkpoint leaves the last steps for `hang`. But in a quiet job those are half a minute, which `watch` would have
 * to read of every rank at every look. There it goes to the end, since `hang` can as well take an earlier one. */
static uint64_t latest_cut(const struct ct_journal *journal)
{
    const struct ct_summary *before = &ct_journal_info(journal)->summary;
    uint64_t last_steps = ct_checkpoints_last_steps_bytes(before);
    bool is_quiet = before->length != 0 && ct_journal_time_before_end(journal, 2 * last_steps) == 0 &&
                    ct_journal_time_before_end(journal, LEAST_PROGRESS_BYTES) != 0;
    return is_quiet ? UINT64_MAX : ct_journal_time_before_end(journal, last_steps);
}

bool ct_summary_add(const struct ct_summary_order *order, struct ct_summary_progress *progress)
{
    struct ct_trace *trace = ct_trace_open_for_summary(order->stem, UINT64_MAX);
    if (trace == NULL)
        return false;
    struct maker *maker = ct_memory_allocate(1, sizeof *maker);
    struct ct_recording *recording = maker->recording = &trace->recordings[0];
    const struct ct_journal_info *journal = ct_journal_info(recording->journal);
    uint64_t definition_bytes = journal->definition_bytes;
    maker->totals = (struct ct_totals){trace, .is_inexact = journal->summary.is_inexact};
    uint64_t until = order->leaves_last_steps ? latest_cut(recording->journal) : UINT64_MAX;
    until = MIN(until, order->until_ticks);
    bool lacks_objects = recording->objects_until != 0 && recording->objects_until < until;
    maker->cut =
        ct_journal_cut(recording->journal, lacks_objects ? recording->objects_until : until, order->most_bytes);
    maker->cut.is_as_asked &= !lacks_objects;
    make(maker);

    struct ct_summary summary = {.length = arrlenu(maker->packer.bytes),
                                 .start = maker->cut.start,
                                 .realtime_ns = trace->info.realtime_ns + (uint64_t)recording->process->end,
                                 .covered_bytes = journal->summary.covered_bytes + maker->cut.bytes_before,
                                 .is_inexact = maker->totals.is_inexact};
    bool is_called_off = order->is_called_off != NULL && *order->is_called_off;
    bool is_added = !is_called_off && append(order, &summary, maker->packer.bytes);
    *progress = (struct ct_summary_progress){maker->cut.is_as_asked || maker->cut.bytes_before == 0,
                                             maker->cut.bytes_before, maker->cut.bytes_after,
                                             summary.length + definition_bytes / DEFINITION_BYTES_PER_EVENT_BYTE};
    ct_ledger_free(&maker->all);
    ct_ledger_free(&maker->carried);
    ct_totals_free(&maker->totals);
    arrfree(maker->cut.resumes);
    arrfree(maker->last_calls);
    arrfree(maker->looks);
    arrfree(maker->packer.bytes);
    free(maker);
    ct_trace_close(trace);
    return is_added;
}
