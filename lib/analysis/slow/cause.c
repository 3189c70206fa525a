/* The subject's mean step is compared with the model's, from the surest evidence to the weakest:
 *
 *   1. Times of kernels and of MPI's file calls are measured, and tell the GPU and file I/O from the rest of the host.
 *   2. Samples carry exact sums of CPU time and of waiting for a core. These part the host's time into computing,
 *      queueing and being blocked, provided that a sample's stretch lies mostly in the subject, or in the model.
 *   3. The stacks and states of samples are few, but only they show the garbage collector, a data loader or a file. */
#include "lib/analysis/slow/cause.h"

#include <math.h>
#include <sys/param.h>

#include "lib/base/memory.h"

#define PURE 0.7         /* of a sample's stretch */
#define NAMED_SHARE 0.35 /* of the excess, for a cause that stacks show */
#define PLACE_SHARE 0.3  /* of the excess, for a path or kernel to be named */
#define LEAST_SAMPLES 3  /* for a cause that rests on their states alone */
#define LEAST_POINTS 16
#define TIMES_ERROR 8

struct scheduling {
    double steps, wall, work, cpu, queued;
};

/* A path, a kernel or the call after some work. */
struct place {
    const struct ct_site *site;
    const struct ct_region *region;
    enum ct_slow_cause cause;
    double ns[CT_CELL_PART_COUNT];
};

struct places {
    struct place *all; /* an stb_ds array */
    struct ct_map numbers;
    double ns[CT_CELL_PART_COUNT];
};

struct sums {
    double steps, span, work, gpu, kernels, awaited, file;
    double blind_steps; /* in which compute kernels were not timed */
    struct scheduling pure;
    double queued; /* in all stretches that touch it */
    unsigned samples[CT_CAUSE_COUNT], sample_count;
};

/* For a straight line through points that are samples: x is the part of its stretch that is the subject's, and y the
 * part in which it had a core, or was blocked. */
struct line {
    double count, x, y, xx, xy, yy;
};

struct fit {
    double start, slope, error;
};

struct inquiry {
    const struct ct_grid *grid;
    struct sums sums[CT_CELL_PART_COUNT];
    struct places paths, kernels, calls;
    struct line cpu, blocked;
};

static double host_work(const struct ct_ledger *ledger, uint32_t process, size_t column)
{
    struct ct_spending spending = ct_ledger_spending(ledger, process, column);
    return (double)(spending.work_ns - spending.gpu_ns);
}

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts != NULL && strcasestr(text, *parts) == NULL)
        parts++;
    return *parts != NULL;
}

static enum ct_slow_cause cause_of(const struct ct_look *look, const struct ct_site *site)
{
    static const char *const loader_files[] = {"/utils/data/", "/data/ops/",  "/dali/",
                                               "dataloader",   "data_loader", NULL};
    static const char *const loader_functions[] = {"dataloader", "data_loader", "load_batch", "next_batch",
                                                   "get_batch",  "fetch_batch", NULL};
    static const char *const writer_files[] = {
        "/torch/serialization.py", "/distributed/checkpoint/", "/safetensors/", "/h5py/", "npyio", NULL};
    if (look->flags & CT_THREAD_COLLECTING)
        return CT_CAUSE_GARBAGE_COLLECTION;
    for (size_t i = 0; site != NULL && i < site->frame_count; i++) {
        const struct ct_frame *frame = &site->frames[i];
        if (has_any(frame->file, loader_files) || has_any(frame->function, loader_functions))
            return CT_CAUSE_DATA_LOADING;
        if (has_any(frame->file, writer_files))
            return CT_CAUSE_FILE_IO;
    }
    switch (look->state) {
    case CT_THREAD_UNKNOWN:
    case CT_THREAD_DEVICE:
        return CT_CAUSE_UNKNOWN;
    case CT_THREAD_RUNNING:
        return CT_CAUSE_HOST_COMPUTE;
    case CT_THREAD_FILE_IO:
        return CT_CAUSE_FILE_IO;
    default:
        return CT_CAUSE_BLOCKED;
    }
}

