#include "lib/journal/segments.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/file.h"

#define SMALLEST_SEGMENT (64 << 10)

/* With nothing to keep, events still pass through a file, so that the totals are exact after a crash too. */
#define PROFILE_SEGMENT (1 << 20)

static bool name(const struct ct_segments *segments, uint64_t number, char *path)
{
    return ct_file_path(path, "%s.%" PRIu64 CT_JOURNAL_SUFFIX, segments->stem, number);
}

static bool create(struct ct_segments *segments, uint64_t number)
{
    char path[PATH_MAX];
    struct ct_error error = {.code = ENAMETOOLONG};
    if (name(segments, number, path) && ct_output_create(&segments->output, path, segments->mode, &error))
        return true;
    errno = error.code;
    return false;
}

bool ct_segments_open(struct ct_segments *segments, const char *stem, mode_t mode, uint64_t keep, struct ct_disk *disk)
{
    *segments = (struct ct_segments){.stem = stem, .mode = mode, .keep = keep, .oldest = 1, .newest = 1};
    segments->output.disk = disk;
    segments->fold = ct_fold_create();
    return segments->fold != NULL && create(segments, 1);
}

static uint64_t segment_size(const struct ct_segments *segments)
{
    uint64_t size = segments->keep != 0 ? segments->keep / CT_SEGMENTS_PER_KEEP : PROFILE_SEGMENT;
    return size > SMALLEST_SEGMENT ? size : SMALLEST_SEGMENT;
}

/* A file holds at least as much of events as of its checkpoint, or checkpoints would take most of the drain's time. */
bool ct_segments_is_due(const struct ct_segments *segments)
{
    return (uint64_t)segments->output.size >= segment_size(segments) &&
           segments->output.size >= 2 * segments->checkpoint_size;
}

static void write_block(void *context, struct ct_block block, const void *payload)
{
    struct ct_segments *segments = context;
    if (segments->code != 0)
        return;
    ct_output_add(&segments->output, block, payload);
    if (block.length != 0 || segments->output.count == CT_OUTPUT_BATCH)
        segments->code = ct_output_flush(&segments->output) ? 0 : errno;
}

static uint64_t *size_of(struct ct_segments *segments, uint64_t number)
{
    return &segments->sizes[number % CT_LENGTH(segments->sizes)];
}

/* Leaves room for the new file within the limit, but always keeps the events just before it. */
static void drop_oldest(struct ct_segments *segments)
{
    uint64_t total = segment_size(segments);
    for (uint64_t number = segments->oldest; number < segments->newest; number++)
        total += *size_of(segments, number);
    for (; segments->oldest + (segments->keep != 0) < segments->newest && total > segments->keep; segments->oldest++) {
        char path[PATH_MAX];
        if (name(segments, segments->oldest, path))
            unlink(path);
        total -= *size_of(segments, segments->oldest);
    }
}

bool ct_segments_advance(struct ct_segments *segments)
{
    *size_of(segments, segments->newest) = (uint64_t)segments->output.size;
    if (!ct_output_close(&segments->output) || !create(segments, segments->newest + 1))
        return false;
    ct_fold_write_checkpoint(segments->fold, write_block, segments);
    if (segments->code != 0) {
        unlink(segments->output.path);
        errno = segments->code;
        return false;
    }
    segments->checkpoint_size = segments->output.size;
    segments->newest++;
    drop_oldest(segments);
    return true;
}
