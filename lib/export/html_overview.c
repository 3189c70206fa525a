#include "lib/export/html_overview.h"

#include <math.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/export/html_values.h"
#include "lib/export/json.h"
#include "lib/table/wording.h"

#define NODE_LIMIT 4000
#define GPU_LIMIT 2048

static json_t *make_stalled_steps(const struct ct_finding *finding)
{
    json_t *steps = json_array();
    const struct ct_slowness *slowness = finding->details;
    for (size_t i = 0; finding->kind == CT_FINDING_STALL && i < MIN(slowness->steps, CT_STALLS_NAMED); i++)
        json_array_append_new(steps, json_integer((json_int_t)slowness->stalled[i]));
    return steps;
}

/* Of a suspicion, the time of its first case. */
static json_t *make_moment(const struct ct_finding *finding)
{
    const struct ct_suspicion_sum *sum = finding->details;
    return finding->kind == CT_FINDING_SUSPICIOUS ? json_integer(sum->first->time) : json_null();
}

json_t *ct_html_findings(const struct ct_report *report)
{
    struct ct_table table = ct_table_get(report, CT_TABLE_FINDINGS);
    json_t *rows = json_array();
    for (size_t i = 0; i < table.row_count; i++) {
        const struct ct_finding *finding = &report->analysis->findings[i];
        json_t *row = ct_json_row(&table, i);
        json_object_update_new(row, json_pack("{sI sI so so}", "begin", (json_int_t)finding->when.begin, "end",
                                              (json_int_t)finding->when.end, "moment", make_moment(finding), "stalled",
                                              make_stalled_steps(finding)));
        json_array_append_new(rows, row);
    }
    return rows;
}

json_t *ct_html_heat(const struct ct_analysis *analysis)
{
    const struct ct_ledger *ledger = &analysis->ledger;
    const struct ct_trace_info *info = analysis->scope.info;
    size_t end = MAX(ledger->column_count, 1) - 1;
    json_t *columns = json_array();
    for (size_t column = CT_COLUMN_WARM_UP; column < end; column++)
        json_array_append_new(columns, json_pack("{sI sI sI}", "begin", (json_int_t)ledger->column_bounds[column],
                                                 "end", (json_int_t)ledger->column_bounds[column + 1], "steps",
                                                 (json_int_t)ledger->column_steps[column]));

    json_t *ranks = json_array();
    char *cells = NULL;
    for (uint32_t i = 0; i < info->process_count; i++) {
        if (!ct_selector_has_process(&analysis->selector, &info->processes[i]))
            continue;
        json_array_append_new(ranks, json_integer(info->processes[i].rank));
        for (size_t column = CT_COLUMN_WARM_UP; column < end; column++) {
            const struct ct_ledger_waits *waits = &ledger->waits[i * ledger->column_count + column];
            ct_html_pack(&cells, ct_ledger_spending(ledger, i, column).work_ns);
            ct_html_pack(&cells, waits->waited_ns);
            ct_html_pack(&cells, waits->caused_ns);
        }
    }
    return json_pack("{so so so}", "columns", columns, "ranks", ranks, "cells", ct_html_take_packed(&cells));
}

static int64_t weight_of(const struct ct_tree_row *row)
{
    return row->host_ns + row->gpu_ns;
}

static int compare_weights(const void *left, const void *right)
{
    return ct_array_order(*(const int64_t *)right, *(const int64_t *)left);
}

/* No node weighs more than its parent, so the heaviest nodes form a tree too. */
json_t *ct_html_tree(const struct ct_report *report)
{
    int64_t *weights = NULL;
    for (size_t i = 0; i < arrlenu(report->tree); i++)
        arrput(weights, weight_of(&report->tree[i]));
    ct_array_sort(weights, sizeof *weights, compare_weights);
    int64_t too_light = arrlenu(weights) > NODE_LIMIT ? weights[NODE_LIMIT] : -1;
    arrfree(weights);

    struct ct_tree_row *kept = NULL;
    for (size_t i = 0; i < arrlenu(report->tree); i++)
        if (weight_of(&report->tree[i]) > too_light)
            arrput(kept, report->tree[i]);
    struct ct_table table = ct_table_get(report, CT_TABLE_PATHS);
    table.rows = kept;
    json_t *tree = ct_html_table(&table, arrlenu(kept));
    arrfree(kept);
    return tree;
}

struct gpu_row {
    const char *host, *name, *model;
    char *symptoms;
    struct ct_rank_list ranks;
    double clock, temperature, power, throttled, kernel_time; /* or -1 */
    uint64_t corrected, uncorrected;
};