/* Paths that reach the same line of the user's code count as one, and the first stands for them. */
static void add_place(struct places *places, struct place place, enum ct_cell_part part, double ns)
{
    places->ns[part] += ns;
    if (place.region == NULL && (place.site == NULL || place.site->frame_count == 0))
        return;
    const struct ct_site *site = place.site;
    uint64_t line = site != NULL && site->frame_count > 0 ? site->frames[site->named_frame].key : 0;
    size_t number = ct_map_number(&places->numbers, (struct ct_key){line, (uintptr_t)place.region + place.cause});
    if (number == arrlenu(places->all))
        arrput(places->all, place);
    if (part == CT_CELL_SUBJECT && places->all[number].ns[part] == 0)
        places->all[number].site = site;
    places->all[number].ns[part] += ns;
}

/* The place, of this cause, at which the subject spends the most beyond the model; or NULL. `ns` has their times for
 * one step, of which the places are a sample. */
static const struct place *excess_place(const struct places *places, enum ct_slow_cause cause, const double *ns)
{
    const struct place *most = NULL;
    double most_ns = PLACE_SHARE * (ns[CT_CELL_SUBJECT] - ns[CT_CELL_MODEL]);
    for (const struct place *place = places->all; place != places->all + arrlenu(places->all); place++) {
        double excess = ns[CT_CELL_SUBJECT] * place->ns[CT_CELL_SUBJECT] / MAX(places->ns[CT_CELL_SUBJECT], 1) -
                        ns[CT_CELL_MODEL] * place->ns[CT_CELL_MODEL] / MAX(places->ns[CT_CELL_MODEL], 1);
        if (place->cause == cause && excess > most_ns) {
            most = place;
            most_ns = excess;
        }
    }
    return most;
}

/* Whether the subject was often seen there, and the model hardly ever, although it had enough samples for that. */
static bool is_peculiar(const struct places *places, const struct place *place)
{
    double expected = place->ns[CT_CELL_SUBJECT] * places->ns[CT_CELL_MODEL] / places->ns[CT_CELL_SUBJECT];
    return MIN(place->ns[CT_CELL_SUBJECT], expected) >= 2 * LEAST_SAMPLES && place->ns[CT_CELL_MODEL] < expected / 8;
}

static void free_places(struct places *places)
{
    arrfree(places->all);
    ct_map_free(&places->numbers);
}

/* Shares a sample's stretch out over the parts, evenly by time. */
static void share_out(const struct ct_grid *grid, uint32_t process, const uint8_t *parts, const struct ct_look *look,
                      struct scheduling *shares)
{
    const int64_t *bounds = grid->ledger->column_bounds;
    int64_t begin = look->time - look->wall_ns;
    for (size_t column = ct_ledger_column_at(grid->ledger, begin);
         column < grid->column_count && bounds[column] < look->time; column++) {
        double ns = (double)(MIN(look->time, bounds[column + 1]) - MAX(begin, bounds[column]));
        if (ns <= 0)
            continue;
        double of_column = ns / (double)(bounds[column + 1] - bounds[column]), of_look = ns / (double)look->wall_ns;
        struct scheduling *share = &shares[parts[column]];
        share->wall += ns;
        share->steps += of_column * grid->steps[column];
        share->work += of_column * host_work(grid->ledger, process, column);
        share->cpu += of_look * (double)look->cpu_ns;
        share->queued += of_look * (double)look->queued_ns;
    }
}

static void add_scheduling(struct scheduling *to, const struct scheduling *from)
{
    *to = (struct scheduling){to->steps + from->steps, to->wall + from->wall, to->work + from->work,
                              to->cpu + from->cpu, to->queued + from->queued};
}

