/* The file is a header, a struct saved_host for each host, and then the bends of those that have any. */
#include "lib/clock/saved.h"

#include <limits.h>
#include <sys/stat.h>

#include "lib/base/array.h"
#include "lib/base/cache_file.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/version.h"

#define MOST_BYTES_PER_HOST (1 << 20)

struct header {
    struct ct_key checksum; /* of all that follows it, and of the journals */
    uint64_t flaws, realtime_ns;
};

struct saved_host {
    struct ct_host_clock clock;
    int64_t is_fitted, error_ns, offset_ns;
    double drift_ppm;
};

static bool find_path(const struct ct_trace *trace, char path[PATH_MAX])
{
    for (size_t i = 0; i < trace->info.process_count; i++)
        if (trace->info.processes[i].state == CT_PROCESS_RUNNING)
            return false;
    return trace->team.task == 0 && ct_file_path(path, "%s/journal/clocks.fit", trace->info.folder);
}

/* A file fits only the journals, and the release, that it was made for. */
static struct ct_key checksum_of(const struct ct_trace *trace, const uint8_t *bytes, size_t size)
{
    uint64_t seed = ct_key_of(CT_VERSION, strlen(CT_VERSION), sizeof(struct saved_host)).low;
    for (size_t i = 0; i < trace->info.process_count; i++) {
        const struct ct_recording *recording = &trace->recordings[i];
        const uint64_t words[] = {recording->host, recording->pid, recording->first_ticks, recording->last_ticks,
                                  ct_journal_info(recording->journal)->damaged_bytes};
        seed = ct_key_of(words, sizeof words, seed).low;
    }
    return ct_key_of(bytes + sizeof(struct ct_key), size - sizeof(struct ct_key), seed);
}

/* Returns no bytes if there is no file that fits. */
static struct ct_parcel read_file(const struct ct_trace *trace)
{
    char path[PATH_MAX];
    struct stat status;
    size_t hosts = trace->info.host_count;
    if (!find_path(trace, path) || stat(path, &status) != 0 || (size_t)status.st_size > MOST_BYTES_PER_HOST * hosts ||
        (size_t)status.st_size < sizeof(struct header) + hosts * sizeof(struct saved_host))
        return (struct ct_parcel){0};
    struct ct_parcel file = {ct_memory_allocate((size_t)status.st_size + 1, 1), (size_t)status.st_size};
    bool is_read = ct_file_read(path, file.size + 1, (char *)file.bytes) == status.st_size;
    struct ct_key checksum = checksum_of(trace, file.bytes, file.size);
    if (!is_read || memcmp(&checksum, file.bytes, sizeof checksum) != 0)
        file.size = 0;
    return file;
}

static bool is_sound(const struct saved_host *hosts, size_t host_count, size_t bend_room)
{
    for (const struct saved_host *host = hosts; host != hosts + host_count; host++) {
        size_t count = host->clock.bend_count;
        if (host->clock.rate <= 0 || host->clock.time != ct_time_limit(host->clock.time) ||
            (count > 0 && (count >= bend_room || host->clock.bend_step <= 0)))
            return false;
        bend_room -= count > 0 ? count + 1 : 0;
    }
    return true;
}

static bool set_clocks(struct ct_trace *trace, struct ct_parcel file, uint32_t *flaws)
{
    const struct header *header = (const void *)file.bytes;
    const struct saved_host *hosts = (const void *)(header + 1);
    const double *bends = (const void *)(hosts + trace->info.host_count);
    if (!is_sound(hosts, trace->info.host_count, (size_t)((const double *)(file.bytes + file.size) - bends)))
        return false;
    for (size_t i = 0; i < trace->info.host_count; i++) {
        struct ct_host_clock *clock = &trace->clocks[i];
        *clock = hosts[i].clock;
        clock->bends = NULL;
        if (clock->bend_count > 0) {
            size_t size = (clock->bend_count + 1) * sizeof *bends;
            clock->bends = memcpy(ct_trace_allocate(trace, size, 1), bends, size);
            bends += clock->bend_count + 1;
        }
        trace->hosts[i].clock_is_fitted = hosts[i].is_fitted != 0;
        trace->hosts[i].clock_error_ns = hosts[i].error_ns;
        trace->hosts[i].clock_offset_ns = hosts[i].offset_ns;
        trace->hosts[i].clock_drift_ppm = hosts[i].drift_ppm;
    }
    trace->info.realtime_ns = header->realtime_ns;
    *flaws = (uint32_t)header->flaws;
    ct_trace_settle_times(trace);
    return true;
}

bool ct_fit_load(struct ct_trace *trace, uint32_t *flaws)
{
    struct ct_parcel own = read_file(trace);
    struct ct_parcel *shared = ct_team_share(&trace->team, own.bytes, own.size);
    bool is_loaded = shared[0].size > 0 && set_clocks(trace, shared[0], flaws);
    ct_team_free_parcels(&trace->team, shared);
    free(own.bytes);
    return is_loaded;
}

static void append(uint8_t **file, const void *bytes, size_t size)
{
    memcpy(arraddnptr(*file, size), bytes, size);
}

void ct_fit_save(struct ct_trace *trace, uint32_t flaws)
{
    char path[PATH_MAX];
    /* A fit to the end of a run would be a poor one for a reader of all of it. */
    if (trace->has_skipped || !find_path(trace, path))
        return;
    uint8_t *file = NULL;
    append(&file, &(struct header){.flaws = flaws, .realtime_ns = trace->info.realtime_ns}, sizeof(struct header));
    for (size_t i = 0; i < trace->info.host_count; i++) {
        const struct ct_host *host = &trace->hosts[i];
        struct saved_host saved = {trace->clocks[i], host->clock_is_fitted, host->clock_error_ns, host->clock_offset_ns,
                                   host->clock_drift_ppm};
        saved.clock.bends = NULL;
        append(&file, &saved, sizeof saved);
    }
    for (const struct ct_host_clock *clock = trace->clocks; clock != trace->clocks + trace->info.host_count; clock++)
        if (clock->bends != NULL)
            append(&file, clock->bends, (clock->bend_count + 1) * sizeof *clock->bends);
    struct ct_key checksum = checksum_of(trace, file, arrlenu(file));
    memcpy(file, &checksum, sizeof checksum);
    ct_cache_file_write(path, file, arrlenu(file));
    arrfree(file);
}