#define GPU(key, heading, type, field)                                                                                 \
    {                                                                                                                  \
        key, heading, CT_COLUMN_##type, .offset = offsetof(struct gpu_row, field)                                      \
    }

static const struct ct_column gpu_columns[] = {
    GPU("host", "host", TEXT, host),
    GPU("name", "GPU", TEXT, name),
    GPU("ranks", "ranks", RANKS, ranks),
    GPU("symptoms", "symptoms", TEXT, symptoms),
    GPU("clock", "busy MHz", REAL, clock),
    GPU("throttled", "throttled %", REAL, throttled),
    GPU("temperature", "up to °C", REAL, temperature),
    GPU("power", "up to W", REAL, power),
    GPU("kernel_time", "kernel time over peers'", REAL, kernel_time),
    GPU("corrected", "ECC corrected", COUNT, corrected),
    GPU("uncorrected", "ECC uncorrected", COUNT, uncorrected),
    GPU("model", "model", TEXT, model),
    {0},
};

static char *name_symptoms(uint32_t symptoms)
{
    static const struct {
        enum ct_gpu_symptom symptom;
        const char *name;
    } names[] = {
        {CT_SYMPTOM_XID, "Xid error"},
        {CT_SYMPTOM_UNCORRECTED, "uncorrected errors"},
        {CT_SYMPTOM_CORRECTED, "many corrected errors"},
        {CT_SYMPTOM_THROTTLED, "throttled"},
        {CT_SYMPTOM_NARROW_PCIE, "narrow PCIe link"},
        {CT_SYMPTOM_NVLINK_DOWN, "NVLink down"},
        {CT_SYMPTOM_SLOW_KERNELS, "slow kernels"},
        {CT_SYMPTOM_SHARED, "shared with others"},
    };
    char *text = NULL;
    for (size_t i = 0; i < CT_LENGTH(names); i++)
        if (symptoms & names[i].symptom)
            ct_wording_append(&text, "%s%s", text != NULL ? ", " : "", names[i].name);
    return text;
}

static double highest(const struct ct_health *health, enum ct_gauge gauge)
{
    return ct_health_has(health, gauge) ? (double)health->most[gauge] : -1;
}

static struct gpu_row describe_gpu(const struct ct_trace_info *info, const struct ct_gpu *gpu)
{
    static const struct ct_health unread;
    const struct ct_health *health = gpu->health != NULL ? gpu->health : &unread;
    int32_t *ranks = NULL;
    for (size_t i = 0; i < arrlenu(gpu->processes); i++)
        arrput(ranks, info->processes[gpu->processes[i]].rank);
    bool was_busy = health->busy_readings > 0;
    return (struct gpu_row){
        .host = gpu->host->name,
        .name = gpu->health != NULL ? health->instrument.name : gpu->device.address,
        .model = gpu->health != NULL ? health->instrument.model : NULL,
        .symptoms = name_symptoms(gpu->symptoms),
        .ranks = ct_wording_rank_list(ranks),
        .clock = was_busy ? round(health->busy_clock) : -1,
        .temperature = highest(health, CT_GAUGE_TEMPERATURE),
        .power = highest(health, CT_GAUGE_POWER),
        .throttled = was_busy ? round(100.0 * health->throttled_readings / health->busy_readings) : -1,
        .kernel_time = gpu->peers_ns > 0 ? gpu->ns / gpu->peers_ns : -1,
        .corrected = health->gain[CT_GAUGE_CORRECTED_ERRORS],
        .uncorrected = health->gain[CT_GAUGE_UNCORRECTED_ERRORS],
    };
}

json_t *ct_html_gpus(const struct ct_analysis *analysis)
{
    const struct ct_gpu *gpus = analysis->gpus.gpus;
    struct gpu_row *rows = NULL;
    for (int is_sound = 0; is_sound <= 1; is_sound++)
        for (size_t i = 0; i < arrlenu(gpus); i++)
            if ((gpus[i].symptoms == 0) == is_sound)
                arrput(rows, describe_gpu(analysis->scope.info, &gpus[i]));

    struct ct_table table = {"gpus", "GPUs", gpu_columns, rows, sizeof *rows, arrlenu(rows)};
    json_t *made = ct_html_table(&table, GPU_LIMIT);
    for (size_t i = 0; i < arrlenu(rows); i++) {
        arrfree(rows[i].symptoms);
        arrfree(rows[i].ranks.ranks);
        arrfree(rows[i].ranks.text);
    }
    arrfree(rows);
    return made;
}