/* Ranks spin while they wait in a call, so all the time in which they are blocked is part of their work. */
static double blocked_in(const struct scheduling *sums)
{
    return MIN(MAX(sums->wall - sums->cpu - sums->queued, 0), sums->work);
}

/* A rank that mostly sleeps queues each time that it wakes. One that computes gets the same share of a core in its work
 * as in its calls. */
static double queued_in(const struct scheduling *sums)
{
    double blocked = blocked_in(sums), ready = sums->work - blocked;
    return blocked > ready ? MIN(ready, sums->queued) : ready * sums->queued / MAX(sums->cpu + sums->queued, 1);
}

double ct_cause_scheduling(const struct ct_grid *grid, uint32_t process, struct ct_columns columns)
{
    uint8_t *parts = ct_memory_allocate(grid->column_count, 1);
    memset(parts + columns.first, CT_CELL_SUBJECT, ct_columns_count(columns));
    struct scheduling shares[CT_CELL_PART_COUNT] = {0};
    const struct ct_look *looks = grid->ledger->processes[process].looks;
    for (size_t i = 0; i < arrlenu(looks); i++)
        share_out(grid, process, parts, &looks[i], shares);
    free(parts);
    const struct scheduling *sums = &shares[CT_CELL_SUBJECT];
    return sums->steps > 0 ? queued_in(sums) / sums->steps * ct_grid_steps(grid, columns) : -1;
}

static const struct ct_site *find_site(const struct inquiry *inquiry, uint32_t process, uint64_t number)
{
    struct ct_scope *scope = &inquiry->grid->analysis->scope;
    return number != 0 ? ct_site_cache_find(&scope->sites, scope->trace, process, number)->site : NULL;
}

static void add_point(struct line *line, double x, double y)
{
    *line =
        (struct line){line->count + 1, line->x + x, line->y + y, line->xx + x * x, line->xy + x * y, line->yy + y * y};
}

/* The error is the standard error of the slope. It is infinite if the points are too few, or all have one x. */
static struct fit fit_line(const struct line *line)
{
    double count = MAX(line->count, 1), xx = line->xx - line->x * line->x / count;
    if (count < LEAST_POINTS || xx <= 0)
        return (struct fit){.error = INFINITY};
    double xy = line->xy - line->x * line->y / count, yy = line->yy - line->y * line->y / count, slope = xy / xx;
    return (struct fit){(line->y - slope * line->x) / count, slope, sqrt(MAX(yy - slope * xy, 0) / (count - 2) / xx)};
}

/* Whether y rises with x by this much, and beyond doubt. */
static bool rises(const struct line *line, double least)
{
    struct fit fit = fit_line(line);
    return fit.slope > MAX(least, TIMES_ERROR * fit.error);
}

static void read_look(struct inquiry *inquiry, uint32_t process, const uint8_t *parts, const struct ct_look *look)
{
    const struct ct_ledger *ledger = inquiry->grid->ledger;
    struct scheduling shares[CT_CELL_PART_COUNT] = {0};
    share_out(inquiry->grid, process, parts, look, shares);
    for (enum ct_cell_part part = CT_CELL_SUBJECT; part < CT_CELL_PART_COUNT; part++) {
        inquiry->sums[part].queued += MIN(shares[part].wall, (double)look->queued_ns);
        if (shares[part].wall >= PURE * (double)look->wall_ns)
            add_scheduling(&inquiry->sums[part].pure, &shares[part]);
    }
    if (look->wall_ns > 0 &&
        shares[CT_CELL_SUBJECT].wall + shares[CT_CELL_MODEL].wall >= PURE * (double)look->wall_ns) {
        double wall = (double)look->wall_ns, x = shares[CT_CELL_SUBJECT].wall / wall;
        add_point(&inquiry->cpu, x, (double)look->cpu_ns / wall);
        add_point(&inquiry->blocked, x, MAX(1 - (double)(look->cpu_ns + look->queued_ns) / wall, 0));
    }

    enum ct_cell_part part = parts[ct_ledger_column_at(ledger, look->time)];
    if (part == CT_CELL_IGNORED || look->flags & CT_THREAD_IN_CALL ||
        look->time >= ledger->column_bounds[ledger->column_count])
        return;
    const struct ct_site *site = find_site(inquiry, process, look->path);
    enum ct_slow_cause cause = cause_of(look, site);
    struct sums *sums = &inquiry->sums[part];
    sums->samples[cause]++;
    sums->sample_count++;
    add_place(&inquiry->paths, (struct place){site, .cause = cause}, part, 1);
}

