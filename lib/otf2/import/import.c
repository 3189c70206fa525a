/* The archive's definitions become journals in a scratch folder, which open as a trace without events. Then the events
 * of each process are added to that trace. */
#include "lib/otf2/import/import.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/otf2/import/outline.h"
#include "lib/otf2/import/reading.h"

struct import {
    const char *anchor;
    struct ct_archive archive;
    struct ct_archive_location ***locations; /* see ct_import_write_outline */
    char scratch[PATH_MAX];
    struct ct_trace *trace;
    bool has_paths;
};

bool ct_otf2_find_lone_archive(const char *path, char anchor[PATH_MAX])
{
    struct stat status;
    char journals[PATH_MAX];
    if (stat(path, &status) != 0)
        return false;
    const char *folder = S_ISDIR(status.st_mode) ? path : dirname(strdupa(path));
    if (!ct_file_path(journals, "%s/journal", folder) || access(journals, F_OK) == 0)
        return false;
    if (!S_ISDIR(status.st_mode))
        return S_ISREG(status.st_mode) && fnmatch("*.otf2", path, 0) == 0 && ct_file_path(anchor, "%s", path);
    DIR *entries = opendir(folder);
    size_t count = 0;
    for (const struct dirent *entry; entries != NULL && (entry = readdir(entries)) != NULL;)
        count +=
            fnmatch("*.otf2", entry->d_name, FNM_PERIOD) == 0 && ct_file_path(anchor, "%s/%s", folder, entry->d_name);
    if (entries != NULL)
        closedir(entries);
    return count == 1;
}

/* libotf2 is not sound after an error, so the process ends. */
static void give_up(void *context, const char *cause)
{
    const struct import *import = context;
    ct_log("%s is damaged or incomplete (%s); an archive is this file, its .def file and its folder", import->anchor,
           cause);
    _exit(1);
}

