/* Opens and closes a trace: finds the journals, and runs the steps that make one job of them. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/memory.h"
#include "lib/model/state.h"
#include "lib/symbols/site.h"

/* A living process adds a clock sample every second. */
#define FRESH_NS 3e9

static const char *keep_path(struct ct_trace *trace, const char *path)
{
    return memcpy(ct_trace_allocate(trace, strlen(path) + 1, 1), path, strlen(path));
}

static bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static bool find_folder(struct ct_trace *trace, const char *path, const char **folder, struct ct_error *error)
{
    struct stat status;
    int code = stat(path, &status) == 0 ? 0 : errno;
    char *copy = (char *)keep_path(trace, path);
    if (code == 0 && S_ISDIR(status.st_mode))
        *folder = copy;
    else if (has_suffix(path, ".otf2")) /* It need not have been converted yet. */
        *folder = dirname(copy);
    else if (code != 0)
        return ct_error_set(error, code, "cannot open the trace %s", path);
    else
        return ct_error_set(error, 0, "%s is not a trace; name the output folder, or the traces.otf2 in it", path);
    return true;
}

/* The folder of a journal is named after its host, which helps if the definitions are lost. */
static const char *host_of_stem(struct ct_trace *trace, const char *stem)
{
    const char *end = strrchr(stem, '/');
    const char *slash = end != NULL ? memrchr(stem, '/', (size_t)(end - stem)) : NULL;
    return slash != NULL ? ct_trace_intern(trace, slash + 1, (size_t)(end - slash - 1)) : "unknown";
}

/* A stem is <folder>/journal/<host>/<name>. */
static const char *folder_of_stem(struct ct_trace *trace, const char *stem)
{
    char *copy = strdupa(stem);
    const char *folder = dirname(dirname(dirname(copy)));
    return ct_trace_intern(trace, folder, strlen(folder));
}

static void free_recording(struct ct_recording *recording)
{
    ct_journal_close(recording->journal);
    for (ptrdiff_t i = 0; i < arrlen(recording->facts); i++)
        free(recording->facts[i].words);
    arrfree(recording->facts);
    arrfree(recording->functions);
    arrfree(recording->threads);
    arrfree(recording->objects);
    arrfree(recording->changes);
    arrfree(recording->modules);
    arrfree(recording->warnings);
    arrfree(recording->totals);
    arrfree(recording->imported);
    arrfree(recording->pauses);
    ct_map_free_all(&recording->true_numbers);
    ct_map_free_all(&recording->earlier_warnings);
    ct_map_free_all(&recording->dropped);
    ct_map_free(&recording->domains);
    ct_map_free_all(&recording->locations);
}

/* The same journal comes twice when a folder is named twice, or was copied. */
static bool is_new(struct ct_trace *trace, struct ct_map *seen, const char *stem, const struct ct_recording *recording)
{
    const char *slash = strrchr(stem, '/');
    const char *name = slash != NULL ? slash + 1 : stem;
    struct ct_key key = ct_key_of(name, strlen(name), (uintptr_t)recording->host_name);
    key.high ^= recording->first_ticks;
    key.low ^= recording->boot;
    void **place = ct_map_place(seen, key);
    bool was_new = *place == NULL;
    *place = trace;
    return was_new;
}

static void add_recording(struct ct_trace *trace, const struct ct_journal_files *files, struct ct_journal *opened,
                          struct ct_map *seen)
{
    struct ct_recording recording = {.journal = opened,
                                     .rank = -1,
                                     .is_for_summary = files->start.is_for_summary,
                                     .folder = folder_of_stem(trace, files->stem),
                                     .host_name = host_of_stem(trace, files->stem),
                                     .program = "",
                                     .command = ""};
    ct_recording_read_definitions(trace, &recording);
    const struct ct_journal_info *journal = ct_journal_info(recording.journal);
    bool is_empty = recording.pid == 0 && journal->stream_count == 0;
    if (is_empty)
        ct_trace_add_job_warning(trace, "A journal that is empty, or damaged throughout, was left out.", NULL, 0);
    if (!is_empty && is_new(trace, seen, files->stem, &recording))
        arrput(trace->recordings, recording);
    else
        free_recording(&recording);
}

struct opening {
    const struct ct_journal_files *list;
    struct ct_journal **journals; /* NULL for one that cannot be read */
};

static void open_journal(void *context, size_t index)
{
    const struct opening *opening = context;
    ct_journal_open(&opening->list[index], &opening->journals[index], &(struct ct_error){0});
}

