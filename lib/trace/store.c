/* Keeps what cursors on any thread find and share: text, regions and locations. */
#include <stb/stb_ds.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/trace/memory.h"
#include "lib/trace/reading.h"
#include "lib/trace/state.h"

void *ct_trace_keep(struct ct_trace *trace, size_t count, size_t size)
{
    void *memory = ct_memory_allocate(count, size);
    arrput(trace->kept, memory);
    return memory;
}

const char *ct_trace_keep_text(struct ct_trace *trace, const char *text, size_t length)
{
    char clean[CT_MAX_NAME];
    length = ct_text_clean(text, length, sizeof(clean), clean);
    char *kept = ct_table_obtain(&trace->texts, ct_key_of(clean, length, 0), length + 1);
    /* Other threads may be reading a text that is there already. */
    if (kept[0] != clean[0])
        memcpy(kept, clean, length);
    return kept;
}

static struct ct_region *add_region(struct ct_trace *trace, const struct ct_region *wanted, const char *name,
                                    size_t length)
{
    struct ct_region *region =
        ct_table_obtain(&trace->regions, ct_key_of(name, length, wanted->kind), sizeof(*region) + length + 1);
    if (region->name == NULL) {
        *region = *wanted;
        region->index = (uint32_t)trace->regions.count - 1;
        region->name = memcpy(region + 1, name, length);
        trace->name_bytes += length;
    }
    return region;
}

const struct ct_region *ct_trace_region(struct ct_trace *trace, const struct ct_region *wanted, size_t name_length)
{
    static const char other[] = "(other names)";
    char name[CT_MAX_NAME];
    size_t length = ct_text_clean(wanted->name, name_length, sizeof(name), name);

    pthread_mutex_lock(&trace->lock);
    const struct ct_region *region = ct_table_get(&trace->regions, ct_key_of(name, length, wanted->kind));
    bool is_full = region == NULL && (trace->regions.count >= CT_MAX_REGIONS || trace->name_bytes >= CT_MAX_NAME_BYTES);
    if (region == NULL)
        region = is_full ? add_region(trace, wanted, other, strlen(other)) : add_region(trace, wanted, name, length);
    pthread_mutex_unlock(&trace->lock);

    if (is_full)
        ct_trace_add_job_problem(trace,
                                 "The trace has more than a million different names, or 128 MiB of them; the rest are "
                                 "shown as \"(other names)\". Leave step numbers out of range names.",
                                 NULL, 0);
    return region;
}

const struct ct_location *ct_trace_location(struct ct_trace *trace, struct ct_source *source,
                                            const struct ct_location *wanted)
{
    struct ct_key key = ct_key_of(wanted->name, strlen(wanted->name), wanted->kind);
    key.high ^= ct_word_pair(wanted->device, wanted->context);
    key.low ^= wanted->stream;

    pthread_mutex_lock(&trace->lock);
    struct ct_location *location = ct_table_get(&source->locations, key);
    if (location == NULL && source->locations.count < CT_MAX_LOCATIONS) {
        location = ct_table_obtain(&source->locations, key, sizeof(*location));
        *location = *wanted;
        location->index = (uint32_t)source->locations.count - 1;
        location->process = source->process;
        location->name = ct_trace_keep_text(trace, wanted->name, strlen(wanted->name));
    }
    pthread_mutex_unlock(&trace->lock);
    return location;
}
