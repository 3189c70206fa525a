#include "lib/model/admission.h"

#include <stb/stb_ds.h>
#include <stdlib.h>

/* A summary has room for so many new objects, and one more for so many bytes of definitions. Each summary goes through
 * all definitions, so the second keeps the time linear. */
#define LEAST_ROOM 4096
#define BYTES_PER_ROOM 8192

static struct ct_key key_of(uint64_t number)
{
    return (struct ct_key){.low = number};
}

struct ct_admission ct_admission_open(struct ct_recording *recording)
{
    uint64_t bytes = ct_journal_info(recording->journal)->definition_bytes;
    struct ct_admission admission = {recording, .room = LEAST_ROOM + bytes / BYTES_PER_ROOM};
    if (!recording->is_for_summary)
        return admission;
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(recording->journal, CT_STREAM_TOTALS);
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record);) {
        if (record.type == CT_RECORD_NOTE && (record.kind == CT_TOTAL_RETIRED || record.kind == CT_TOTAL_HEIR))
            ct_map_put_number(record.kind == CT_TOTAL_HEIR ? &admission.heirs : &admission.retired,
                              key_of(record.words[0]), record.words[0] + record.words[CT_TOTAL_KEYS + 1]);
    }
    ct_journal_cursor_close(cursor);
    return admission;
}

void ct_admission_close(struct ct_admission *admission)
{
    ct_map_free(&admission->retired);
    ct_map_free(&admission->heirs);
    ct_map_free(&admission->keys);
}

bool ct_admission_takes_object(struct ct_admission *admission, uint64_t key, struct ct_binding *object)
{
    struct ct_recording *recording = admission->recording;
    if (recording->is_for_summary && recording->objects_until == 0 && object->ticks > recording->kept_ticks &&
        admission->room-- == 0)
        recording->objects_until = object->ticks;
    if (recording->objects_until != 0)
        return false;
    object->number = ++recording->object_count;
    if (!recording->is_for_summary)
        return true;
    if (object->number < admission->retired_until)
        return false;
    admission->retired_until = ct_map_get_number(&admission->retired, key_of(object->number), 0);
    if (object->number < admission->retired_until)
        return false;
    object->is_heir = ct_map_get(&admission->heirs, key_of(object->number)) != NULL;
    ct_map_put_number(&admission->keys, key_of(key), object->number);
    return true;
}

bool ct_admission_takes_facts_of(const struct ct_admission *admission, uint64_t key)
{
    return !admission->recording->is_for_summary || ct_map_get(&admission->keys, key_of(key)) != NULL;
}

static int compare_number(const void *number, const void *object)
{
    uint64_t wanted = *(const uint64_t *)number, own = ((const struct ct_binding *)object)->number;
    return (wanted > own) - (wanted < own);
}

const struct ct_binding *ct_recording_object(const struct ct_recording *recording, uint64_t number)
{
    const struct ct_binding *objects = recording->objects;
    return objects != NULL ? bsearch(&number, objects, arrlenu(objects), sizeof *objects, compare_number) : NULL;
}
