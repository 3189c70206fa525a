#include "lib/watch/view.h"

#include <sys/ioctl.h>
#include <time.h>

#include "lib/base/array.h"
#include "lib/export/text.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

#define AWAITED_SHOWN 4
#define MESSAGES_SHOWN 3
#define LEAST_LATE_SHARE 0.005

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_int_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static struct ct_figure time_at(const json_t *object, const char *key)
{
    return ct_figure_time((int64_t)(json_number_value(json_object_get(object, key)) * 1e9));
}

static struct ct_figure share_at(const json_t *object, const char *key)
{
    return ct_figure_percent((int64_t)(json_number_value(json_object_get(object, key)) * 1e6), 1000000);
}

static struct ct_figure clock_of(const json_t *event)
{
    struct ct_figure clock = {""};
    time_t date = (time_t)json_number_value(json_object_get(event, "time"));
    struct tm parts;
    if (localtime_r(&date, &parts) != NULL)
        strftime(clock.text, sizeof clock.text, "%H:%M:%S  ", &parts);
    return clock;
}

static void append_subject(char **text, const json_t *event)
{
    const json_t *list = json_object_get(event, json_object_get(event, "kind") != NULL ? "ranks" : "culprits");
    int32_t *ranks = NULL;
    for (size_t i = 0; i < json_array_size(list); i++)
        arrput(ranks, (int32_t)json_integer_value(json_array_get(list, i)));
    ct_wording_append(text, "%lld, %s%s", integer_at(event, "id"), ct_alarm_name(event), ranks != NULL ? ", " : "");
    if (ranks != NULL)
        ct_wording_append_ranks(text, ranks, arrlenu(ranks));
    arrfree(ranks);
}

static void append_progress(char **text, const json_t *status)
{
    if (text_at(status, "program") == NULL) {
        const char *why = text_at(status, "message");
        ct_wording_append(text, "Waiting for a job in %s%s%s", text_at(status, "folder"), why ? ": " : "",
                          why ? why : "");
        return;
    }
    json_int_t ranks = integer_at(status, "ranks"), hosts = integer_at(status, "hosts");
    ct_wording_append(text, "%s in %s: %s, %lld rank%s on %lld host%s, %s", text_at(status, "program"),
                      text_at(status, "folder"), text_at(status, "state"), ranks, ct_plural((uint64_t)ranks), hosts,
                      ct_plural((uint64_t)hosts), time_at(status, "seconds").text);
    if (json_is_integer(json_object_get(status, "steps")))
        ct_wording_append(text, ", %s steps of %s", ct_figure_count((uint64_t)integer_at(status, "steps")).text,
                          time_at(status, "median_step_seconds").text);
}

void ct_view_write_event(const json_t *event, FILE *out)
{
    const char *kind = text_at(event, "event");
    char *text = NULL;
    if (strcmp(kind, "status") == 0) {
        append_progress(&text, event);
    } else if (strcmp(kind, "resolved") == 0) {
        const char *reason = text_at(event, "reason");
        ct_wording_append(&text, "Resolved alarm ");
        append_subject(&text, event);
        ct_wording_append(&text, ": %s%s.",
                          strcmp(reason, "passed") == 0     ? "it has "
                          : strcmp(reason, "replaced") == 0 ? "it was "
                                                            : "the job has ",
                          reason);
    } else {
        ct_wording_append(&text, "%s", strcmp(kind, "update") == 0 ? "The cause of alarm " : "ALARM ");
        append_subject(&text, event);
        ct_wording_append(&text, ": %s", text_at(event, "message"));
    }
    ct_text_write_paragraph(clock_of(event).text, text, out);
    if (text_at(event, "advice") != NULL)
        ct_text_write_paragraph("      ->  ", text_at(event, "advice"), out);
    arrfree(text);
}

static void write_messages(const char *title, const json_t *list, FILE *out)
{
    for (size_t i = 0; i < json_array_size(list) && i < MESSAGES_SHOWN; i++) {
        if (i == 0)
            fprintf(out, "\n%s\n", title);
        ct_text_write_paragraph("  - ", json_string_value(json_array_get(list, i)), out);
    }
}

static void write_figures(const json_t *status, FILE *out)
{
    fprintf(out, "\nIn the last %s\n", time_at(status, "stretch_seconds").text);
    if (json_is_integer(json_object_get(status, "steps")))
        fprintf(out, "  The median step takes %s, nine in ten under %s, and the last one took %s.\n",
                time_at(status, "median_step_seconds").text, time_at(status, "p90_step_seconds").text,
                time_at(status, "last_step_seconds").text);
    fprintf(out, "  Ranks wait for each other %s of the time.\n", share_at(status, "wait_share").text);
    const json_t *awaited = json_object_get(status, "awaited");
    for (size_t i = 0; i < json_array_size(awaited) && i < AWAITED_SHOWN; i++) {
        const json_t *row = json_array_get(awaited, i);
        if (json_number_value(json_object_get(row, "late_share")) >= LEAST_LATE_SHARE)
            fprintf(out, "  Rank %lld (%s) holds others up %s of the time.\n", integer_at(row, "rank"),
                    text_at(row, "host"), share_at(row, "late_share").text);
    }
}

static void write_view(const json_t *status, const struct ct_alarms *alarms, const json_t *history, FILE *out)
{
    ct_view_write_event(status, out);
    if (text_at(status, "program") == NULL)
        return;
    if (text_at(status, "message") != NULL)
        ct_text_write_paragraph("          ", text_at(status, "message"), out);
    size_t raised = 0;
    for (size_t i = 0; i < arrlenu(alarms->list); i++) {
        if (!alarms->list[i].is_raised)
            continue;
        fputs(raised++ == 0 ? "\nAlarms\n" : "", out);
        ct_view_write_event(alarms->list[i].object, out);
    }
    fputs(raised == 0 ? "\nNo alarms.\n" : "", out);
    write_figures(status, out);
    write_messages("Findings in that time", json_object_get(status, "findings"), out);
    write_messages("Doubts about the figures", json_object_get(status, "doubts"), out);
    for (size_t i = json_array_size(history); i-- > 0;) {
        fputs(i + 1 == json_array_size(history) ? "\nEarlier\n" : "", out);
        ct_view_write_event(json_array_get(history, i), out);
    }
}

/* Lines are written over the old ones, so that nothing flickers. What does not fit is left out, or the top would
 * scroll away. */
void ct_view_write_screen(const json_t *status, const struct ct_alarms *alarms, const json_t *history, FILE *out)
{
    char *text = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&text, &size);
    if (page == NULL)
        return;
    write_view(status, alarms, history, page);
    fclose(page);

    struct winsize window = {0};
    bool is_sized = ioctl(fileno(out), TIOCGWINSZ, &window) == 0 && window.ws_row > 1 && window.ws_col > 0;
    fputs("\033[H", out);
    size_t rows = 0;
    for (const char *line = text, *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        rows += is_sized ? 1 + (size_t)(end - line) / window.ws_col : 0;
        if (is_sized && rows >= window.ws_row)
            break;
        fprintf(out, "%.*s\033[K\n", (int)(end - line), line);
    }
    fputs("\033[J", out);
    free(text);
}
