/* Keeps what resolvers on any thread find and share: text, regions and locations. */
#include <stb/stb_ds.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/model/activity.h"
#include "lib/model/state.h"

void *ct_trace_allocate(struct ct_trace *trace, size_t count, size_t size)
{
    void *memory = ct_memory_allocate(count, size);
    arrput(trace->kept, memory);
    return memory;
}

const char *ct_trace_intern(struct ct_trace *trace, const char *text, size_t length)
{
    char clean[CT_MAX_NAME];
    length = ct_text_clean(text, length, sizeof(clean), clean);
    char *kept = ct_map_obtain(&trace->texts, ct_key_of(clean, length, 0), length + 1);
    /* Other threads may be reading a text that is there already. */
    if (kept[0] != clean[0])
        memcpy(kept, clean, length);
    return kept;
}

static struct ct_region *add_region(struct ct_trace *trace, const struct ct_region *wanted, const char *name,
                                    size_t length)
{
    struct ct_region *region =
        ct_map_obtain(&trace->regions, ct_key_of(name, length, wanted->kind), sizeof(*region) + length + 1);
    if (region->name == NULL) {
        *region = *wanted;
        region->traits |= ct_activity_traits(wanted);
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
    const struct ct_region *region = ct_map_get(&trace->regions, ct_key_of(name, length, wanted->kind));
    bool is_full = region == NULL && (trace->regions.count >= CT_MAX_REGIONS || trace->name_bytes >= CT_MAX_NAME_BYTES);
    if (region == NULL)
        region = is_full ? add_region(trace, wanted, other, strlen(other)) : add_region(trace, wanted, name, length);
    pthread_mutex_unlock(&trace->lock);

    if (is_full)
        ct_trace_add_job_warning(trace,
                                 "The trace has more than a million different names, or 128 MiB of them; the rest are "
                                 "shown as \"(other names)\". Leave step numbers out of range names.",
                                 NULL, 0);
    return region;
}

static const struct ct_location *find_location(struct ct_trace *trace, struct ct_recording *recording,
                                               const struct ct_location *wanted, bool keeps_index)
{
    struct ct_key key = ct_key_of(wanted->name, strlen(wanted->name), wanted->kind);
    key.high ^= ct_word_pair(wanted->device, wanted->context);
    key.low ^= wanted->stream;

    pthread_mutex_lock(&trace->lock);
    struct ct_location *location = ct_map_get(&recording->locations, key);
    if (location == NULL && recording->locations.count < CT_MAX_LOCATIONS) {
        location = ct_map_obtain(&recording->locations, key, sizeof(*location));
        *location = *wanted;
        location->index = keeps_index ? wanted->index : (uint32_t)recording->locations.count - 1;
        location->process = recording->process;
        location->name = ct_trace_intern(trace, wanted->name, strlen(wanted->name));
    }
    pthread_mutex_unlock(&trace->lock);
    return location;
}

const struct ct_location *ct_trace_location(struct ct_trace *trace, struct ct_recording *recording,
                                            const struct ct_location *wanted)
{
    return find_location(trace, recording, wanted, false);
}

const struct ct_location *ct_trace_adopt_location(struct ct_trace *trace, const struct ct_location *found)
{
    return find_location(trace, &trace->recordings[found->process->index], found, true);
}

const struct ct_trace_info *ct_trace_info(const struct ct_trace *trace)
{
    return &trace->info;
}

struct ct_team *ct_trace_team(struct ct_trace *trace)
{
    return &trace->team;
}

void ct_trace_progress(const struct ct_trace *trace, const char *phase, double share)
{
    if (trace->options.progress != NULL && trace->team.task == 0)
        trace->options.progress(phase, (uint64_t)((share < 1 ? share : 1) * (double)trace->journal_bytes),
                                trace->journal_bytes);
}
