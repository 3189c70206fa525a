#include "lib/watch/watch.h"

#include <signal.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/export/json.h"
#include "lib/watch/follower.h"
#include "lib/watch/hook.h"
#include "lib/watch/metrics.h"
#include "lib/watch/status.h"
#include "lib/watch/view.h"

#define MILLISECOND 1000000LL

/* The rest between two looks, and that while an alarm may be about to come. */
#define REST_NS (500 * MILLISECOND)
#define SHORT_REST_NS (200 * MILLISECOND)

/* While the state stays the same, a status is printed so often. */
#define JSON_STATUS_NS (5000 * MILLISECOND)
#define LOG_STATUS_NS (60000 * MILLISECOND)

#define HISTORY_LENGTH 4
#define LAST_COMMANDS_MS 10000

struct watch {
    const struct ct_watch_options *options;
    struct ct_follower follower;
    struct ct_hook hook;
    bool has_screen;
    json_t *history; /* the last alarms that have ended */
    json_t *printed; /* the state and the run of the last status that was printed */
    uint64_t status_due_ns;
};

static volatile sig_atomic_t is_stopped;

static void stop(int signal)
{
    (void)signal;
    is_stopped = true;
}

/* Returns the event's line of JSON, as an stb_ds array. */
static char *make_line(const json_t *event)
{
    char *line = NULL, *text = json_dumps(event, CT_JSON_DIGITS);
    size_t length = text != NULL ? strlen(text) : 0;
    memcpy(arraddnptr(line, length + 2), text != NULL ? text : "", length);
    memcpy(line + length, "\n", 2);
    free(text);
    return line;
}

static void stamp(const struct watch *watch, json_t *event)
{
    uint64_t milliseconds = ct_clock_sample().realtime_ns / MILLISECOND;
    json_object_set_new(event, "time", json_real((double)milliseconds / 1e3));
    json_object_set_new(event, "folder", ct_status_text(watch->follower.run.folder));
    json_t *job = json_object_get(watch->follower.status, "slurm_job");
    json_object_set(event, "slurm_job", job != NULL ? job : json_null());
}

static void print(const struct watch *watch, const json_t *event)
{
    if (watch->options->as_json) {
        char *line = make_line(event);
        fputs(line, stdout);
        arrfree(line);
    } else if (!watch->has_screen) {
        ct_view_write_event(event, stdout);
    }
    fflush(stdout);
}

/* A requeued job finds its dead attempt in the folder. The command must not act on that again. */
static void tell(void *context, json_t *event)
{
    struct watch *watch = context;
    stamp(watch, event);
    print(watch, event);
    if (json_object_get(event, "reason") != NULL) {
        json_array_append(watch->history, event);
        if (json_array_size(watch->history) > HISTORY_LENGTH)
            json_array_remove(watch->history, 0);
    }
    bool is_update = strcmp(json_string_value(json_object_get(event, "event")), "update") == 0;
    if (watch->hook.command != NULL && !is_update && !watch->follower.run.is_stale) {
        char *line = make_line(event);
        ct_hook_run(&watch->hook, line);
        arrfree(line);
    }
}

static void show_status(struct watch *watch)
{
    json_t *status = watch->follower.status;
    stamp(watch, status);
    if (watch->options->server != NULL)
        ct_server_publish(watch->options->server, ct_metrics_write(status, &watch->follower.alarms));
    if (watch->has_screen) {
        ct_view_write_screen(status, &watch->follower.alarms, watch->history, stdout);
        fflush(stdout);
        return;
    }

    uint64_t now = ct_clock_monotonic_ns();
    json_t *gist = json_pack("[O, O]", json_object_get(status, "state"), json_object_get(status, "runs"));
    if (!json_equal(gist, watch->printed) || (now >= watch->status_due_ns && watch->follower.run.was_live)) {
        print(watch, status);
        watch->status_due_ns = now + (watch->options->as_json ? JSON_STATUS_NS : LOG_STATUS_NS);
    }
    json_decref(watch->printed);
    watch->printed = gist;
}

bool ct_watch(const struct ct_watch_options *options, struct ct_error *error)
{
    struct watch watch = {options,
                          {options->output, options->patience, options->thread_count, ct_clock_sample().realtime_ns,
                           .alarms = {.tell = tell, .context = &watch}},
                          .hook = {.command = options->command},
                          .has_screen = !options->as_json && isatty(STDOUT_FILENO),
                          .history = json_array()};
    const struct ct_follower *follower = &watch.follower;
    /* A second signal ends the process at once, however long a look takes. */
    const struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (watch.has_screen)
        fputs("\033[H\033[2J", stdout);

    while (!is_stopped && !ferror(stdout)) {
        ct_follower_look(&watch.follower);
        show_status(&watch);
        ct_hook_collect(&watch.hook, 0);
        if (options->stops_with_run && follower->run.is_over && !follower->run.is_stale)
            break;
        if (!is_stopped)
            usleep((follower->is_alert ? SHORT_REST_NS : REST_NS) / 1000);
    }
    bool is_written = !ferror(stdout) || ct_error_set(error, 0, "cannot write to standard output");
    ct_hook_collect(&watch.hook, is_stopped ? 0 : LAST_COMMANDS_MS);
    arrfree(watch.hook.running);
    ct_follower_free(&watch.follower);
    json_decref(watch.history);
    json_decref(watch.printed);
    return is_written;
}