static void read_process(struct inquiry *inquiry, uint32_t process, const uint8_t *parts)
{
    const struct ct_grid *grid = inquiry->grid;
    const struct ct_ledger *ledger = grid->ledger;
    bool takes_part = false;
    for (size_t column = 0; column < grid->column_count; column++) {
        if (parts[column] == CT_CELL_IGNORED || grid->is_guessed[process * grid->column_count + column])
            continue;
        struct ct_spending spending = ct_ledger_spending(ledger, process, column);
        struct sums *sums = &inquiry->sums[parts[column]];
        sums->steps += grid->steps[column];
        sums->span += (double)(ledger->column_bounds[column + 1] - ledger->column_bounds[column]);
        sums->work += (double)spending.work_ns;
        sums->gpu += (double)spending.gpu_ns;
        sums->awaited += (double)spending.awaited_ns;
        if (ct_ledger_is_blind(&ledger->scope->info->processes[process], ledger->column_bounds[column],
                               ledger->column_bounds[column + 1]))
            sums->blind_steps += grid->steps[column];
        else
            sums->kernels += (double)ledger->cells[process * grid->column_count + column].ns[CT_ACCOUNT_GPU_COMPUTE];
        sums->file += (double)spending.file_ns;
        takes_part = true;
    }
    const struct ct_ledger_process *own = &ledger->processes[process];
    for (size_t i = 0; takes_part && i < arrlenu(own->looks); i++)
        read_look(inquiry, process, parts, &own->looks[i]);
    for (const struct ct_work_mark *mark = own->marks; takes_part && mark != own->marks + arrlenu(own->marks); mark++) {
        enum ct_cell_part part = parts[ct_ledger_column_at(ledger, mark->time)];
        bool is_call = mark->region->kind == CT_REGION_FUNCTION;
        if (part != CT_CELL_IGNORED)
            add_place(is_call ? &inquiry->calls : &inquiry->kernels,
                      (struct place){find_site(inquiry, process, mark->site), .region = mark->region}, part, 1);
    }
}

static enum ct_slow_cause judge_scheduling(const struct scheduling *subject, const struct scheduling *model)
{
    double steps[] = {subject->steps, MAX(model->steps, 1e-9)};
    double excess = subject->work / steps[0] - model->work / steps[1];
    double blocked[] = {blocked_in(subject) / steps[0], blocked_in(model) / steps[1]};
    if (excess <= 0)
        return CT_CAUSE_UNKNOWN;
    /* On a busy machine a rank also queues each time that it wakes. */
    double more_cpu = subject->cpu / steps[0] - model->cpu / steps[1], more_blocked = blocked[0] - blocked[1];
    if (more_blocked >= excess / 2 ||
        (more_blocked >= excess / 4 && more_blocked > 2 * more_cpu && blocked[0] > subject->cpu / steps[0]))
        return CT_CAUSE_BLOCKED;