static void sort_locations(struct import *import)
{
    const struct ct_archive *archive = &import->archive;
    import->locations = ct_memory_allocate((size_t)archive->rank_count, sizeof *import->locations);
    for (int streams = 0; streams <= 1; streams++) {
        for (size_t i = 0; i < arrlenu(archive->locations); i++) {
            struct ct_archive_process *process = ct_archive_process_of(archive, archive->locations[i]->id);
            if (process == NULL || process->rank < 0 ||
                strcmp(ct_archive_string(archive, process->state), "absent") == 0)
                continue;
            if (archive->locations[i]->is_network)
                process->network = archive->locations[i];
            else if (archive->locations[i]->is_stream == streams)
                arrput(import->locations[process->rank], archive->locations[i]);
        }
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static bool open_outline(struct import *import, const struct ct_trace_options *options, struct ct_error *error)
{
    const char *parent = getenv("TMPDIR") != NULL ? getenv("TMPDIR") : "/tmp";
    char events[PATH_MAX];
    if (!ct_file_path(import->scratch, "%s/commtrace-XXXXXX", parent) || mkdtemp(import->scratch) == NULL)
        return ct_error_set(error, errno, "cannot make a scratch folder in %s", parent);
    ct_import_write_outline(&import->archive, import->locations, import->scratch);
    bool is_open = ct_trace_open((const char *[]){import->scratch}, 1, options, &import->trace, error);
    if (is_open && ct_file_path(events, "%s/events", import->scratch))
        import->trace->imported = fopen(events, "w+e");
    is_open = is_open && (import->trace->imported != NULL || ct_error_set(error, errno, "cannot write in %s", parent));
    nftw(import->scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return is_open;
}

/* A location's own definitions map its references and correct its clock. Not every tool writes them. */
static void open_files(const struct import *import)
{
    OTF2_Reader *reader = import->archive.reader;
    for (size_t i = 0; i < arrlenu(import->archive.locations); i++)
        OTF2_Reader_SelectLocation(reader, import->archive.locations[i]->id);
    OTF2_Reader_OpenDefFiles(reader);
    OTF2_Reader_OpenEvtFiles(reader);
    for (size_t i = 0; i < arrlenu(import->archive.locations); i++) {
        OTF2_LocationRef id = import->archive.locations[i]->id;
        char path[PATH_MAX];
        if (!ct_file_path(path, "%.*s/%" PRIu64 ".def", (int)(strlen(import->anchor) - strlen(".otf2")), import->anchor,
                          id) ||
            access(path, F_OK) != 0)
            continue;
        OTF2_DefReader *definitions = OTF2_Reader_GetDefReader(reader, id);
        OTF2_Reader_ReadAllLocalDefinitions(reader, definitions, &(uint64_t){0});
        OTF2_Reader_CloseDefReader(reader, definitions);
    }
    OTF2_Reader_CloseDefFiles(reader);
}

static void read_location(struct ct_import_reading *reading, const struct ct_archive_location *location,
                          const OTF2_EvtReaderCallbacks *callbacks)
{
    OTF2_Reader *reader = reading->archive->reader;
    OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(reader, location->id);
    reading->location = location;
    OTF2_Reader_RegisterEvtCallbacks(reader, events, callbacks, reading);
    uint64_t count = 0;
    reading->stray_records += OTF2_Reader_ReadAllLocalEvents(reader, events, &count) != OTF2_SUCCESS;
    OTF2_Reader_CloseEvtReader(reader, events);
}

static void describe_process(struct ct_import_reading *reading, struct ct_archive_location *const *locations)
{
    struct ct_trace *trace = reading->trace;
    struct ct_recording *recording = reading->recording;
    const struct ct_archive_process *defined = ct_archive_process_of(reading->archive, locations[0]->id);
    const char *command = ct_archive_string(reading->archive, defined->command),
               *state = ct_archive_string(reading->archive, defined->state);
    const char *program = ct_archive_string(reading->archive, defined->program);
    program = *program != '\0' ? program : "archive";
    recording->process->command = ct_trace_intern(trace, command, strlen(command));
    recording->process->program = ct_trace_intern(trace, program, strlen(program));
    recording->process->state = *state == '\0' || strcmp(state, "exited") == 0 ? CT_PROCESS_EXITED : CT_PROCESS_SILENT;
    recording->process->is_filtered = true;
    recording->first_ticks =
        defined->end > 0 ? (uint64_t)ct_archive_time(reading->archive, defined->begin) : UINT64_MAX;
    recording->last_ticks = (uint64_t)ct_archive_time(reading->archive, defined->end);
    for (size_t i = arrlenu(recording->objects); i-- > 0;)
        *ct_map_place(&reading->objects, (struct ct_key){.low = recording->objects[i].handle}) = &recording->objects[i];
    for (uint32_t i = 0; i < arrlenu(locations); i++) {
        const char *name = ct_archive_string(reading->archive, locations[i]->name);
        struct ct_location wanted = {
            .kind = CT_LOCATION_THREAD, .name = ct_trace_intern(trace, name, strlen(name)), .stream = i};
        if (locations[i]->is_stream)
            wanted = (struct ct_location){
                .kind = CT_LOCATION_STREAM, .name = wanted.name, .device = locations[i]->group, .stream = i};
        else if (i < arrlenu(recording->threads))
            recording->threads[i].name = wanted.name;
        locations[i]->imported = ct_trace_location(trace, recording, &wanted);
    }
}

static void read_network(struct ct_import_reading *reading, const struct ct_archive_location *network)
{
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    ct_import_listen_to_network(callbacks);
    off_t begin = ftello(reading->trace->imported);
    read_location(reading, network, callbacks);
    reading->recording->imported_transfers = (struct ct_imported_span){begin, ftello(reading->trace->imported)};
    OTF2_EvtReaderCallbacks_Delete(callbacks);
}

/* Only our own archives have these, and their times need no correction. */
static void keep_blind_stretches(struct ct_import_reading *reading)
{
    struct ct_process *process = reading->recording->process;
    process->blind_count = arrlenu(reading->blind);
    if (reading->blind != NULL)
        process->blind = memcpy(ct_trace_allocate(reading->trace, process->blind_count, sizeof *reading->blind),
                                reading->blind, process->blind_count * sizeof *reading->blind);
    arrfree(reading->blind);
}

static void read_process(struct ct_import_reading *reading, struct ct_archive_location *const *locations,
                         OTF2_EvtReaderCallbacks *const passes[2])
{
    struct ct_recording *recording = reading->recording;
    describe_process(reading, locations);
    for (size_t i = 0; i < arrlenu(locations); i++)
        read_location(reading, locations[i], passes[0]);
    for (size_t i = 0; i < arrlenu(locations) && locations[i]->imported != NULL; i++) {
        off_t begin = ftello(reading->trace->imported);
        reading->models = (struct ct_imported_models){0};
        reading->now = 0;
        read_location(reading, locations[i], passes[1]);
        ct_import_end_location(reading);
        arrput(recording->imported, ((struct ct_imported_span){begin, ftello(reading->trace->imported)}));
    }
    const struct ct_archive_location *network = ct_archive_process_of(reading->archive, locations[0]->id)->network;
    if (network != NULL)
        read_network(reading, network);
    keep_blind_stretches(reading);
    recording->first_ticks =
        recording->first_ticks < recording->last_ticks ? recording->first_ticks : recording->last_ticks;
    if (reading->stray_records > 0)
        ct_trace_add_warning(
            reading->trace, recording,
            (struct ct_warning_count){"Records that lie outside any call of a known library, or that name no "
                                      "communicator of their process, were left out ({} in all).",
                                      reading->stray_records, .lost = reading->stray_records});
    if (reading->unended > 0)
        ct_trace_add_warning(
            reading->trace, recording,
            (struct ct_warning_count){"Non-blocking receives and collectives ({} in all) have no end in the archive. "
                                      "They are left out, and so is the waiting for them.",
                                      .count = reading->unended});
    if (reading->unpaired > 0)
        ct_trace_add_warning(reading->trace, recording,
                             (struct ct_warning_count){
                                 "Some calls and kernels ({} in all) have an operation whose partner never came. The "
                                 "archive has no record of such an operation, so the totals may lack its bytes.",
                                 .count = reading->unpaired});
    ct_import_forget_outcomes(reading);
    ct_map_free(&reading->functions);
    ct_map_free(&reading->objects);
    reading->last_window = NULL;
    reading->stray_records = reading->unended = reading->unpaired = 0;
}

static void define_paths(const struct import *import)
{
    const struct ct_map *strings = &import->archive.tables[CT_ARCHIVE_STRINGS];
    for (size_t i = 0; import->archive.is_ours && i < strings->capacity; i++)
        if (strings->entries[i].value != NULL)
            ct_otf2_path_define(import->trace, strings->entries[i].value);
}

static bool read_events(struct import *import, struct ct_error *error)
{
    struct ct_trace *trace = import->trace;
    struct ct_import_reading reading = {trace, .archive = &import->archive};
    OTF2_EvtReaderCallbacks *passes[] = {OTF2_EvtReaderCallbacks_New(), OTF2_EvtReaderCallbacks_New()};
    ct_import_listen_to_outcomes(passes[0]);
    ct_import_listen_to_regions(passes[1]);
    ct_import_listen_to_records(passes[1]);
    ct_import_name_attributes(&reading);
    define_paths(import);
    open_files(import);
    for (size_t i = 0; i < trace->info.process_count; i++) {
        reading.recording = &trace->recordings[i];
        read_process(&reading, import->locations[trace->info.processes[i].rank], passes);
        ct_trace_progress(trace, "reading the archive", (double)(i + 1) / (double)trace->info.process_count);
    }
    OTF2_EvtReaderCallbacks_Delete(passes[0]);
    OTF2_EvtReaderCallbacks_Delete(passes[1]);
    import->has_paths = reading.has_paths;
    ct_map_free(&reading.attributes);
    arrfree(reading.open);
    arrfree(reading.operations);
    return (fflush(trace->imported) == 0 && !ferror(trace->imported)) ||
           ct_error_set(error, errno, "cannot copy the events of %s to a scratch file; set TMPDIR", import->anchor);
}

/* Our own archives are on one clock already, whose 0 is the start of the first process. */
static void settle_clocks(struct ct_trace *trace, const struct ct_archive *archive)
{
    struct ct_recording *first = trace->recordings;
    for (size_t i = 1; i < trace->info.process_count; i++)
        first = trace->recordings[i].first_ticks < first->first_ticks ? &trace->recordings[i] : first;
    first->first_ticks = archive->is_ours ? 0 : first->first_ticks;
    trace->info.realtime_ns = archive->realtime_ns;
    ct_trace_settle_times(trace);
    if (!archive->is_ours && trace->info.host_count > 1)
        ct_trace_fit_clocks(trace);
    for (size_t i = 1; archive->is_ours && i < trace->info.host_count; i++) {
        trace->hosts[i].clock_is_fitted = archive->clock_error_ns >= 0;
        trace->hosts[i].clock_error_ns = archive->clock_error_ns >= 0 ? archive->clock_error_ns : 0;
    }
}

/* An operation that has no record is no fault of the job's, so no process counts as whole. */
static void tell_what_is_lacking(struct ct_trace *trace, const struct ct_archive *archive, bool has_paths)
{
    ct_trace_add_job_warning(
        trace,
        has_paths ? "This is an OTF2 archive without journals. It has no samples or datatypes, so most causes and the "
                    "checks for faults are missing."
                  : "This is an OTF2 archive without journals. It has no call paths, samples or datatypes, so call "
                    "sites, most causes and the checks for faults are missing, and steps may need --step-at.",
        NULL, 0);
    for (size_t i = 0; i < arrlenu(archive->problems); i++) {
        const char *problem = ct_archive_string(archive, archive->problems[i]);
        ct_trace_add_job_warning(trace, ct_trace_intern(trace, problem, strlen(problem)), NULL, 0);
    }
    for (size_t i = 0; i < trace->info.process_count; i++)
        ct_trace_mark_incomplete(trace, &trace->recordings[i], CT_ALL_LIBRARIES & ~(1U << CT_LIBRARY_TRACER));
}

bool ct_otf2_import(const char *anchor, const struct ct_trace_options *options, struct ct_trace **trace,
                    struct ct_error *error)
{
    struct import import = {.anchor = anchor};
    ct_otf2_on_error(give_up, &import);
    bool ok = (ct_archive_open(anchor, &import.archive) && import.archive.rank_count > 0) ||
              ct_error_set(error, 0, "%s defines no clock or no process", anchor);
    sort_locations(&import);
    ok = ok && open_outline(&import, options, error) && read_events(&import, error);
    if (ok) {
        const char *folder = dirname(strdupa(anchor));
        import.trace->info.folder =
            memcpy(ct_trace_allocate(import.trace, strlen(folder) + 1, 1), folder, strlen(folder));
        settle_clocks(import.trace, &import.archive);
        tell_what_is_lacking(import.trace, &import.archive, import.has_paths);
        *trace = import.trace;
    } else {
        ct_trace_close(import.trace);
    }
    for (int32_t rank = 0; rank < import.archive.rank_count; rank++)
        arrfree(import.locations[rank]);
    free(import.locations);
    ct_archive_close(&import.archive);
    return ok;
}
