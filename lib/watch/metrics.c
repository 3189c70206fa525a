#include "lib/watch/metrics.h"

#include <stb/stb_ds.h>
#include <string.h>

#include "lib/base/compiler.h"

#define MOST_LABELS 5

/* A metric has a series for each row of a list in the status, or one for the status itself. */
static const struct metric {
    const char *name, *help;
    const char *list; /* or NULL */
    const char *key;  /* of the value; NULL for 1 */
    const char *labels[MOST_LABELS];
} metrics[] = {
    {"job_info", "The run that is watched.", .labels = {"folder", "program", "slurm_job"}},
    {"job_state", "Whether it is waiting, running, hung, dead or finished.", .labels = {"state"}},
    {"job_ranks", "The size of the job.", .key = "ranks"},
    {"job_seconds", "How long the run has lasted.", .key = "seconds"},
    {"runs_total", "Runs that the watch has seen. Each restart adds one.", .key = "runs"},
    {"steps_total", "Steps that the run has finished.", .key = "steps"},
    {"median_step_seconds", "The median step of the stretch.", .key = "median_step_seconds"},
    {"p90_step_seconds", "Nine in ten steps of the stretch take less.", .key = "p90_step_seconds"},
    {"last_step_seconds", "The newest step.", .key = "last_step_seconds"},
    {"quiet_seconds", "Since any rank finished a call or a kernel.", .key = "quiet_seconds"},
    {"stretch_seconds", "The length of the stretch that the figures cover.", .key = "stretch_seconds"},
    {"wait_ratio", "The share of the ranks' time in which they wait for each other.", .key = "wait_share"},
    {"caused_wait_seconds",
     "Waiting that a rank caused in the stretch, summed over those that waited.",
     "awaited",
     "caused_wait_seconds",
     {"rank", "host"}},
    {"late_ratio",
     "The share of the stretch for which a rank held others up.",
     "awaited",
     "late_share",
     {"rank", "host"}},
    {"bus_bandwidth_bytes_per_second",
     "Bus bandwidth of a function, over all its sizes.",
     "bandwidth",
     "bus_bandwidth",
     {"function"}},
    {"link_slowness_ratio",
     "The time of a link's transfers over that of like links.",
     "links",
     "slowness",
     {"from", "to", "from_host", "to_host"}},
    {"link_bandwidth_bytes_per_second",
     "The rate of that link.",
     "links",
     "bandwidth",
     {"from", "to", "from_host", "to_host"}},
    {"port_errors", "Damaged packets and lost links of a port in the stretch.", "ports", "errors", {"host", "device"}},
    {"gpu_errors",
     "Uncorrected ECC, NVLink and hardware Xid errors of a GPU in the stretch.",
     "gpus",
     "errors",
     {"host", "device"}},
    {"gpu_throttled_ratio",
     "The share of the stretch for which a GPU was throttled.",
     "gpus",
     "throttled_share",
     {"host", "device"}},
    {"gpu_temperature_celsius",
     "The highest temperature of a GPU in the stretch.",
     "gpus",
     "celsius",
     {"host", "device"}},
    {"alarm", "An alarm that stands.", "alarms", NULL, {"event", "kind", "rank", "cause"}},
    {"alarms_total", "Alarms that the watch has raised.", .key = "raised_alarms"},
    {"look_seconds", "How long the last look at the job took.", .key = "look_seconds"},
    {"look_timestamp_seconds", "When the watch last looked.", .key = "time"},
};

static void write_label(const json_t *value, FILE *out)
{
    if (json_is_integer(value))
        fprintf(out, "%lld", json_integer_value(value));
    for (const char *at = json_string_value(value); at != NULL && *at != '\0'; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n')
            fputc('\\', out);
        fputc(*at == '\n' ? 'n' : *at, out);
    }
}

static void write_series(const struct metric *metric, const json_t *row, FILE *out)
{
    const json_t *value = metric->key != NULL ? json_object_get(row, metric->key) : NULL;
    if (metric->key != NULL && !json_is_number(value))
        return;
    fprintf(out, "commtrace_%s", metric->name);
    for (size_t i = 0; i < MOST_LABELS && metric->labels[i] != NULL; i++) {
        fprintf(out, "%c%s=\"", i == 0 ? '{' : ',', metric->labels[i]);
        write_label(json_object_get(row, metric->labels[i]), out);
        fputc('"', out);
    }
    fprintf(out, "%s %.15g\n", metric->labels[0] != NULL ? "}" : "", value != NULL ? json_number_value(value) : 1);
}

static bool have_same_labels(const struct metric *metric, const json_t *row, const json_t *other)
{
    for (size_t i = 0; i < MOST_LABELS && metric->labels[i] != NULL; i++)
        if (!json_equal(json_object_get(row, metric->labels[i]), json_object_get(other, metric->labels[i])))
            return false;
    return true;
}

/* Prometheus refuses a series that comes twice. */
static void write_rows(const struct metric *metric, const json_t *rows, FILE *out)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        size_t first = 0;
        while (first < i && !have_same_labels(metric, json_array_get(rows, first), json_array_get(rows, i)))
            first++;
        if (first == i)
            write_series(metric, json_array_get(rows, i), out);
    }
}

static json_t *list_alarms(const struct ct_alarms *alarms)
{
    json_t *list = json_array();
    for (const struct ct_alarm *alarm = alarms->list; alarm != alarms->list + arrlen(alarms->list); alarm++) {
        json_t *object = alarm->object, *rank = json_object_get(object, "rank");
        if (alarm->is_raised)
            json_array_append_new(list, json_pack("{s:O, s:s, s:O?, s:O?}", "event", json_object_get(object, "event"),
                                                  "kind", ct_alarm_name(object), "rank",
                                                  rank ? rank : json_array_get(json_object_get(object, "culprits"), 0),
                                                  "cause", json_object_get(object, "cause")));
    }
    return list;
}

char *ct_metrics_write(const json_t *status, const struct ct_alarms *alarms)
{
    char *page = NULL;
    size_t size;
    FILE *out = open_memstream(&page, &size);
    if (out == NULL)
        return NULL;
    json_t *all = json_copy((json_t *)status);
    json_object_set_new(all, "alarms", list_alarms(alarms));
    json_object_set_new(all, "raised_alarms", json_integer(alarms->count));
    for (const struct metric *metric = metrics; metric != metrics + CT_LENGTH(metrics); metric++) {
        fprintf(out, "# HELP commtrace_%s %s\n# TYPE commtrace_%s %s\n", metric->name, metric->help, metric->name,
                strstr(metric->name, "_total") != NULL ? "counter" : "gauge");
        if (metric->list == NULL)
            write_series(metric, all, out);
        else
            write_rows(metric, json_object_get(all, metric->list), out);
    }
    json_decref(all);
    fclose(out);
    return page;
}