    /* On a busy machine twice the computing also means twice the queueing. So what counts is by which factor the CPU
     * time grew, against the factor for both together. */
    double ready[] = {subject->work / steps[0] - blocked[0], model->work / steps[1] - blocked[1]};
    double cpu[] = {ready[0] - queued_in(subject) / steps[0], ready[1] - queued_in(model) / steps[1]};
    bool computes_more = cpu[0] - cpu[1] >= excess / 2 ||
                         (cpu[0] - cpu[1] >= excess / 10 && cpu[0] * cpu[0] * ready[1] >= cpu[1] * cpu[1] * ready[0]);
    /* A rank that should only sleep, and wakes late, has no computing to compare with. There all CPU time must show it.
     */
    if (ready[1] < blocked[1] / 2 && subject->queued > 2 * subject->cpu)
        computes_more = subject->cpu / steps[0] > 1.25 * model->cpu / steps[1];
    return computes_more ? CT_CAUSE_HOST_COMPUTE : CT_CAUSE_CPU_CONTENTION;
}

static bool are_at_one_line(const struct place *a, const struct place *b)
{
    return a->site->frames[a->site->named_frame].key == b->site->frames[b->site->named_frame].key;
}

/* A thread that blocks for a moment, again and again, waits for a core each time that it wakes. If that is at a line
 * which the model never comes to, the cause is what it blocks for there. */
static enum ct_slow_cause judge_contention(const struct places *paths, const double *host)
{
    const struct place *ready = excess_place(paths, CT_CAUSE_HOST_COMPUTE, host), *blocked = NULL;
    if (ready == NULL || paths->ns[CT_CELL_MODEL] < 2 * LEAST_SAMPLES)
        return CT_CAUSE_CPU_CONTENTION;
    for (const struct place *place = paths->all; place != paths->all + arrlenu(paths->all); place++) {
        if (!are_at_one_line(place, ready))
            continue;
        if (place->ns[CT_CELL_MODEL] > 0)
            return CT_CAUSE_CPU_CONTENTION;
        if (place != ready && place->cause != CT_CAUSE_UNKNOWN &&
            (blocked == NULL || place->ns[CT_CELL_SUBJECT] > blocked->ns[CT_CELL_SUBJECT]))
            blocked = place;
    }
    return blocked != NULL ? blocked->cause : CT_CAUSE_CPU_CONTENTION;
}

/* Writing a file is partly computing. So a line at which a thread is often seen in a call on a file is file I/O when it
 * runs there too. Returns how many samples of the part that concerns. */
static double count_running_in_files(const struct places *paths, enum ct_cell_part part)
{
    const struct place *end = paths->all + arrlenu(paths->all);
    double count = 0;
    for (const struct place *file = paths->all; file != end; file++)
        for (const struct place *place = paths->all; file->cause == CT_CAUSE_FILE_IO && place != end; place++)
            if (place->cause == CT_CAUSE_HOST_COMPUTE && are_at_one_line(place, file) &&
                place->ns[CT_CELL_SUBJECT] <= 2 * file->ns[CT_CELL_SUBJECT])
                count += place->ns[part];
    return count;
}

/* The part's time on the host in one step, by its samples. */
static double time_for(const struct inquiry *inquiry, const double *host, enum ct_cell_part part,
                       enum ct_slow_cause cause)
{
    const struct sums *sums = &inquiry->sums[part];
    double count = sums->samples[cause];
    if (cause == CT_CAUSE_FILE_IO || cause == CT_CAUSE_HOST_COMPUTE)
        count += count_running_in_files(&inquiry->paths, part) * (cause == CT_CAUSE_FILE_IO ? 1 : -1);
    return host[part] * count / MAX(sums->sample_count, 1);
}

/* How much longer the subject is blocked in a step than the model, by the sums in samples that lie in both. Infinite if
 * those cannot tell. */
static double estimate_blocking(const struct inquiry *inquiry)
{
    const struct sums *subject = &inquiry->sums[CT_CELL_SUBJECT], *model = &inquiry->sums[CT_CELL_MODEL];
    struct fit fit = fit_line(&inquiry->blocked);
    if (isinf(fit.error))
        return INFINITY;
    return (fit.start + fit.slope) * subject->span / subject->steps - fit.start * model->span / MAX(model->steps, 1);
}

