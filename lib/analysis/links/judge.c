/* Makes the findings about links. */
#include <sys/param.h>

#include "lib/analysis/analysis.h"
#include "lib/analysis/hang/hang.h"
#include "lib/analysis/links/rows.h"
#include "lib/analysis/links/traffic.h"
#include "lib/base/memory.h"

/* A rank is starved if it has no core for this share of the time in which it wants one. */
#define STARVED_SHARE 0.1

/* A rank that catches up sends and receives at once, which may slow its links by up to this factor, or
 * by more at a small share of what its lateness costs. */
#define CATCHING_UP_FACTOR 3
#define CATCHING_UP_SHARE 0.1

/* A slow link explains another finding whose gain is no more than so many times its own. */
#define EXPLAINS_UP_TO 1.5

/* A link that loses less than the first share of the run, and holds the run up by less than the second, is noise. */
#define MINOR_LOSS 0.02
#define MINOR_GAIN 0.002

/* Where NCCL's proxy has measured a link, the kernels' times can only blur that. */
static void drop_measured_messages(struct ct_links *links)
{
    const struct ct_process *processes = links->scope->info->processes;
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(links->timings); i++) {
        const struct ct_timing *timing = &links->timings[i];
        if (timing->method != CT_BY_MESSAGES || timing->needs_cores ||
            !ct_map_get(&links->sums,
                        (struct ct_key){(uint64_t)processes[timing->from].rank, (uint64_t)processes[timing->to].rank}))
            links->timings[count++] = *timing;
    }
    arrsetlen(links->timings, count);
}

static int64_t run_ns(const struct ct_scope *scope)
{
    return MIN(scope->window.end, scope->info->duration) - MAX(scope->window.begin, 0);
}

static void find_faults(struct ct_links *links)
{
    const struct ct_trace_info *info = links->scope->info;
    bool *is_starved = ct_memory_allocate(info->process_count, sizeof *is_starved);
    for (size_t i = 0; i < info->process_count; i++)
        is_starved[i] = (double)links->cores[i].waiting_ns > STARVED_SHARE * (double)links->cores[i].wanted_ns;
    const struct ct_suspect_context context = {is_starved, run_ns(links->scope)};

    struct ct_suspect *suspects = ct_suspects_find(links->timings, &context);
    struct ct_suspect all;
    bool is_common = ct_suspects_find_common(links->timings, suspects, &context, &all);
    if (suspects != NULL)
        links->faults = ct_link_faults_find(info, suspects);
    if (is_common)
        arrput(links->faults, ct_link_fault_of_fabric(&all));
    arrfree(suspects);
    free(is_starved);
}

static void add_ranks(const struct ct_trace_info *info, const uint32_t *processes, const struct ct_host *host,
                      int32_t **ranks)
{
    for (size_t i = 0; i < arrlenu(processes); i++) {
        if (host == NULL || info->processes[processes[i]].host == host)
            arrput(*ranks, info->processes[processes[i]].rank);
    }
}

/* Of a larger communicator, most members are innocent. */
static int32_t *ranks_of(const struct ct_trace_info *info, const struct ct_link_fault *fault)
{
    const struct ct_process *own = fault->sender != NULL ? fault->sender : fault->receiver;
    int32_t *ranks = NULL;
    if (fault->scope == CT_SCOPE_RANK || fault->scope == CT_SCOPE_INTO) {
        arrput(ranks, own->rank);
    } else if (fault->comm == NULL || fault->comm->size == 2) {
        add_ranks(info, fault->senders, fault->scope == CT_SCOPE_HOST ? own->host : NULL, &ranks);
        add_ranks(info, fault->receivers, fault->scope == CT_SCOPE_HOST ? own->host : NULL, &ranks);
    }
    if (ranks != NULL)
        ct_hang_ranks_settle(ranks);
    return ranks;
}

/* The replay brings the transfers down to those of other links or other times. A collective that was slow throughout
 * has no such model, and comes down to the typical link's rate. That would also save whatever else the collective does,
 * so the gain is no more than what the link itself lost. */
static int64_t gain_of(const struct ct_analysis *analysis, const struct ct_link_fault *fault)
{
    const struct ct_suspect *worst = &fault->worst;
    struct ct_window *windows = NULL;
    if (worst->is_a_part)
        arrput(windows, fault->when);
    struct ct_change change = {CT_CHANGE_TRANSFERS, .subject = {fault->senders, windows}, .receivers = fault->receivers,
                               .gain_ns = CT_GAIN_UNKNOWN};
    if (worst->method != CT_BY_TRANSFERS || worst->is_a_part)
        ct_replay_gains(&analysis->replay, &change, 1);
    if (change.gain_ns == CT_GAIN_UNKNOWN) {
        change.bytes_per_second = 1e9 * worst->bytes / worst->expected_ns;
        ct_replay_gains(&analysis->replay, &change, 1);
        change.gain_ns = MIN(change.gain_ns, (int64_t)MIN(fault->excess_ns, 1e18));
    }
    arrfree(windows);
    return change.gain_ns;
}

