#include "lib/watch/status.h"

#include <limits.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/export/json.h"

json_t *ct_status_text(const char *text)
{
    char clean[PATH_MAX];
    ct_text_clean(text, strlen(text), sizeof clean, clean);
    return json_string(clean);
}

static json_t *seconds(int64_t ns)
{
    return ns >= 0 ? json_real((double)ns / 1e9) : json_null();
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* Takes `row` into a list that has the largest few by `key`, in order. */
static void keep_if_top(json_t *list, json_t *row, const char *key)
{
    size_t place = json_array_size(list);
    while (place > 0 && number_at(json_array_get(list, place - 1), key) < number_at(row, key))
        place--;
    json_array_insert_new(list, place, row);
    json_array_remove(list, CT_STATUS_ROWS);
}

static json_t *list_awaited(const struct ct_report *report, int64_t stretch_ns)
{
    json_t *list = json_array();
    for (const struct ct_rank_row *row = report->ranks; row != report->ranks + arrlen(report->ranks); row++) {
        if (row->caused_ns > 0)
            keep_if_top(list,
                        json_pack("{s:i, s:s, s:o, s:f}", "rank", row->rank, "host", row->host, "caused_wait_seconds",
                                  seconds(row->caused_ns), "late_share", (double)row->delay_ns / (double)stretch_ns),
                        "caused_wait_seconds");
    }
    return list;
}

/* A function has a row for each size, and those come and go. */
static json_t *list_bandwidth(const struct ct_bandwidth_row *rows)
{
    json_t *list = json_array();
    for (size_t i = 0; i < arrlenu(rows); i++) {
        bool is_first = true;
        double bytes = 0, ns = 0;
        for (size_t j = 0; j < arrlenu(rows) && is_first; j++) {
            if (strcmp(rows[j].function, rows[i].function) != 0)
                continue;
            is_first = j >= i;
            bytes += MAX(rows[j].bus_rate, 0) * (double)rows[j].ns;
            ns += rows[j].bus_rate >= 0 ? (double)rows[j].ns : 0;
        }
        if (is_first && ns > 0)
            keep_if_top(list,
                        json_pack("{s:s, s:f, s:f}", "function", rows[i].function, "bus_bandwidth", bytes / ns,
                                  "seconds", ns / 1e9),
                        "seconds");
    }
    return list;
}

static json_t *list_links(const struct ct_report *report)
{
    struct ct_table table = ct_table_get(report, CT_TABLE_LINKS);
    const struct ct_link_row *rows = table.rows;
    json_t *list = json_array();
    for (size_t i = 0; i < table.row_count; i++)
        if (rows[i].slowness > number_at(json_array_get(list, CT_STATUS_ROWS - 1), "slowness"))
            keep_if_top(list, ct_json_row(&table, i), "slowness");
    return list;
}

static double gain_of(const struct ct_health *health, enum ct_gauge gauge)
{
    return (double)health->gain[gauge];
}

/* The GPUs and the ports that are worst off in the stretch: by their errors, and then by being throttled or hot. */
static void add_hardware(json_t *status, const struct ct_analysis *analysis)
{
    json_t *gpus = json_array(), *ports = json_array();
    for (size_t i = 0; i < arrlenu(analysis->gpus.healths); i++) {
        const struct ct_health *health = &analysis->gpus.healths[i];
        bool is_gpu = health->instrument.kind == CT_INSTRUMENT_GPU;
        double errors = gain_of(health, CT_GAUGE_UNCORRECTED_ERRORS) + gain_of(health, CT_GAUGE_NVLINK_ERRORS) +
                        (ct_xid_is_of_hardware(health->xid) ? gain_of(health, CT_GAUGE_XID_ERRORS) : 0) +
                        gain_of(health, CT_GAUGE_PORT_ERRORS) + gain_of(health, CT_GAUGE_LINK_DOWNS);
        double throttled = (double)health->throttled_readings / MAX(health->readings, 1);
        json_t *row = json_pack("{s:s, s:s, s:f, s:f}", "host", analysis->scope.info->hosts[health->host].name,
                                "device", health->instrument.name, "errors", errors, "concern",
                                errors + throttled + (double)health->most[CT_GAUGE_TEMPERATURE] / 1e6);
        if (ct_health_has(health, CT_GAUGE_THROTTLE_REASONS))
            json_object_set_new(row, "throttled_share", json_real(throttled));
        if (ct_health_has(health, CT_GAUGE_TEMPERATURE))
            json_object_set_new(row, "celsius", json_real((double)health->most[CT_GAUGE_TEMPERATURE]));
        keep_if_top(is_gpu ? gpus : ports, row, "concern");
    }
    for (size_t i = 0; i < CT_STATUS_ROWS; i++) {
        json_object_del(json_array_get(gpus, i), "concern");
        json_object_del(json_array_get(ports, i), "concern");
    }
    json_object_set_new(status, "gpus", gpus);
    json_object_set_new(status, "ports", ports);
}

static json_t *list_messages(const struct ct_report *report, enum ct_table_id id)
{
    struct ct_table table = ct_table_get(report, id);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(table.row_count, CT_STATUS_ROWS); i++) {
        json_t *row = ct_json_row(&table, i);
        json_array_append(list, json_object_get(row, "message"));
        json_decref(row);
    }
    return list;
}

static void add_steps(json_t *status, const struct ct_steps *steps)
{
    bool has_steps = steps->rows != NULL;
    json_object_update_new(
        status, json_pack("{s:o?, s:o, s:o, s:o}", "steps", has_steps ? json_integer((json_int_t)steps->count) : NULL,
                          "median_step_seconds", seconds(steps->median_ns), "p90_step_seconds", seconds(steps->p90_ns),
                          "last_step_seconds",
                          seconds(has_steps ? arrlast(steps->rows).ns / (int64_t)arrlast(steps->rows).steps : -1)));
}

static const char *state_of(const struct ct_hang *hang)
{
    if (hang->verdict == CT_HANG_FINISHED)
        return "finished";
    if (!hang->is_live || (hang->verdict == CT_HANG_DEAD && hang->is_urgent))
        return "dead";
    return hang->is_urgent ? "hung" : "running";
}

json_t *ct_status_make(const struct ct_report *report, const struct ct_hang *hang, json_t *hang_object)
{
    const struct ct_report_summary *summary = &report->summary;
    int64_t stretch_ns = MAX(summary->duration_ns - MAX(summary->from_ns, 0), 1);
    json_t *status = json_pack("{s:s, s:s, s:O?, s:s?, s:s?, s:i, s:i, s:o, s:o, s:o, s:f}", "event", "status", "state",
                               state_of(hang), "message", json_object_get(hang_object, "message"), "program",
                               summary->program, "slurm_job", summary->slurm_job, "ranks", summary->ranks, "hosts",
                               summary->hosts, "seconds", seconds(summary->duration_ns), "stretch_seconds",
                               seconds(stretch_ns), "quiet_seconds", seconds(hang->quiet), "wait_share",
                               (double)summary->total.wait_ns / (double)MAX(summary->total.ns, 1));
    add_steps(status, &report->analysis->steps);
    json_object_set_new(status, "awaited", list_awaited(report, stretch_ns));
    json_object_set_new(status, "bandwidth", list_bandwidth(report->analysis->bandwidth.rows));
    json_object_set_new(status, "links", list_links(report));
    add_hardware(status, report->analysis);
    json_object_set_new(status, "findings", list_messages(report, CT_TABLE_FINDINGS));
    json_object_set_new(status, "doubts", list_messages(report, CT_TABLE_DOUBTS));
    return status;
}