/* `host` has the two parts' work on the host for one step. */
static enum ct_slow_cause judge_host(const struct inquiry *inquiry, const double *host, struct ct_explanation *result)
{
    const struct sums *subject = &inquiry->sums[CT_CELL_SUBJECT], *model = &inquiry->sums[CT_CELL_MODEL];
    double excess = host[CT_CELL_SUBJECT] - host[CT_CELL_MODEL], more[CT_CAUSE_COUNT];
    for (size_t cause = 0; cause < CT_CAUSE_COUNT; cause++)
        more[cause] = time_for(inquiry, host, CT_CELL_SUBJECT, cause) - time_for(inquiry, host, CT_CELL_MODEL, cause);

    enum ct_slow_cause named = CT_CAUSE_DATA_LOADING;
    for (enum ct_slow_cause cause = CT_CAUSE_GARBAGE_COLLECTION; cause <= CT_CAUSE_FILE_IO; cause++)
        named = more[cause] > more[named] ? cause : named;
    if (more[named] >= NAMED_SHARE * excess && (subject->samples[named] > 1 || subject->sample_count <= 2))
        return named;

    bool knows_model = model->pure.wall >= model->span / 4 || host[CT_CELL_MODEL] < excess / 4;
    if (subject->pure.wall >= subject->span / 2 && knows_model) {
        enum ct_slow_cause cause = judge_scheduling(&subject->pure, &model->pure);
        /* A hypervisor, or the limit of a container, takes the core away without any queueing that the system counts.
         * The thread is then never seen blocked. */
        double expected = subject->sample_count * excess / host[CT_CELL_SUBJECT];
        if (cause == CT_CAUSE_BLOCKED && expected >= 2 * LEAST_SAMPLES && more[CT_CAUSE_HOST_COMPUTE] > 0.85 * excess &&
            more[named] <= 0)
            cause = CT_CAUSE_CPU_CONTENTION;
        if (cause == CT_CAUSE_CPU_CONTENTION)
            cause = judge_contention(&inquiry->paths, host);
        /* A single look at a file or a queue outweighs none at anything else. And writing a file is partly computing.
         */
        bool is_named = cause == CT_CAUSE_BLOCKED
                            ? more[named] > MAX(more[CT_CAUSE_BLOCKED], 0)
                            : more[named] >= NAMED_SHARE / 2 * excess && subject->samples[named] >= LEAST_SAMPLES;
        return is_named ? named : cause;
    }
    enum ct_slow_cause likelier =
        more[CT_CAUSE_BLOCKED] > more[CT_CAUSE_HOST_COMPUTE] ? CT_CAUSE_BLOCKED : CT_CAUSE_HOST_COMPUTE;
    if (subject->samples[likelier] < LEAST_SAMPLES || more[likelier] < excess / 2)
        likelier = CT_CAUSE_UNKNOWN;
    /* Ranks that sleep in all their work are mostly seen asleep, even if they are late only for waking on a busy core.
     */
    bool queues = subject->queued / subject->steps >= excess / 2;
    if (likelier == CT_CAUSE_BLOCKED && queues && estimate_blocking(inquiry) < excess / 2)
        likelier = CT_CAUSE_CPU_CONTENTION;
    result->may_be_scheduling = likelier != CT_CAUSE_BLOCKED && queues;
    return likelier;
}

