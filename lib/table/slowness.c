/* A finding about speed says what it does to the steps, what mending it would save, who loses the time to what, and
 * where the others wait. */
#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/table/findings.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

/* The time goes between `verb` and `object`: "waits 150 ms a step for a core". */
static const struct {
    const char *verb, *object, *advice;
} causes[CT_CAUSE_COUNT] = {
    [CT_CAUSE_UNKNOWN] = {"take", "longer",
                          "Look for extra work there, and check that each rank has a core and a GPU to itself. NVTX "
                          "ranges around the work would show which part is slow."},
    [CT_CAUSE_HOST_COMPUTE] = {"compute", "longer on the host",
                               "Speed that code up or spread its work over the ranks. If the work is the same, check "
                               "the clock and the memory binding of the core."},
    [CT_CAUSE_GPU_COMPUTE] = {"compute", "longer on the GPU",
                              "Give the GPUs equal work, in batch size, sequence length or layers. If it is equal "
                              "already, check the GPU's clocks and who else uses it."},
    [CT_CAUSE_DATA_LOADING] = {"wait", "for the data loader",
                               "Give the loader more workers or a deeper prefetch, and check the speed of the storage "
                               "that it reads."},
    [CT_CAUSE_GARBAGE_COLLECTION] = {"spend", "in Python's garbage collector",
                                     "Call gc.freeze() after start-up, or gc.disable() and then gc.collect() on all "
                                     "ranks in the same step."},
    [CT_CAUSE_FILE_IO] = {"spend", "on file I/O",
                          "Do it in the background or less often, in larger pieces, or shared out over the ranks."},
    [CT_CAUSE_BLOCKED] = {"spend", "asleep or blocked on the host",
                          "Remove the sleep, or find who holds the lock or feeds the pipe, and do that ahead of time."},
    [CT_CAUSE_CPU_CONTENTION] = {"wait", "for a core",
                                 "Give each rank cores of its own: check the launcher's binding, the numbers of "
                                 "threads and loader workers, and other jobs on the host."},
    [CT_CAUSE_NO_PROGRESS] = {"spend", "outside MPI while transfers stand still",
                              "Call MPI_Test now and then during the computation, or turn on the library's progress "
                              "thread."},
    [CT_CAUSE_NETWORK] = {"spend", "more on transfers",
                          "Compare `--table bandwidth` for the slow steps and the others, with --steps. If the sizes "
                          "are the same, look for other traffic on the network."},
    [CT_CAUSE_GPU_THROTTLED] = {"lose", "to a throttled GPU", "Check the GPU's cooling and power limit."},
};

static const char *const role_phrases[CT_ROLE_COUNT] = {
    [CT_ROLE_DATA_PARALLEL] = "the data-parallel group",
    [CT_ROLE_TENSOR_PARALLEL] = "the tensor-parallel group",
    [CT_ROLE_PIPELINE_PARALLEL] = "the pipeline",
    [CT_ROLE_EXPERT_PARALLEL] = "the expert-parallel group",
};

static bool is_known(const struct ct_site *site)
{
    return site != NULL && site->frame_count > 0;
}

static void append_stalls(char **text, const struct ct_finding *finding, const struct ct_slowness *slowness)
{
    uint64_t count = slowness->steps, named = MIN(count, CT_STALLS_NAMED);
    ct_wording_append(text, "Step%s", ct_plural(count));
    for (uint64_t i = 0; i < named; i++)
        ct_wording_append(text, "%s%" PRIu64, i == 0 ? " " : i + 1 == count ? " and " : ", ", slowness->stalled[i]);
    if (count > named)
        ct_wording_append(text, " and %" PRIu64 " more", count - named);
    else if (count == 1 && finding->last_step > finding->first_step)
        ct_wording_append(text, ", or one up to %" PRId64 ",", finding->last_step);
    ct_wording_append(text, " take%s %s; the usual step, %s. ", count == 1 ? "s" : "",
                      ct_figure_time(slowness->step_ns).text, ct_figure_time(slowness->usual_ns).text);
}

