#include "lib/model/imported.h"

#include <err.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/delta.h"
#include "lib/base/file.h"

_Static_assert(sizeof(struct ct_imported_models) < CT_DELTA_MOST_WORDS * sizeof(uint64_t), "either can be packed");

static void write_value(FILE *file, const void *value, void *model, size_t size)
{
    uint64_t packed[CT_DELTA_MOST_WORDS];
    fwrite_unlocked(packed, sizeof *packed, ct_delta_pack(value, model, size, packed), file);
    memcpy(model, value, size);
}

void ct_imported_write(FILE *file, struct ct_imported_models *models, const struct ct_event *event)
{
    write_value(file, event, &models->event, sizeof *event);
    for (uint32_t i = 0; i < event->operation_count; i++)
        write_value(file, &event->operations[i], &models->operation, sizeof *event->operations);
}

static bool read_value(struct ct_imported_cursor *cursor, void *model)
{
    size_t left = cursor->count - cursor->next;
    if (left < CT_DELTA_MOST_WORDS && cursor->rest.begin < cursor->rest.end) {
        memmove(cursor->words, cursor->words + cursor->next, left * sizeof(uint64_t));
        size_t size =
            MIN(sizeof cursor->words - left * sizeof(uint64_t), (size_t)(cursor->rest.end - cursor->rest.begin));
        if (!ct_file_read_at(cursor->fd, cursor->rest.begin, size, cursor->words + left))
            err(1, "cannot read the events of the archive back");
        cursor->rest.begin += (off_t)size;
        cursor->next = 0;
        cursor->count = left + size / sizeof(uint64_t);
    }
    if (cursor->next == cursor->count)
        return false;
    cursor->next += ct_delta_apply(cursor->words + cursor->next, model);
    return true;
}

bool ct_imported_read(struct ct_imported_cursor *cursor)
{
    if (!read_value(cursor, &cursor->models.event))
        return false;
    ct_array_clear(cursor->operations);
    for (uint32_t i = 0; i < cursor->models.event.operation_count && read_value(cursor, &cursor->models.operation); i++)
        arrput(cursor->operations, cursor->models.operation);
    return true;
}
