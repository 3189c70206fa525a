/* The thresholds err towards silence, since whatever falls short of them is still in the tables. */
#include "lib/analysis/findings.h"

#include <sys/param.h>

#include "lib/analysis/analysis.h"
#include "lib/base/array.h"

#define EXPOSED_LEAST_NS 2000000000
#define EXPOSED_LEAST_SHARE 0.2
#define FLOOD_LEAST_MESSAGES 10000

/* Overlap can save no more than the lesser of transfer and unused compute, and it does not cure waiting. */
static void find_exposed(const struct ct_ranks *ranks, struct ct_finding **found)
{
    struct ct_finding finding = {CT_FINDING_EXPOSED_COMMUNICATION, CT_CAUSE_NETWORK, .rank = -1};
    for (size_t i = 0; i < arrlenu(ranks->rows); i++) {
        const struct ct_rank_row *row = &ranks->rows[i];
        int64_t ns =
            MAX(MIN(row->own.gpu_exposed_ns - row->wait_ns, row->own.gpu_compute_ns - row->own.gpu_hidden_ns), 0);
        finding.ns += ns;
        finding.gain_ns = MAX(finding.gain_ns, ns);
    }
    if (finding.gain_ns >= EXPOSED_LEAST_NS &&
        (double)finding.gain_ns >=
            EXPOSED_LEAST_SHARE * (double)(ranks->communicating.end - ranks->communicating.begin))
        arrput(*found, finding);
}

static void add_suspicion(struct ct_analysis *analysis, enum ct_suspicion suspicion)
{
    const struct ct_suspicious_row *rows = analysis->suspicious.notes.rows;
    struct ct_suspicion_sum *sum = &analysis->suspicion_sums[suspicion];
    struct ct_finding finding = {CT_FINDING_SUSPICIOUS, .gain_ns = -1, .details = sum};
    for (size_t i = 0; i < arrlenu(rows); i++) {
        if (rows[i].suspicion != suspicion)
            continue;
        sum->first = sum->first ? sum->first : &rows[i];
        sum->site_count++;
        sum->count += rows[i].count;
        finding.ns += rows[i].ns;
    }
    if (sum->count < (suspicion == CT_SUSPICION_TINY_MESSAGES ? FLOOD_LEAST_MESSAGES : 1))
        return;
    finding.rank = sum->first->culprit;
    finding.path = sum->first->path.site;
    arrput(analysis->findings, finding);
}

/* Suspicions are listed with the faults first, then floods of messages, which are merely slow, and then advice. */
static enum ct_suspicion place_of(const struct ct_finding *finding)
{
    const struct ct_suspicion_sum *sum = finding->details;
    return finding->kind == CT_FINDING_SUSPICIOUS ? sum->first->suspicion : CT_SUSPICION_TINY_MESSAGES;
}

static int compare_findings(const void *left, const void *right)
{
    const struct ct_finding *a = left, *b = right;
    int order = ct_array_order(place_of(a), place_of(b));
    order = order ? order : ct_array_order(b->gain_ns, a->gain_ns);
    order = order ? order : ct_array_order(b->ns, a->ns);
    order = order ? order : ct_array_order(a->kind, b->kind);
    order = order ? order : ct_array_order(a->rank, b->rank);
    return order ? order : ct_array_order(a->when.begin, b->when.begin);
}

static void complete(const struct ct_steps *steps, struct ct_finding *finding)
{
    if (finding->ranks == NULL && finding->rank >= 0)
        arrput(finding->ranks, finding->rank);
    finding->first_step = finding->last_step = -1;
    if (steps->rows == NULL || finding->when.end <= finding->when.begin)
        return;
    struct ct_window all = ct_steps_window(steps);
    if (finding->when.end <= all.begin || finding->when.begin >= all.end)
        return;
    const struct ct_step_row *last = ct_steps_row_at(steps, finding->when.end - 1);
    finding->first_step = (int64_t)ct_steps_row_at(steps, finding->when.begin)->step;
    finding->last_step = (int64_t)(last->step + last->steps - 1);
}

void ct_findings_judge(struct ct_analysis *analysis)
{
    ct_slowness_find(analysis);
    find_exposed(&analysis->ranks, &analysis->findings);
    ct_gpus_explain(analysis);
    ct_links_reconcile(analysis);
    for (enum ct_suspicion suspicion = 0; suspicion < CT_SUSPICION_COUNT; suspicion++)
        add_suspicion(analysis, suspicion);
    for (size_t i = 0; i < arrlenu(analysis->findings); i++)
        complete(&analysis->steps, &analysis->findings[i]);
    ct_array_sort(analysis->findings, sizeof *analysis->findings, compare_findings);
}

void ct_findings_free(struct ct_analysis *analysis)
{
    for (size_t i = 0; i < arrlenu(analysis->findings); i++)
        arrfree(analysis->findings[i].ranks);
    arrfree(analysis->findings);
    ct_slowness_free(analysis);
}