static void append_steps(char **text, const struct ct_finding *finding, const struct ct_slowness *slowness)
{
    struct ct_figure step = ct_figure_time(slowness->step_ns), usual = ct_figure_time(slowness->usual_ns);
    if (finding->kind == CT_FINDING_STALL)
        append_stalls(text, finding, slowness);
    else if (slowness->usual_ns >= slowness->step_ns)
        return; /* something else slows the other steps as much */
    else if (slowness->has_end)
        ct_wording_append(text, "Steps %" PRId64 " to %" PRId64 " take %s; the others, %s. ", finding->first_step,
                          finding->last_step, step.text, usual.text);
    else if (slowness->has_onset)
        ct_wording_append(text, "Steps take %s since step %" PRId64 "; before, %s. ", step.text, finding->first_step,
                          usual.text);
    else
        ct_wording_append(text, "Steps take %s, and could take %s. ", step.text, usual.text);
}

static void append_gain(char **text, const struct ct_report *report, const struct ct_finding *finding, bool is_in_steps)
{
    struct ct_window steps = is_in_steps ? ct_steps_window(&report->analysis->steps) : (struct ct_window){0};
    int64_t whole = is_in_steps ? steps.end - steps.begin : report->summary.duration_ns;
    ct_wording_append(text, "Mending this would save %s (%s of the %s time). ", ct_figure_time(finding->gain_ns).text,
                      ct_figure_percent(finding->gain_ns, whole).text, is_in_steps ? "steps'" : "run's");
}

/* The host of all the finding's ranks, if the job has several hosts and they share one. */
static const char *shared_host(const struct ct_report *report, const struct ct_finding *finding)
{
    const struct ct_trace_info *info = ct_trace_info(report->analysis->trace);
    const struct ct_host *host = NULL;
    for (size_t i = 0, next = 0; i < info->process_count && next < arrlenu(finding->ranks); i++) {
        if (info->processes[i].rank != finding->ranks[next])
            continue;
        if (next++ > 0 && host != info->processes[i].host)
            return NULL;
        host = info->processes[i].host;
    }
    return host != NULL && info->host_count > 1 ? host->name : NULL;
}

/* Returns whether the subject is one rank. */
static bool append_subject(char **text, const struct ct_report *report, const struct ct_finding *finding)
{
    const struct ct_slowness *slowness = finding->details;
    if (slowness->moves) {
        ct_wording_append(text, "Each time some rank, not always the same,");
        return true;
    }
    if (slowness->is_of_all_ranks && arrlenu(finding->ranks) != 1) {
        ct_wording_append(text, "All ranks");
        return false;
    }
    if (finding->kind == CT_FINDING_IMBALANCE) {
        ct_wording_append(text, "Work is uneven, with the most on ");
        ct_wording_append_ranks(text, finding->ranks, arrlenu(finding->ranks));
        ct_wording_append(text, ". Against the mean, rank %d", finding->rank);
        return true;
    }
    size_t start = arrlenu(*text) - 1;
    ct_wording_append_ranks(text, finding->ranks, arrlenu(finding->ranks));
    (*text)[start] = (char)toupper((*text)[start]);
    const char *host = shared_host(report, finding);
    if (host != NULL)
        ct_wording_append(text, " (host %s)", host);
    return arrlenu(finding->ranks) == 1;
}

static void append_loss(char **text, const struct ct_finding *finding, bool is_one)
{
    const struct ct_slowness *slowness = finding->details;
    const char *unit = slowness->steps == 0 ? "" : finding->kind != CT_FINDING_STALL ? " a step" : "";
    ct_wording_append(text, " %s%s %s%s %s", causes[finding->cause].verb, is_one ? "s" : "",
                      ct_figure_time(slowness->lost_ns).text, unit, causes[finding->cause].object);
    if (finding->cause == CT_CAUSE_UNKNOWN && slowness->side == CT_SIDE_HOST)
        ct_wording_append(text, " on the host");
    if (slowness->kernel != NULL)
        ct_wording_append(text, ", above all in the kernel %.80s", slowness->kernel->name);
    else if (is_known(slowness->work_path))
        ct_wording_append(text, ", at %s", slowness->work_path->name);
    else if (is_known(slowness->next_path) && slowness->next_path != slowness->wait_path)
        ct_wording_append(text, ", before %s at %s", slowness->next_call->name, slowness->next_path->name);
}

