/* Reads arbitrary bytes as the journals of a job, through everything that resolves and joins their records.
 * A line of "=====" separates the files: two journals, a tail, a numbered file of COMMTRACE_KEEP, a summary and
 * readings. */
#include <err.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/match/match.h"
#include "lib/model/health.h"

#define SEPARATOR "\n=====\n"

static const char *const names[] = {"a/1-x.ctj",   "b/2-y.ctj",         "a/1-x.tail.ctj",
                                    "b/2-y.7.ctj", "b/2-y.summary.ctj", "a/1-x.readings"};
static char folder[] = "/dev/shm/fuzz-XXXXXX";

static void remove_folder(void)
{
    static const char *const folders[] = {"journal/a", "journal/b", "journal", ""};
    char path[PATH_MAX];
    for (size_t i = 0; i < CT_LENGTH(names) && ct_file_path(path, "%s/journal/%s", folder, names[i]); i++)
        unlink(path);
    for (size_t i = 0; i < CT_LENGTH(folders) && ct_file_path(path, "%s/%s", folder, folders[i]); i++)
        rmdir(path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    char path[PATH_MAX];
    if (mkdtemp(folder) == NULL)
        err(1, "cannot make %s", folder);
    for (int host = 'a'; host <= 'b' && ct_file_path(path, "%s/journal/%c", folder, host); host++)
        ct_file_make_folders(path, 0700);
    return atexit(remove_folder);
}

static void write_files(const uint8_t *data, const uint8_t *end)
{
    for (size_t i = 0; i < CT_LENGTH(names); i++) {
        char path[PATH_MAX];
        ct_file_path(path, "%s/journal/%s", folder, names[i]);
        unlink(path);
        const uint8_t *separator = memmem(data, (size_t)(end - data), SEPARATOR, strlen(SEPARATOR));
        size_t size = (size_t)((separator != NULL ? separator : end) - data);
        FILE *file = size != 0 ? fopen(path, "w") : NULL;
        if (file != NULL && (fwrite(data, 1, size, file) != size || fclose(file) != 0))
            err(1, "cannot write %s", path);
        data = separator != NULL ? separator + strlen(SEPARATOR) : end;
    }
}

/* Checks what event.h promises, and touches what a reader would. */
static bool check_event(void *context, const struct ct_event *event)
{
    size_t *touched = context;
    if (event->end < event->begin)
        abort();
    *touched += strlen(event->region->name) + strlen(event->location->name);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        if (operation->comm != NULL && operation->peer >= 0)
            *touched += (size_t)operation->comm->members[operation->peer].rank;
    }
    return true;
}

static void check_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    (void)context;
    if (send == NULL && receive == NULL)
        abort();
}

static void touch_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    *(size_t *)context += members[comm->size - 1]->ended;
}

static void touch_orphan(void *context, const struct ct_endpoint *endpoint)
{
    *(size_t *)context += strlen(endpoint->location->name);
}

static void touch_sample(void *context, const struct ct_event *event)
{
    if (event->sample->state >= CT_THREAD_STATE_COUNT || event->sample->wall_ns < 0)
        abort();
    *(size_t *)context += strlen(event->location->name);
}

static void touch_transfer(void *context, const struct ct_transfer *transfer)
{
    *(size_t *)context += (size_t)ct_transfer_sender(transfer) + (size_t)ct_transfer_receiver(transfer);
}

static void touch_edge(void *context, const struct ct_edge *edge)
{
    *(size_t *)context += strlen(edge->place.function->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_files(data, data + size);
    struct ct_trace *trace = NULL;
    struct ct_error error;
    const struct ct_trace_options options = {.thread_count = 1,
                                             .skip.kind = size % 2 ? CT_SKIP_TO_END : CT_SKIP_NOTHING};
    if (!ct_trace_open((const char *[]){folder}, 1, &options, &trace, &error))
        return 0;
    size_t touched = 0;
    const struct ct_match_handlers handlers = {.context = &touched,
                                               .event = check_event,
                                               .message = check_message,
                                               .collective = touch_collective,
                                               .orphan = touch_orphan,
                                               .sample = touch_sample,
                                               .transfer = touch_transfer,
                                               .edge = touch_edge};
    ct_trace_match(trace, &(struct ct_match_options){0}, &handlers);
    const struct ct_trace_info *info = ct_trace_info(trace);
    for (size_t i = 0; i < info->process_count; i++) {
        ct_trace_dropped_totals(trace, &info->processes[i], &touched);
        struct ct_thread_stack *stacks = ct_trace_last_stacks(trace, &info->processes[i]);
        struct ct_health *healths = ct_process_health(trace, &info->processes[i], (struct ct_window){0, INT64_MAX});
        struct ct_device *devices = ct_process_devices(trace, &info->processes[i]);
        arrfree(stacks);
        arrfree(healths);
        arrfree(devices);
    }
    ct_trace_warnings(trace, &touched);
    ct_trace_close(trace);
    return 0;
}
