/* The words of findings about links and GPUs. They name hosts, GPUs and adapters as an operator knows them. */
#include <inttypes.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/table/findings.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

#define MOST_HOSTS_NAMED 4

static void append_end(char **text, const struct ct_process *process)
{
    ct_wording_append(text, "rank %d (on %s)", process->rank, process->host->name);
}

static const char *direction_of(const struct ct_link_fault *fault)
{
    return fault->in_both_directions ? "from and to" : fault->sender != NULL ? "from" : "to";
}

static void append_hosts(char **text, const struct ct_comm *comm)
{
    const struct ct_host *named[MOST_HOSTS_NAMED];
    size_t count = 0;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_host *host = comm->members[i].process->host;
        bool is_new = true;
        for (size_t j = 0; j < count; j++)
            is_new &= named[j] != host;
        if (is_new && count == MOST_HOSTS_NAMED) {
            ct_wording_append(text, " and more");
            return;
        }
        if (is_new) {
            ct_wording_append(text, "%s%s", count > 0 ? ", " : "", host->name);
            named[count++] = host;
        }
    }
}

static void append_comm(char **text, const struct ct_comm *comm)
{
    struct ct_rank_list members = ct_wording_members(comm);
    ct_wording_append(text, "A link within %s (", comm->name);
    ct_wording_append_ranks(text, members.ranks, arrlenu(members.ranks));
    ct_wording_append(text, ", on ");
    append_hosts(text, comm);
    ct_wording_append(text, ") is slow");
    arrfree(members.ranks);
    arrfree(members.text);
}

static void append_subject(char **text, const struct ct_link_fault *fault)
{
    const struct ct_process *own = fault->sender != NULL ? fault->sender : fault->receiver;
    bool is_both = fault->in_both_directions;
    bool is_pair = fault->sender != NULL && fault->receiver != NULL;
    if (fault->scope == CT_SCOPE_LINK && is_pair) {
        ct_wording_append(text, is_both ? "The link between " : "The link from ");
        append_end(text, fault->sender);
        ct_wording_append(text, is_both ? " and " : " to ");
        append_end(text, fault->receiver);
        ct_wording_append(text, !is_both                 ? " is slow"
                                : fault->worst.is_shared ? " is slow in one direction or both"
                                                         : " is slow in both directions");
    } else if ((fault->scope == CT_SCOPE_INTO || fault->scope == CT_SCOPE_RANK) && own != NULL) {
        ct_wording_append(text, fault->scope == CT_SCOPE_INTO ? "At least one link %s " : "Every link %s ",
                          direction_of(fault));
        append_end(text, own);
        ct_wording_append(text, " is slow");
    } else if (fault->scope == CT_SCOPE_HOST && own != NULL) {
        ct_wording_append(text, "Every link %s host %s is slow", direction_of(fault), own->host->name);
    } else if (fault->scope == CT_SCOPE_HOSTS && is_pair) {
        ct_wording_append(text, "Every link %s host %s %s host %s is slow", is_both ? "between" : "from",
                          fault->sender->host->name, is_both ? "and" : "to", fault->receiver->host->name);
    } else if (fault->scope == CT_SCOPE_COMM) {
        append_comm(text, fault->comm);
    } else if (fault->scope == CT_SCOPE_MANY) {
        ct_wording_append(text, "%zu links with no host in common are slow", fault->link_count);
    } else {
        ct_wording_append(text, "The whole network became slow");
    }
}

static void append_measure(char **text, const struct ct_report *report, const struct ct_finding *finding)
{
    const struct ct_link_fault *fault = finding->details;
    const struct ct_suspect *worst = &fault->worst;
    if (worst->is_a_part && finding->first_step >= 0)
        ct_wording_append(text, " in steps %" PRId64 " to %" PRId64, finding->first_step, finding->last_step);
    else if (worst->is_a_part)
        ct_wording_append(text, " from %s to %s of the run", ct_figure_time(fault->when.begin).text,
                          ct_figure_time(MIN(fault->when.end, report->summary.duration_ns)).text);
    double rate = 1e9 * worst->bytes / worst->ns;
    ct_wording_append(text, ": %s moves %s, where %s %s.", worst->example->function->name,
                      ct_figure_rate(rate, "B/s").text,
                      fault->scope == CT_SCOPE_FABRIC ? "it otherwise moves"
                      : fault->scope == CT_SCOPE_COMM ? "like communicators move"
                                                      : "like links move",
                      ct_figure_rate(1e9 * worst->bytes / worst->expected_ns, "B/s").text);
}

static uint64_t traffic_of(const struct ct_health *port)
{
    return port->gain[CT_GAUGE_SENT] + port->gain[CT_GAUGE_RECEIVED];
}

/* The ports that carried a good part of their host's traffic. */
static bool is_in_use(const struct ct_health *healths, const struct ct_health *port)
{
    for (size_t i = 0; i < arrlenu(healths); i++) {
        if (healths[i].host == port->host && traffic_of(&healths[i]) / 100 > traffic_of(port))
            return false;
    }
    return port->instrument.kind == CT_INSTRUMENT_PORT && traffic_of(port) > 0;
}