static void append_wait_place(char **text, const struct ct_report *report, const struct ct_slowness *slowness)
{
    ct_wording_append(text, " in %s", slowness->wait_function);
    if (is_known(slowness->wait_path))
        ct_wording_append(text, " at %s", slowness->wait_path->name);
    const struct ct_comm *comm = slowness->wait_comm;
    const char *role = comm != NULL ? role_phrases[report->analysis->roles.roles[comm->index]] : NULL;
    if (role == NULL)
        return;
    struct ct_rank_list members = ct_wording_members(comm);
    ct_wording_append(text, " on %s (", role);
    ct_wording_append_ranks(text, members.ranks, arrlenu(members.ranks));
    ct_wording_append(text, ")");
    arrfree(members.ranks);
    arrfree(members.text);
}

static void word_serialisation(const struct ct_report *report, const struct ct_slowness *slowness,
                               struct ct_finding_row *row)
{
    ct_wording_append(&row->message, "The ranks work in turn, so that even the busiest waits %s a step",
                      ct_figure_time(slowness->lost_ns).text);
    if (slowness->wait_function != NULL)
        append_wait_place(&row->message, report, slowness);
    ct_wording_append(&row->message, ".");
    ct_wording_append(&row->advice, "%s",
                      report->analysis->roles.has_pipeline
                          ? "Fill the pipeline: pass the work on in more and smaller pieces, or interleave the stages."
                          : "Send what the next rank needs before doing the rest of the work, or give each rank "
                            "other work for the time in which it waits.");
}

static void advise(const struct ct_finding *finding, const struct ct_slowness *slowness, struct ct_finding_row *row)
{
    bool is_work = finding->cause <= CT_CAUSE_GPU_COMPUTE;
    if (slowness->range != NULL && is_work)
        ct_wording_append(&row->advice, "Speed up \"%s\" on rank %d, or spread that work over the ranks.", row->range,
                          finding->rank);
    else if (finding->kind == CT_FINDING_IMBALANCE && is_work)
        ct_wording_append(&row->advice, "Share the work out by its cost, such as by cells, particles or tokens, or let "
                                        "the ranks meet less often.");
    else if (slowness->is_of_all_ranks && is_work)
        ct_wording_append(&row->advice, "Find what is different in those steps: `commtrace diff` compares two ranges "
                                        "of steps.");
    else if (finding->cause == CT_CAUSE_UNKNOWN && slowness->wait_kind == CT_EDGE_LATE_RECEIVER)
        ct_wording_append(&row->advice, "Post the receives of rank %d earlier, or give it less to do.", finding->rank);
    else
        ct_wording_append(&row->advice, "%s", causes[finding->cause].advice);
}

void ct_findings_word_slowness(const struct ct_report *report, const struct ct_finding *finding,
                               struct ct_finding_row *row)
{
    const struct ct_slowness *slowness = finding->details;
    row->side = slowness->side == CT_SIDE_HOST ? "host" : slowness->side == CT_SIDE_GPU ? "gpu" : NULL;
    row->function = slowness->wait_function;
    row->site = slowness->wait_path != NULL ? slowness->wait_path->name : finding->path ? finding->path->name : NULL;
    row->range = slowness->range != NULL ? slowness->range->name : NULL;
    if (slowness->hidden_ns > 0) {
        ct_wording_append(&row->message, "A slower rank hides this. Once that is mended, mending this would save %s. ",
                          ct_figure_time(slowness->hidden_ns).text);
    } else {
        if (slowness->steps > 0)
            append_steps(&row->message, finding, slowness);
        append_gain(&row->message, report, finding, slowness->steps > 0);
    }
    if (finding->kind == CT_FINDING_SERIALISATION) {
        word_serialisation(report, slowness, row);
        return;
    }

    bool is_one = append_subject(&row->message, report, finding);
    append_loss(&row->message, finding, is_one);
    if (slowness->wait_function != NULL && slowness->hidden_ns == 0) {
        ct_wording_append(&row->message, ", and the others wait for %s", is_one ? "it" : "them");
        append_wait_place(&row->message, report, slowness);
    }
    ct_wording_append(&row->message, ".");
    if (slowness->range != NULL)
        ct_wording_append(&row->message, " Rank %d works %s longer than the others in the NVTX range \"%s\".",
                          finding->rank, ct_figure_time(slowness->range_ns).text, row->range);
    advise(finding, slowness, row);
}
