/* Writes a stretch of a journal as another journal, with the checkpoint before it if there is one. Readers start at a
 * checkpoint when the first numbered file is gone, so the events then go to the second. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/journal/checkpoints.h"
#include "lib/summary/summary.h"
#include "lib/summary/totals.h"

struct copy {
    const struct ct_journal *journal;
    const char *stem;
    mode_t mode;
    uint64_t until;
    struct ct_packer packer;
};

/* A gap becomes a chunk that is missing. */
static void copy_stream(struct copy *copy, uint32_t from, uint32_t to)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(copy->journal, from);
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record) && record.time < copy->until;) {
        if (record.type != CT_RECORD_GAP) {
            ct_packer_add_record(&copy->packer, to, &record);
        } else if (copy->packer.stream == to) {
            ct_packer_flush(&copy->packer);
            copy->packer.chunk++;
        }
    }
    ct_journal_cursor_close(cursor);
}

/* Empties the packer. */
static bool save(struct copy *copy, const char *suffix)
{
    char path[PATH_MAX];
    ct_packer_flush(&copy->packer);
    int fd = ct_file_path(path, "%s%s", copy->stem, suffix)
                 ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, copy->mode)
                 : -1;
    bool is_written = fd >= 0 && ct_file_write_at(fd, 0, copy->packer.bytes, arrlenu(copy->packer.bytes));
    arrfree(copy->packer.bytes);
    copy->packer.stream = copy->packer.chunk = 0;
    return fd >= 0 && close(fd) == 0 && is_written;
}

static bool save_checkpoint(struct copy *copy, const struct ct_journal_info *info)
{
    struct ct_summary summary = info->summary;
    struct ct_block head = {.type = CT_BLOCK_SUMMARY, .length = sizeof summary};
    ct_packer_add_block(&copy->packer, head, &summary);
    copy_stream(copy, CT_STREAM_TOTALS, CT_STREAM_DEFINITIONS);
    ct_packer_end(&copy->packer, info->kept_ticks);
    summary.start = (struct ct_file_position){.file = 2};
    summary.length = arrlenu(copy->packer.bytes) - sizeof head - sizeof summary;
    ct_block_seal(&summary, &head);
    memcpy(mempcpy(copy->packer.bytes, &head, sizeof head), &summary, sizeof summary);
    return save(copy, CT_SUMMARY_SUFFIX);
}

/* The main file comes last, and so shows that the others are whole. */
static bool save_records(struct copy *copy, const struct ct_journal_cut *cut, const struct ct_host_clock *clock)
{
    const struct ct_journal_info *info = ct_journal_info(copy->journal);
    copy->packer.is_for_journal = true;
    for (size_t i = 0; i < arrlenu(cut->resumes); i++)
        copy_stream(copy, cut->resumes[i].stream, cut->resumes[i].stream);
    if (!save(copy, info->kept_ticks != 0 ? ".2" CT_JOURNAL_SUFFIX : ".1" CT_JOURNAL_SUFFIX))
        return false;
    struct ct_clock_sample first = *info->samples;
    uint64_t span = (uint64_t)ct_host_clock_duration(clock, copy->until - first.ticks);
    struct ct_clock_sample last = {copy->until, first.monotonic_ns + span, first.realtime_ns + span};
    ct_packer_add_block(&copy->packer, (struct ct_block){.type = CT_BLOCK_CLOCK, .length = sizeof first}, &first);
    copy_stream(copy, CT_STREAM_DEFINITIONS, CT_STREAM_DEFINITIONS);
    ct_packer_add_block(&copy->packer, (struct ct_block){.type = CT_BLOCK_CLOCK, .length = sizeof last}, &last);
    return save(copy, CT_JOURNAL_SUFFIX);
}

bool ct_summary_spare(const struct ct_summary_order *order, uint64_t begin_ns, uint64_t end_ns, const char *destination)
{
    struct ct_trace *trace = ct_trace_open_for_summary(order->stem, begin_ns);
    if (trace == NULL)
        return false;
    struct ct_journal *journal = trace->recordings->journal;
    const struct ct_journal_info *info = ct_journal_info(journal);
    uint64_t until =
        ct_summary_ticks(trace->clocks, (int64_t)(MAX(end_ns, trace->info.realtime_ns) - trace->info.realtime_ns));
    struct ct_journal_cut cut = ct_journal_cut(journal, MIN(until, order->until_ticks), order->most_bytes);
    struct copy *copy = ct_memory_allocate(1, sizeof *copy);
    copy->journal = journal;
    copy->stem = destination;
    copy->mode = order->mode;
    copy->until = cut.ticks;
    bool is_saved = info->sample_count != 0 && (info->kept_ticks == 0 || save_checkpoint(copy, info)) &&
                    save_records(copy, &cut, trace->clocks);
    free(copy);
    arrfree(cut.resumes);
    ct_trace_close(trace);
    return is_saved;
}