/* Of the ports with the same name on all hosts, and of those that differ only in a number, as mlx5_0 and mlx5_1. */
static uint64_t highest_speed(const struct ct_health *healths, const struct ct_health *port)
{
    uint64_t speed = 0;
    size_t length = strcspn(port->instrument.name, "0123456789");
    for (size_t i = 0; i < arrlenu(healths); i++) {
        if (strncmp(healths[i].instrument.name, port->instrument.name, length) == 0 &&
            traffic_of(&healths[i]) >= traffic_of(port) / 100)
            speed = MAX(speed, healths[i].most[CT_GAUGE_PORT_SPEED]);
    }
    return speed;
}

static bool append_port_troubles(char **text, const struct ct_health *healths, const struct ct_health *port,
                                 const char *host)
{
    static const enum ct_gauge troubles[] = {CT_GAUGE_LINK_DOWNS, CT_GAUGE_PORT_ERRORS, CT_GAUGE_DISCARDS};
    char *said = NULL;
    uint64_t speed = port->least[CT_GAUGE_PORT_SPEED], highest = highest_speed(healths, port);
    if (ct_health_has(port, CT_GAUGE_PORT_SPEED) && speed < highest)
        ct_wording_append(&said, ", a speed of %g Gbit/s in place of %g", (double)speed / 1e3, (double)highest / 1e3);
    for (size_t i = 0; i < CT_LENGTH(troubles); i++) {
        if (port->gain[troubles[i]] > 0)
            ct_wording_append(&said, ", %s: %s", ct_gauges[troubles[i]].name,
                              ct_figure_count(port->gain[troubles[i]]).text);
    }
    bool has_troubles = said != NULL;
    if (has_troubles)
        ct_wording_append(text, " Port %s of %s shows %s.", port->instrument.name, host, said + 2);
    arrfree(said);
    return has_troubles;
}

/* Adds "the adapter eth0 of HOST" to the advice, and what is wrong with the host's ports to the message. */
static void append_adapter(const struct ct_report *report, const struct ct_host *host, struct ct_finding_row *row)
{
    const struct ct_health *healths = report->analysis->gpus.healths, *troubled = NULL, *used = NULL;
    size_t used_count = 0;
    for (const struct ct_health *port = healths; port != healths + arrlen(healths); port++) {
        if (port->host != host->index || !is_in_use(healths, port))
            continue;
        used = port;
        used_count++;
        if (append_port_troubles(&row->message, healths, port, host->name))
            troubled = port;
    }
    const struct ct_health *named = troubled != NULL ? troubled : used_count == 1 ? used : NULL;
    ct_wording_append(&row->advice, "the adapter %s%sof %s", named ? named->instrument.name : "", named ? " " : "",
                      host->name);
}

static void advise_on_link(const struct ct_report *report, const struct ct_link_fault *fault,
                           struct ct_finding_row *row)
{
    const struct ct_process *own = fault->sender != NULL ? fault->sender : fault->receiver;
    const struct ct_process *other =
        fault->receiver != NULL && fault->receiver->host != own->host ? fault->receiver : NULL;
    bool is_pair = fault->scope == CT_SCOPE_LINK || fault->scope == CT_SCOPE_HOSTS;
    if (own == NULL) {
        ct_wording_append(&row->advice, fault->scope == CT_SCOPE_COMM
                                            ? "Look at the hosts of that communicator."
                                            : "Look for a full or failing switch, and for other jobs' traffic.");
    } else if (fault->worst.is_within_host || (is_pair && other == NULL)) {
        ct_wording_append(&row->advice, "Look at what joins these ranks within %s, and at where they are bound.",
                          own->host->name);
    } else {
        ct_wording_append(&row->advice, "Check ");
        append_adapter(report, own->host, row);
        ct_wording_append(&row->advice, other != NULL ? ", " : " and its cable, or run without that host.");
        if (other != NULL) {
            append_adapter(report, other->host, row);
            ct_wording_append(&row->advice, " and the route between them.");
        }
    }
    ct_wording_append(&row->advice, " `commtrace-bench pairs` times every link.");
}

void ct_findings_word_slow_link(const struct ct_report *report, const struct ct_finding *finding,
                                struct ct_finding_row *row)
{
    const struct ct_link_fault *fault = finding->details;
    row->function = fault->worst.example->function->name;
    row->site = finding->path != NULL ? finding->path->name : NULL;
    append_subject(&row->message, fault);
    append_measure(&row->message, report, finding);
    advise_on_link(report, fault, row);
}

static const char *reason_of(uint64_t reasons)
{
    return reasons & (CT_THROTTLE_HEAT | CT_THROTTLE_GREAT_HEAT) ? "by heat"
           : reasons & CT_THROTTLE_POWER_BRAKE                   ? "by its power supply"
           : reasons & CT_THROTTLE_HARDWARE                      ? "by heat or its power supply"
           : reasons & CT_THROTTLE_POWER_LIMIT                   ? "by its power limit"
                                                                 : "by a setting";
}