static struct ct_explanation judge(const struct inquiry *inquiry)
{
    double gpu[CT_CELL_PART_COUNT], file[CT_CELL_PART_COUNT], host[CT_CELL_PART_COUNT];
    /* If kernels were timed more often in one part than in the other, only the host's waiting for them compares. */
    const struct sums *subject = &inquiry->sums[CT_CELL_SUBJECT], *model = &inquiry->sums[CT_CELL_MODEL];
    bool sees_alike =
        fabs(subject->blind_steps / MAX(subject->steps, 1) - model->blind_steps / MAX(model->steps, 1)) < 0.1;
    for (size_t part = 0; part < CT_CELL_PART_COUNT; part++) {
        const struct sums *sums = &inquiry->sums[part];
        gpu[part] = (sees_alike ? sums->gpu : sums->awaited) / MAX(sums->steps, 1);
        file[part] = sums->file / MAX(sums->steps, 1);
        host[part] = sums->work / MAX(sums->steps, 1) - gpu[part];
    }
    struct ct_explanation result = {.side = CT_SIDE_HOST};
    double host_excess = host[CT_CELL_SUBJECT] - host[CT_CELL_MODEL];
    if (gpu[CT_CELL_SUBJECT] - gpu[CT_CELL_MODEL] > MAX(host_excess, 0)) {
        const struct place *kernel = excess_place(&inquiry->kernels, CT_CAUSE_UNKNOWN, gpu);
        double in_kernels = subject->kernels / MAX(subject->steps - subject->blind_steps, 1) -
                            model->kernels / MAX(model->steps - model->blind_steps, 1);
        return (struct ct_explanation){CT_CAUSE_GPU_COMPUTE, CT_SIDE_GPU,
                                       .is_in_kernels = in_kernels > (gpu[CT_CELL_SUBJECT] - gpu[CT_CELL_MODEL]) / 2,
                                       .kernel = kernel != NULL ? kernel->region : NULL};
    }
    if (host_excess <= 0)
        return (struct ct_explanation){0};

    bool is_in_calls = file[CT_CELL_SUBJECT] - file[CT_CELL_MODEL] >= host_excess / 2;
    result.cause = is_in_calls ? CT_CAUSE_FILE_IO : judge_host(inquiry, host, &result);
    /* Samples that are longer than a step lie only partly in the subject, if that moves from rank to rank. A rank that
     * gets a tenth of a core takes ten times as long as its CPU time shows. */
    double stretching = MAX(subject->pure.queued / MAX(subject->pure.cpu, 1) / 2, 1);
    result.uses_more_cpu = rises(&inquiry->cpu, host_excess / stretching / 4 / (subject->span / subject->steps));
    if (result.uses_more_cpu && (result.cause == CT_CAUSE_UNKNOWN || result.cause == CT_CAUSE_CPU_CONTENTION))
        result.cause = CT_CAUSE_HOST_COMPUTE;
    result.may_be_scheduling &= !result.uses_more_cpu;
    result.is_crowded = result.cause == CT_CAUSE_HOST_COMPUTE && !result.uses_more_cpu &&
                        subject->queued / subject->steps >= 0.6 * host_excess;
    bool is_ready = result.cause == CT_CAUSE_CPU_CONTENTION;
    const struct place *path = excess_place(&inquiry->paths, is_ready ? CT_CAUSE_HOST_COMPUTE : result.cause, host);
    const struct place *call = excess_place(&inquiry->calls, CT_CAUSE_UNKNOWN, host);
    result.blocks_elsewhere = result.cause == CT_CAUSE_BLOCKED && path != NULL && is_peculiar(&inquiry->paths, path);
    result.work_path = path != NULL && !is_in_calls ? path->site : NULL;
    if (call != NULL && is_in_calls) {
        result.work_path = call->site;
    } else if (call != NULL) {
        result.next_call = call->region;
        result.next_path = call->site;
    }
    return result;
}

struct ct_explanation ct_cause_explain(const struct ct_grid *grid, const uint8_t *parts)
{
    struct inquiry inquiry = {.grid = grid};
    for (uint32_t process = 0; process < grid->process_count; process++)
        read_process(&inquiry, process, parts + process * grid->column_count);
    struct ct_explanation explanation = judge(&inquiry);
    free_places(&inquiry.paths);
    free_places(&inquiry.kernels);
    free_places(&inquiry.calls);
    return explanation;
}