static struct ct_finding describe(const struct ct_analysis *analysis, const struct ct_link_fault *fault)
{
    const struct ct_trace_info *info = analysis->scope.info;
    const struct ct_timing *example = fault->worst.example;
    const struct ct_process *chief = fault->sender != NULL ? fault->sender : fault->receiver;
    struct ct_finding finding = {CT_FINDING_SLOW_LINK,
                                 CT_CAUSE_NETWORK,
                                 .ranks = ranks_of(info, fault),
                                 .ns = (int64_t)MIN(fault->excess_ns, 1e18),
                                 .gain_ns = gain_of(analysis, fault),
                                 .when = fault->when,
                                 .path =
                                     ct_site_find(analysis->trace, &info->processes[example->process], example->site),
                                 .details = fault};
    finding.rank = chief != NULL ? chief->rank : finding.ranks != NULL ? finding.ranks[0] : -1;
    return finding;
}

static bool is_minor(const struct ct_scope *scope, const struct ct_finding *finding)
{
    double run = (double)run_ns(scope);
    return finding->gain_ns >= 0 && (double)finding->gain_ns < MINOR_GAIN * run &&
           (double)finding->ns < MINOR_LOSS * run;
}

void ct_links_judge(void *whole, struct ct_analysis *analysis)
{
    struct ct_links *links = whole;
    for (enum ct_link_method method = 0; method < CT_LINK_METHOD_COUNT; method++) {
        ct_ends_settle(&links->ends[method]);
        ct_timings_add(links->scope->info, &links->ends[method], method, &links->timings);
        ct_ends_close(&links->ends[method]);
    }
    drop_measured_messages(links);
    ct_timings_compare(links->timings);
    find_faults(links);
    links->rows = ct_link_rows_list(links, &analysis->matrix);
    if (analysis->profile.counts.dropped_calls == 0)
        ct_traffic_correct(links, &analysis->matrix);
    for (size_t i = 0; i < arrlenu(links->faults); i++) {
        struct ct_finding finding = describe(analysis, &links->faults[i]);
        if (is_minor(links->scope, &finding))
            arrfree(finding.ranks);
        else
            arrput(analysis->findings, finding);
    }
}

static int64_t worth_of(const struct ct_finding *finding)
{
    return finding->gain_ns >= 0 ? finding->gain_ns : finding->ns;
}

static bool coincide(const struct ct_finding *link, const struct ct_finding *other)
{
    if (other->when.end <= other->when.begin || link->when.end <= link->when.begin)
        return true;
    return 2 * (MIN(link->when.end, other->when.end) - MAX(link->when.begin, other->when.begin)) >=
           other->when.end - other->when.begin;
}

static bool has_rank(const struct ct_finding *finding, int32_t rank)
{
    return rank >= 0 && (finding->rank == rank || ct_hang_ranks_have(finding->ranks, rank));
}

static bool share_a_rank(const struct ct_finding *link, const struct ct_finding *other)
{
    for (size_t i = 0; i < arrlenu(link->ranks); i++) {
        if (has_rank(other, link->ranks[i]))
            return true;
    }
    return false;
}

/* What has a cause in the ranks' own work stands beside a slow link. */
static bool follows_from_link(const struct ct_finding *other, const struct ct_finding *link)
{
    bool is_of_network = other->cause == CT_CAUSE_NETWORK;
    return (other->kind <= CT_FINDING_STALL || other->kind == CT_FINDING_EXPOSED_COMMUNICATION) &&
           (is_of_network || other->cause == CT_CAUSE_UNKNOWN) && coincide(link, other) &&
           (double)worth_of(other) <= (is_of_network ? 2 : 1) * EXPLAINS_UP_TO * (double)worth_of(link);
}

static bool follows_from_rank(const struct ct_finding *link, const struct ct_finding *other)
{
    const struct ct_suspect *worst = &((const struct ct_link_fault *)link->details)->worst;
    if (other->kind != CT_FINDING_STRAGGLER || !share_a_rank(link, other) || !coincide(other, link))
        return false;
    return (double)worth_of(link) <
           (worst->factor < CATCHING_UP_FACTOR ? 1 : CATCHING_UP_SHARE) * (double)worth_of(other);
}

static bool is_consequence(const struct ct_finding *findings, const struct ct_finding *finding)
{
    for (const struct ct_finding *other = findings; other != findings + arrlen(findings); other++) {
        if (finding->kind == CT_FINDING_SLOW_LINK
                ? follows_from_rank(finding, other)
                : other->kind == CT_FINDING_SLOW_LINK && follows_from_link(finding, other) &&
                      !follows_from_rank(other, finding))
            return true;
    }
    return false;
}

void ct_links_reconcile(struct ct_analysis *analysis)
{
    for (size_t i = arrlenu(analysis->findings); analysis->links.faults != NULL && i-- > 0;) {
        if (is_consequence(analysis->findings, &analysis->findings[i])) {
            arrfree(analysis->findings[i].ranks);
            arrdel(analysis->findings, i);
        }
    }
}