/* The files are indexed on all threads. One that fails there is tried again in turn, which gives its error. */
static bool add_listed(struct ct_trace *trace, const struct ct_journal_files *list, size_t count,
                       struct ct_error *error)
{
    struct opening opening = {list, ct_memory_allocate(count, sizeof(struct ct_journal *))};
    ct_team_each(&trace->team, count, open_journal, &opening);
    struct ct_map seen = {0};
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok = ok && (opening.journals[i] != NULL || ct_journal_open(&list[i], &opening.journals[i], error));
        if (ok)
            add_recording(trace, &list[i], opening.journals[i], &seen);
        else
            ct_journal_close(opening.journals[i]);
    }
    ct_map_free(&seen);
    free(opening.journals);
    return ok;
}

static bool check_tasks_agree(struct ct_trace *trace, struct ct_error *error)
{
    uint64_t own[] = {arrlenu(trace->recordings), 0}, leaders[2];
    for (size_t i = 0; i < arrlenu(trace->recordings); i++)
        own[1] += trace->recordings[i].last_ticks + arrlenu(trace->recordings[i].objects);
    ct_team_broadcast(&trace->team, memcpy(leaders, own, sizeof own), sizeof own);
    return !ct_team_any(&trace->team, memcmp(leaders, own, sizeof own) != 0) ||
           ct_error_set(error, 0,
                        "the tasks see different journals in %s; the job must have ended, and every task "
                        "must see its folder",
                        trace->info.folder);
}

/* Where the journals are read from. */
struct start {
    struct ct_journal_start most;
    char whole[2][PATH_MAX]; /* the stems of those that are read whole, or empty */
};

static bool add_recordings(struct ct_trace *trace, const char *const *paths, size_t path_count,
                           const struct start *start, struct ct_error *error)
{
    struct ct_journal_files *list = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < path_count; i++) {
        const char *folder = NULL;
        ok = find_folder(trace, paths[i], &folder, error) && ct_journal_list(folder, &list, error);
        if (i == 0)
            trace->info.folder = folder;
    }
    for (ptrdiff_t i = 0; i < arrlen(list); i++) {
        if (strcmp(list[i].stem, start->whole[0]) != 0 && strcmp(list[i].stem, start->whole[1]) != 0)
            list[i].start = start->most;
    }
    ok = ok && add_listed(trace, list, arrlenu(list), error) && check_tasks_agree(trace, error);
    ct_journal_list_free(list);
    if (ok && arrlen(trace->recordings) == 0)
        return ct_error_set(error, 0, "%s holds no readable journal; name the output folder of a traced run",
                            path_count > 0 ? trace->info.folder : "the trace");
    return ok;
}

static enum ct_process_state state_of(const struct ct_recording *recording)
{
    const struct ct_journal_info *journal = ct_journal_info(recording->journal);
    if (recording->exited)
        return CT_PROCESS_EXITED;
    if (journal->death.ticks != 0)
        return CT_PROCESS_DEAD;
    if (journal->spool != CT_SPOOL_ABSENT)
        return journal->spool == CT_SPOOL_LIVE ? CT_PROCESS_RUNNING : CT_PROCESS_DEAD;
    if (journal->sample_count == 0)
        return CT_PROCESS_SILENT;
    double age =
        (double)ct_clock_sample().realtime_ns - (double)journal->samples[journal->sample_count - 1].realtime_ns;
    return age > -FRESH_NS && age < FRESH_NS ? CT_PROCESS_RUNNING : CT_PROCESS_SILENT;
}

/* Its time is set once the clocks are known. */
static struct ct_process_death death_of(const struct ct_recording *recording)
{
    const struct ct_death *death = &ct_journal_info(recording->journal)->death;
    int status = (int)death->status;
    return (struct ct_process_death){.is_known = death->ticks != 0,
                                     .is_exact = death->is_exact != 0,
                                     .has_left_first = death->has_left_first != 0,
                                     .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                                     .exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0};
}

static void describe_processes(struct ct_trace *trace)
{
    size_t count = arrlenu(trace->recordings);
    struct ct_process *processes = ct_trace_allocate(trace, count, sizeof(*processes));
    for (size_t i = 0; i < count; i++) {
        struct ct_recording *recording = &trace->recordings[i];
        recording->process = &processes[i];
        ct_recording_warn_of_writing(trace, recording, state_of(recording));
        processes[i] = (struct ct_process){.index = (uint32_t)i,
                                           .rank = recording->rank,
                                           .pid = recording->pid,
                                           .program = recording->program,
                                           .command = recording->command,
                                           .slurm = recording->slurm,
                                           .launched_count = recording->launcher.size,
                                           .is_filtered = recording->is_filtered,
                                           .state = state_of(recording),
                                           .death = death_of(recording),
                                           .incomplete = recording->incomplete,
                                           .has_gpu_times = recording->has_gpu_times,
                                           .has_mpi_threads = recording->has_mpi_threads,
                                           .task = (unsigned)(i * trace->team.task_count / count),
                                           .journal_bytes = ct_journal_info(recording->journal)->bytes};
        trace->journal_bytes += processes[i].journal_bytes;
    }
    trace->info.processes = processes;
    trace->info.process_count = count;
}