static void append_throttling(char **text, const struct ct_gpu *gpu)
{
    const struct ct_health *health = gpu->health;
    bool has_faster_peers = gpu->peers_clock > health->busy_clock;
    ct_wording_append(text, "; is throttled %s for %s of its busy time, to %.0f MHz", reason_of(health->reasons),
                      ct_figure_percent(health->throttled_readings, health->busy_readings).text,
                      health->throttled_clock);
    if (has_faster_peers || health->most[CT_GAUGE_MOST_SM_CLOCK] > 0)
        ct_wording_append(text, has_faster_peers ? " where its peers have %.0f" : " of %.0f",
                          has_faster_peers ? gpu->peers_clock : (double)health->most[CT_GAUGE_MOST_SM_CLOCK]);
    if (ct_health_has(health, CT_GAUGE_TEMPERATURE))
        ct_wording_append(text, ", at up to %" PRIu64 " C", health->most[CT_GAUGE_TEMPERATURE]);
}

static char *list_readings(const struct ct_gpu *gpu)
{
    const struct ct_health *health = gpu->health;
    char *text = NULL;
    if (gpu->symptoms & CT_SYMPTOM_XID) {
        ct_wording_append(&text, "; reported Xid %" PRIu64, health->xid);
        if (ct_xid_meaning(health->xid) != NULL)
            ct_wording_append(&text, " (%s)", ct_xid_meaning(health->xid));
    }
    if (gpu->symptoms & CT_SYMPTOM_UNCORRECTED)
        ct_wording_append(&text, "; had %s uncorrected ECC error%s",
                          ct_figure_count(health->gain[CT_GAUGE_UNCORRECTED_ERRORS]).text,
                          ct_plural(health->gain[CT_GAUGE_UNCORRECTED_ERRORS]));
    if (gpu->symptoms & CT_SYMPTOM_CORRECTED)
        ct_wording_append(&text, "; corrected %s ECC errors",
                          ct_figure_count(health->gain[CT_GAUGE_CORRECTED_ERRORS]).text);
    if (gpu->symptoms & CT_SYMPTOM_THROTTLED)
        append_throttling(&text, gpu);
    if (gpu->symptoms & CT_SYMPTOM_NARROW_PCIE)
        ct_wording_append(&text, "; has %" PRIu64 " of its %" PRIu64 " PCIe lanes", health->most[CT_GAUGE_PCIE_WIDTH],
                          health->most[CT_GAUGE_MOST_PCIE_WIDTH]);
    if (gpu->symptoms & CT_SYMPTOM_NVLINK_DOWN)
        ct_wording_append(&text, "; has %" PRIu64 " of %" PRIu64 " NVLinks up", health->least[CT_GAUGE_NVLINKS],
                          gpu->peers_nvlinks);
    return text;
}

static char *list_symptoms(const struct ct_gpu *gpu)
{
    char *text = gpu->health != NULL ? list_readings(gpu) : NULL;
    if (gpu->symptoms & CT_SYMPTOM_SLOW_KERNELS)
        ct_wording_append(&text, "; takes %.2f times as long as its peers for the same kernels",
                          gpu->ns / gpu->peers_ns);
    if (gpu->symptoms & CT_SYMPTOM_SHARED)
        ct_wording_append(&text, "; also runs processes that are not part of this trace");
    return text;
}

void ct_findings_word_sick_gpu(const struct ct_report *report, const struct ct_finding *finding,
                               struct ct_finding_row *row)
{
    (void)report;
    const struct ct_gpu *gpu = finding->details;
    const struct ct_instrument *instrument = gpu->health != NULL ? &gpu->health->instrument : NULL;
    char *symptoms = list_symptoms(gpu);
    ct_wording_append(&row->message, "%s of %s (PCI %s%s%s; ", instrument ? instrument->name : "A GPU", gpu->host->name,
                      gpu->device.address, instrument && instrument->uuid[0] ? ", " : "",
                      instrument ? instrument->uuid : "");
    ct_wording_append_ranks(&row->message, finding->ranks, arrlenu(finding->ranks));
    ct_wording_append(&row->message, ")%s.", symptoms + 1);
    arrfree(symptoms);

    if (gpu->health != NULL && (gpu->symptoms & (CT_SYMPTOM_XID | CT_SYMPTOM_UNCORRECTED))) {
        row->severity = "fault";
        ct_wording_append(&row->advice, "Doubt what it computed from %s on. ",
                          ct_figure_time(gpu->health->error_time).text);
    }
    if (gpu->symptoms == (CT_SYMPTOM_SHARED | CT_SYMPTOM_SLOW_KERNELS))
        ct_wording_append(&row->advice, "Give the job that GPU to itself. ");
    else
        ct_wording_append(&row->advice, "Run without that GPU, and tell the operators. ");
    ct_wording_append(&row->advice, "On %s, `nvidia-smi -q -i %s` tells more.", gpu->host->name, gpu->device.address);
}
