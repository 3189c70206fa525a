#include "lib/agent/spare.h"

#include <dirent.h>
#include <libgen.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/agent/slowest.h"
#include "lib/base/file.h"
#include "lib/summary/summary.h"
#include "lib/summary/wishes.h"

#define SECOND_NS 1000000000ULL

/* So many stretches, each of an eighth of the limit within these bounds, take about as much room again. */
#define MOST_STRETCHES (CT_SPARED_ALARMS + CT_SPARED_STEPS)
#define LEAST_BYTES (4ULL << 20)
#define MOST_BYTES (64ULL << 20)

/* By then the records up to the end are in the files, and GPU work has been reported. */
#define DELAY_NS (2 * SECOND_NS)

struct stretch {
    uint64_t begin_ns, end_ns;
};

static bool parse(const char *name, struct stretch *stretch)
{
    char *rest = NULL;
    uint64_t begin = strtoull(name, &rest, 10);
    uint64_t end = rest != name && *rest == '-' ? strtoull(rest + 1, &rest, 10) : 0;
    *stretch = (struct stretch){begin * SECOND_NS, end * SECOND_NS};
    return *rest == '\0' && begin < end && end < INT64_MAX / SECOND_NS;
}

static int is_stretch(const struct dirent *entry)
{
    return parse(entry->d_name, &(struct stretch){0});
}

/* The lock keeps the files from being deleted meanwhile. */
static void spare(struct ct_ward *ward, const char *folder, struct stretch stretch)
{
    const struct ct_spool_header *header = ward->spool.header;
    char stem[PATH_MAX];
    char path[PATH_MAX];
    ct_ward_run_folder(ward, path);
    if (stretch.end_ns <= header->first_sample.realtime_ns ||
        !ct_file_path(stem, "%s%s", folder, ward->stem + strlen(path)) ||
        !ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, stem) || access(path, F_OK) == 0)
        return;
    mode_t mode = header->file_mode & 0666;
    struct ct_summary_order order = {ward->stem, mode, header->upkeep.written_ticks,
                                     .most_bytes =
                                         MIN(MAX(header->upkeep.keep_bytes / MOST_STRETCHES, LEAST_BYTES), MOST_BYTES)};
    pthread_mutex_lock(&ward->summarizing);
    if (ct_file_make_folders(dirname(path), mode | (mode & 0444) >> 2))
        ct_summary_spare(&order, stretch.begin_ns, stretch.end_ns, stem);
    pthread_mutex_unlock(&ward->summarizing);
}

void ct_spare_stretches(struct ct_ward **wards)
{
    char run[PATH_MAX];
    char spared[PATH_MAX];
    struct dirent **entries = NULL;
    if (arrlen(wards) == 0)
        return;
    ct_slowest_steps_wish(wards, ct_clock_sample().realtime_ns - DELAY_NS);
    ct_ward_run_folder(wards[0], run);
    int count = ct_file_path(spared, "%s/spared", run) ? scandir(spared, &entries, is_stretch, versionsort) : 0;
    for (int i = 0; i < count; i++) {
        char folder[PATH_MAX];
        struct stretch stretch;
        bool is_due = i + MOST_STRETCHES >= count && parse(entries[i]->d_name, &stretch) &&
                      stretch.end_ns + DELAY_NS <= ct_clock_sample().realtime_ns &&
                      ct_file_path(folder, "%s/%s", spared, entries[i]->d_name);
        for (ptrdiff_t j = 0; is_due && j < arrlen(wards); j++)
            spare(wards[j], folder, stretch);
        free(entries[i]);
    }
    free((void *)entries);
}
