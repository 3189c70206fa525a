#include "lib/watch/spare.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/watch/stretch.h"

#define SECOND 1000000000LL

/* An alarm comes some seconds after its cause, and its stretch should also show the job before that. */
#define BEFORE_ALARM_NS (10 * SECOND)
#define STEPS_BEFORE_ALARM 10
#define STEPS_AROUND_SLOW_ONE 3

/* A slow step takes so many times the median, and so much longer. */
#define SLOW_FACTOR 2
#define LEAST_EXCESS_NS (SECOND / 10)

static bool path_of(const char *folder, struct ct_spared_stretch stretch, char *path)
{
    return stretch.end != 0 && ct_file_path(path, "%s/spared/%" PRIu64 "-%" PRIu64, folder, stretch.begin, stretch.end);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

/* Returns whether `window` lies in one of the stretches, which is then worth at least as much. */
static bool join(struct ct_spared_stretch *list, size_t count, struct ct_spared_stretch window)
{
    for (struct ct_spared_stretch *stretch = list; stretch != list + count; stretch++) {
        if (stretch->begin <= window.begin && window.end <= stretch->end) {
            stretch->worth = MAX(stretch->worth, window.worth);
            return true;
        }
    }
    return false;
}

/* Only a folder that this watch has made is ever removed. One who may not write to the run spares nothing. */
static void ask(const char *folder, struct ct_spared_stretch *list, size_t count, struct ct_spared_stretch wanted)
{
    struct ct_spared_stretch *least = list;
    for (size_t i = 0; i < count; i++)
        least = list[i].worth < least->worth ? &list[i] : least;
    char path[PATH_MAX];
    struct stat run;
    if (wanted.worth <= least->worth || stat(folder, &run) != 0 || !ct_file_path(path, "%s/spared", folder) ||
        (mkdir(path, run.st_mode & 07777) != 0 && errno != EEXIST) || !path_of(folder, wanted, path) ||
        mkdir(path, run.st_mode & 07777) != 0)
        return;
    if (path_of(folder, *least, path))
        nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    *least = wanted;
}

static struct ct_spared_stretch round_out(const struct ct_trace_info *info, int64_t begin, int64_t end, int64_t worth)
{
    return (struct ct_spared_stretch){ct_stretch_date(info, MAX(begin, 0)) / SECOND,
                                      ct_stretch_date(info, end) / SECOND + 1, worth};
}

void ct_spare_alarm(struct ct_spared *spared, const struct ct_analysis *analysis, const struct ct_hang *hang)
{
    const struct ct_trace_info *info = analysis->scope.info;
    int64_t now = info->duration, worth = spared->alarms->end == 0 ? INT64_MAX : MAX(now, 1);
    int64_t before = hang->quiet + MAX(BEFORE_ALARM_NS, STEPS_BEFORE_ALARM * analysis->steps.median_ns);
    if (!join(spared->alarms, CT_SPARED_ALARMS, round_out(info, now - hang->quiet, now, worth)))
        ask(info->folder, spared->alarms, CT_SPARED_ALARMS, round_out(info, now - before, now + SECOND, worth));
}

/* The last step may still get longer, so it is left for the next look. */
void ct_spare_slowest_steps(struct ct_spared *spared, const struct ct_analysis *analysis)
{
    const struct ct_trace_info *info = analysis->scope.info;
    const struct ct_steps *steps = &analysis->steps;
    int64_t margin = STEPS_AROUND_SLOW_ONE * steps->median_ns;
    for (size_t i = steps->warm_up_rows; i + 1 < arrlenu(steps->rows); i++) {
        const struct ct_step_row *row = &steps->rows[i];
        int64_t end = row->begin + row->ns, excess = row->ns - (int64_t)row->steps * steps->median_ns;
        if (ct_stretch_date(info, row->begin + row->ns / 2) <= spared->examined_until)
            continue;
        spared->examined_until = ct_stretch_date(info, end);
        if (excess >= MAX((SLOW_FACTOR - 1) * steps->median_ns, LEAST_EXCESS_NS) &&
            !join(spared->steps, CT_SPARED_STEPS, round_out(info, row->begin, end, excess)))
            ask(info->folder, spared->steps, CT_SPARED_STEPS,
                round_out(info, row->begin - margin, end + margin, excess));
    }
}

void ct_spare_withdraw(const struct ct_spared *spared, const char *folder)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < CT_SPARED_ALARMS + CT_SPARED_STEPS; i++)
        if (path_of(folder, i < CT_SPARED_ALARMS ? spared->alarms[i] : spared->steps[i - CT_SPARED_ALARMS], path))
            rmdir(path);
    if (ct_file_path(path, "%s/spared", folder))
        rmdir(path);
}
