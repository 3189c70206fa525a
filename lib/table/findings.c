/* Each finding says what happened and where, then what to change. */
#include "lib/table/findings.h"

#include "lib/base/array.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

static void word_exposed(const struct ct_report *report, const struct ct_finding *finding, struct ct_finding_row *row)
{
    (void)finding;
    const struct ct_rank_row *total = &report->summary.total;
    ct_wording_append(&row->message, "The GPUs compute nothing during %s of their %s of communication.",
                      ct_figure_percent(total->own.gpu_exposed_ns, total->own.gpu_communication_ns).text,
                      ct_figure_time(total->own.gpu_communication_ns).text);
    ct_wording_append(&row->advice, "Communicate on a stream of its own, and start each part as soon as it is ready.");
}

static void word_suspicion(const struct ct_report *report, const struct ct_finding *finding, struct ct_finding_row *row)
{
    (void)report;
    const struct ct_suspicion_sum *sum = finding->details;
    const struct ct_suspicious_row *first = sum->first;
    row->kind = first->kind;
    row->severity = ct_suspicion_severity(first->suspicion);
    row->cause = NULL;
    row->function = first->function;
    row->site = first->site;
    ct_wording_append(&row->message, "%s: in %s at %s, %s.", ct_suspicions[first->suspicion].headline, first->function,
                      first->site, first->detail);
    if (sum->count > 1)
        ct_wording_append(&row->message, " There are %s such cases at %zu call site%s.",
                          ct_figure_count(sum->count).text, sum->site_count, ct_plural(sum->site_count));
    ct_wording_append(&row->advice, "%s", ct_suspicions[first->suspicion].advice);
}

static const struct {
    const char *name;
    ct_word_fn *word;
} kinds[CT_FINDING_KIND_COUNT] = {
    [CT_FINDING_STRAGGLER] = {"straggler", ct_findings_word_slowness},
    [CT_FINDING_IMBALANCE] = {"imbalance", ct_findings_word_slowness},
    [CT_FINDING_SERIALISATION] = {"serialisation", ct_findings_word_slowness},
    [CT_FINDING_SLOWDOWN] = {"slowdown", ct_findings_word_slowness},
    [CT_FINDING_STALL] = {"stall", ct_findings_word_slowness},
    [CT_FINDING_SLOW_LINK] = {"slow_link", ct_findings_word_slow_link},
    [CT_FINDING_SICK_GPU] = {"sick_gpu", ct_findings_word_sick_gpu},
    [CT_FINDING_EXPOSED_COMMUNICATION] = {"exposed_communication", word_exposed},
    [CT_FINDING_SUSPICIOUS] = {NULL, word_suspicion},
};

static const char *const cause_names[CT_CAUSE_COUNT] = {
    [CT_CAUSE_UNKNOWN] = "unknown",
    [CT_CAUSE_HOST_COMPUTE] = "host_compute",
    [CT_CAUSE_GPU_COMPUTE] = "gpu_compute",
    [CT_CAUSE_DATA_LOADING] = "data_loading",
    [CT_CAUSE_GARBAGE_COLLECTION] = "garbage_collection",
    [CT_CAUSE_FILE_IO] = "file_io",
    [CT_CAUSE_BLOCKED] = "blocked",
    [CT_CAUSE_CPU_CONTENTION] = "cpu_contention",
    [CT_CAUSE_NO_PROGRESS] = "no_progress",
    [CT_CAUSE_NETWORK] = "network",
    [CT_CAUSE_GPU_THROTTLED] = "gpu_throttled",
};

struct ct_finding_row ct_findings_word(const struct ct_report *report, const struct ct_finding *finding)
{
    int32_t *ranks = NULL;
    for (size_t i = 0; i < arrlenu(finding->ranks); i++)
        arrput(ranks, finding->ranks[i]);
    struct ct_finding_row row = {.kind = kinds[finding->kind].name,
                                 .severity = "slow",
                                 .rank = finding->rank,
                                 .ns = finding->ns,
                                 .path = finding->path,
                                 .ranks = ct_wording_rank_list(ranks),
                                 .cause = cause_names[finding->cause],
                                 .gain_ns = finding->gain_ns,
                                 .first_step = finding->first_step,
                                 .last_step = finding->last_step};
    kinds[finding->kind].word(report, finding, &row);
    return row;
}
