#include "lib/symbols/site.h"

#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/model/state.h"
#include "lib/symbols/outline.h"
#include "lib/symbols/places.h"
#include "lib/symbols/rule.h"

#define MAX_OUTLINE_BYTES 2048

/* Two numbers may stand for one path, as when the compiler has unrolled a loop. */
struct ct_sites {
    struct ct_places *places;
    struct ct_map by_number, by_key;
};

static const struct ct_site *intern_site(struct ct_sites *sites, const struct ct_frame *frames)
{
    size_t count = arrlenu(frames);
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++)
        key = ct_key_of(&frames[i].key, sizeof(frames[i].key), key).low;
    key += key == 0;

    struct ct_site *site = ct_map_get(&sites->by_key, (struct ct_key){.low = key});
    if (site != NULL)
        return site;
    struct ct_site made = {.name = "(unknown)", .frames = frames, .frame_count = count, .key = key};
    if (count > 0) {
        made.named_frame = ct_rule_choose(frames, count);
        made.name = frames[made.named_frame].name;
    }
    char outline[MAX_OUTLINE_BYTES];
    ct_outline_write(&made, sizeof(outline), outline);

    size_t frame_bytes = count * sizeof(*frames), outline_bytes = strlen(outline) + 1;
    site = ct_map_obtain(&sites->by_key, (struct ct_key){.low = key}, sizeof(*site) + frame_bytes + outline_bytes);
    *site = made;
    site->index = (uint32_t)sites->by_key.count;
    site->frames = count > 0 ? memcpy(site + 1, frames, frame_bytes) : NULL;
    site->outline = memcpy((char *)(site + 1) + frame_bytes, outline, outline_bytes);
    return site;
}

/* A return address counts from the start of its binary, which is the same in every process. */
static struct ct_key number_of(const struct ct_trace *trace, const struct ct_process *process, uint64_t site,
                               const struct ct_module_file **binary)
{
    const struct ct_module *modules = ct_site_is_path(site) ? NULL : trace->recordings[process->index].modules;
    for (size_t i = arrlenu(modules); i-- > 0;) {
        if (site >= modules[i].begin && site < modules[i].end) {
            *binary = modules[i].binary;
            return (struct ct_key){(uintptr_t)*binary, site - modules[i].bias};
        }
    }
    return (struct ct_key){.low = site};
}

static struct ct_frame *frames_of_path(struct ct_trace *trace, uint64_t id)
{
    struct ct_frame_words path[CT_PATH_MAX_FRAMES];
    struct ct_frame *frames = NULL;
    size_t count = ct_path_table_frames(&trace->paths, id, path);
    for (size_t i = 0; i < count; i++)
        ct_places_add_frame(trace->sites->places, path[i], &frames);
    return frames;
}

static void lock_sites(struct ct_trace *trace)
{
    pthread_mutex_lock(&trace->site_lock);
    if (trace->sites == NULL) {
        trace->sites = ct_memory_allocate(1, sizeof(*trace->sites));
        trace->sites->places = ct_places_open(trace);
    }
}

void ct_site_define(struct ct_trace *trace, uint64_t id, const struct ct_frame *frames)
{
    lock_sites(trace);
    const struct ct_site *site = intern_site(trace->sites, frames);
    *ct_map_place(&trace->sites->by_number, (struct ct_key){.low = id}) = (void *)site;
    pthread_mutex_unlock(&trace->site_lock);
}

const struct ct_site *ct_site_find(struct ct_trace *trace, const struct ct_process *process, uint64_t site)
{
    const struct ct_module_file *binary = NULL;
    struct ct_key number = number_of(trace, process, site, &binary);

    lock_sites(trace);
    const struct ct_site *found = ct_map_get(&trace->sites->by_number, number);
    if (found == NULL) {
        struct ct_frame *frames = NULL;
        if (ct_site_is_path(site))
            frames = frames_of_path(trace, site);
        else if (site != 0)
            ct_places_add_address(trace->sites->places, binary, number.low, &frames);
        found = intern_site(trace->sites, frames);
        /* In a journal that is still growing, the path may yet be defined. */
        if (frames != NULL || site == 0)
            *ct_map_place(&trace->sites->by_number, number) = (void *)found;
        arrfree(frames);
    }
    pthread_mutex_unlock(&trace->site_lock);
    return found;
}

void ct_sites_keep(struct ct_trace *trace)
{
    ct_site_find(trace, trace->info.processes, 0);
}

void ct_sites_close(struct ct_trace *trace)
{
    if (trace->sites == NULL)
        return;
    ct_places_close(trace->sites->places);
    ct_map_free(&trace->sites->by_number);
    ct_map_free_all(&trace->sites->by_key);
    free(trace->sites);
}