static struct ct_trace *new_trace(const struct ct_trace_options *options)
{
    struct ct_trace *trace = ct_memory_allocate(1, sizeof(*trace));
    pthread_mutex_init(&trace->lock, NULL);
    pthread_mutex_init(&trace->site_lock, NULL);
    if (options != NULL)
        trace->options = *options;
    ct_team_open(trace->options.thread_count, trace->options.tasks, &trace->team);
    return trace;
}

static void make_one_job(struct ct_trace *trace)
{
    ct_trace_assign_ranks(trace);
    describe_processes(trace);
    ct_trace_find_hosts(trace);
    ct_trace_build_comms(trace);
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++)
        ct_recording_read_dropped(trace, &trace->recordings[i]);
    if (trace->info.host_count > 1)
        ct_trace_fit_clocks(trace);
}

static bool open_at(const char *const *paths, size_t path_count, const struct ct_trace_options *options,
                    const struct start *start, struct ct_trace **opened, struct ct_error *error)
{
    struct ct_trace *trace = new_trace(options);
    if (!add_recordings(trace, paths, path_count, start, error) || !ct_trace_check_one_job(trace, error)) {
        ct_trace_close(trace);
        return false;
    }
    make_one_job(trace);
    *opened = trace;
    return true;
}

static bool has_skipped_past(struct ct_trace *trace, int64_t time)
{
    bool has = false;
    for (size_t i = 0; i < trace->info.process_count; i++)
        has |= ct_journal_info(trace->recordings[i].journal)->has_skipped && trace->info.processes[i].kept_from > time;
    return ct_team_any(&trace->team, has);
}

/* Checkpoints have dates, and only an open trace tells the date of a window. So it is first opened at its end, which
 * costs least. Reading begins a checkpoint early, since a wait in the window may go back to one before it. */
bool ct_trace_open(const char *const *paths, size_t path_count, const struct ct_trace_options *options,
                   struct ct_trace **opened, struct ct_error *error)
{
    struct ct_skip skip = options != NULL ? options->skip : (struct ct_skip){0};
    uint64_t latest = skip.before_ns != 0 ? skip.before_ns : UINT64_MAX;
    struct start start = {{.before_ns = skip.kind != CT_SKIP_NOTHING ? latest : 0, .back = skip.back}, .whole = {""}};
    for (int tries = 0; open_at(paths, path_count, options, &start, opened, error); tries++) {
        bool is_too_late =
            skip.kind == CT_SKIP_TO_WINDOW && tries < 2 && has_skipped_past(*opened, tries == 0 ? 0 : skip.begin);
        bool must_spare = tries == 0 && skip.spares_first_and_last && has_skipped_past(*opened, 0);
        if (!is_too_late && !must_spare)
            return true;
        for (size_t i = 0; must_spare && i < CT_LENGTH(start.whole); i++) {
            const struct ct_recording *recording = &(*opened)->recordings[i * ((*opened)->info.process_count - 1)];
            snprintf(start.whole[i], sizeof start.whole[i], "%s", ct_journal_stem(recording->journal));
        }
        if (is_too_late) {
            start.most.before_ns = tries == 0 ? (*opened)->info.realtime_ns + (uint64_t)skip.begin : 0;
            start.most.back++;
        }
        ct_trace_close(*opened);
    }
    return false;
}

struct ct_trace *ct_trace_open_for_summary(const char *stem, uint64_t before_ns)
{
    struct ct_trace *trace = new_trace(&(struct ct_trace_options){.thread_count = 1});
    struct ct_journal_files files = {.stem = (char *)stem, .start = {before_ns, .is_for_summary = true}};
    struct ct_error error;
    bool is_open = add_listed(trace, &files, 1, &error) && arrlen(trace->recordings) == 1;
    (is_open ? make_one_job : ct_trace_close)(trace);
    return is_open ? trace : NULL;
}

void ct_trace_close(struct ct_trace *trace)
{
    if (trace == NULL)
        return;
    if (trace->imported != NULL)
        fclose(trace->imported);
    ct_sites_close(trace);
    ct_path_table_free(&trace->paths);
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++)
        free_recording(&trace->recordings[i]);
    for (ptrdiff_t i = 0; i < arrlen(trace->kept); i++)
        free(trace->kept[i]);
    arrfree(trace->recordings);
    arrfree(trace->kept);
    arrfree(trace->hosts);
    arrfree(trace->comms);
    arrfree(trace->comm_states);
    arrfree(trace->job_warnings);
    ct_map_free_all(&trace->binaries);
    ct_map_free_all(&trace->texts);
    ct_map_free_all(&trace->regions);
    ct_team_close(&trace->team);
    pthread_mutex_destroy(&trace->lock);
    pthread_mutex_destroy(&trace->site_lock);
    free(trace);
}
