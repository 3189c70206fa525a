#include "lib/analysis/links/gpus.h"

#include <sys/param.h>

#include "lib/analysis/analysis.h"
#include "lib/analysis/links/kernels.h"
#include "lib/base/memory.h"

/* A sound GPU corrects an error now and then. */
#define MANY_CORRECTED 100

/* Throttling counts from so many readings, which are also this share of those in which the GPU was busy. */
#define LEAST_READINGS 2
#define LEAST_THROTTLED_SHARE 0.1

/* Any GPU under load runs into its power limit. That counts if its clock is this far below its peers', or, without any,
 * below its highest. */
#define BELOW_PEERS 0.9
#define BELOW_HIGHEST 0.6
#define UNWELL_REASONS (CT_THROTTLE_HARDWARE | CT_THROTTLE_HEAT | CT_THROTTLE_GREAT_HEAT | CT_THROTTLE_POWER_BRAKE)

/* More work makes some kernels longer, and changes the blocks of others. A sick GPU runs the same ones, and nearly all
 * of them slower. */
#define SLOW_KERNELS_FACTOR 1.15
#define MOST_KERNELS 0.75
#define LEAST_KINDS 3
#define LEAST_LOST_NS 50e6

#define MOST_FINDINGS 16

static void open_gpus(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_gpus *gpus = self;
    const struct ct_trace_info *info = scope->info;
    gpus->scope = scope;
    gpus->is_whole = self == whole;
    gpus->users = gpus->is_whole ? ct_memory_allocate(info->process_count, sizeof *gpus->users)
                                 : ((struct ct_gpus *)whole)->users;
    for (size_t i = 0; gpus->is_whole && i < info->process_count; i++) {
        if (info->processes[i].task != ct_trace_team(scope->trace)->task)
            continue;
        gpus->users[i].devices = ct_process_devices(scope->trace, &info->processes[i]);
        gpus->users[i].healths = ct_process_health(scope->trace, &info->processes[i], scope->window);
    }
}

static void close_gpus(void *self)
{
    struct ct_gpus *gpus = self;
    if (!gpus->is_whole)
        return;
    for (size_t i = 0; i < gpus->scope->info->process_count; i++) {
        ct_map_free_all(&gpus->users[i].kernels);
        arrfree(gpus->users[i].devices);
        arrfree(gpus->users[i].healths);
    }
    for (size_t i = 0; i < arrlenu(gpus->gpus); i++)
        arrfree(gpus->gpus[i].processes);
    arrfree(gpus->gpus);
    arrfree(gpus->healths);
    free(gpus->users);
}

static void take_events(void *part, const struct ct_batch *batch)
{
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        if (event->kind == CT_EVENT_GPU)
            ct_kernels_add(&((struct ct_gpus *)part)->users[batch->process->index], event);
}

static void move(void *whole, uint32_t process, struct ct_wire *wire)
{
    struct ct_gpu_user *user = &((struct ct_gpus *)whole)->users[process];
    CT_WIRE_ARRAY(wire, user->devices);
    CT_WIRE_ARRAY(wire, user->healths);
    ct_kernels_move(user, wire);
}

static struct ct_key key_of(uint32_t host, const char *address)
{
    return ct_key_of(address, strlen(address), host);
}

static void finish(void *whole)
{
    struct ct_gpus *gpus = whole;
    const struct ct_trace_info *info = gpus->scope->info;
    struct ct_map places = {0}; /* of the GPUs */
    for (uint32_t i = 0; i < info->process_count; i++) {
        const struct ct_gpu_user *user = &gpus->users[i];
        for (size_t j = 0; j < arrlenu(user->healths); j++)
            arrput(gpus->healths, user->healths[j]);
        for (size_t j = 0; j < arrlenu(user->devices); j++) {
            const struct ct_host *host = info->processes[i].host;
            size_t *place = ct_map_obtain(&places, key_of(host->index, user->devices[j].address), sizeof *place);
            if (*place == 0) {
                arrput(gpus->gpus, ((struct ct_gpu){host, user->devices[j], .health = NULL}));
                *place = arrlenu(gpus->gpus);
            }
            arrput(gpus->gpus[*place - 1].processes, i);
        }
    }
    for (const struct ct_health *health = gpus->healths; health != gpus->healths + arrlen(gpus->healths); health++) {
        const size_t *place = ct_map_get(&places, key_of(health->host, health->instrument.address));
        struct ct_gpu *gpu =
            place != NULL && health->instrument.kind == CT_INSTRUMENT_GPU ? &gpus->gpus[*place - 1] : NULL;
        if (gpu != NULL && (gpu->health == NULL || health->readings > gpu->health->readings))
            gpu->health = health;
    }
    ct_map_free_all(&places);
    ct_kernels_compare(gpus->users, gpus->gpus);
}

static int compare_reals(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* What the GPUs of one model come to. */
struct peers {
    const char *model;
    double *clocks, *nvlinks; /* sorted stb_ds arrays */
};

static struct peers find_peers(const struct ct_gpu *gpus, const char *model)
{
    struct peers peers = {.model = model};
    for (const struct ct_gpu *gpu = gpus; gpu != gpus + arrlen(gpus); gpu++) {
        if (gpu->health == NULL || strcmp(gpu->health->instrument.model, model) != 0)
            continue;
        if (gpu->health->busy_readings > 0)
            arrput(peers.clocks, gpu->health->busy_clock);
        arrput(peers.nvlinks, (double)gpu->health->most[CT_GAUGE_NVLINKS]);
    }
    ct_array_sort(peers.clocks, sizeof(double), compare_reals);
    ct_array_sort(peers.nvlinks, sizeof(double), compare_reals);
    return peers;
}

static void free_peers(struct peers *peers)
{
    arrfree(peers->clocks);
    arrfree(peers->nvlinks);
}

static bool is_throttled(const struct ct_gpu *gpu)
{
    const struct ct_health *health = gpu->health;
    if (health->throttled_readings < MAX(LEAST_READINGS, LEAST_THROTTLED_SHARE * health->busy_readings))
        return false;
    if ((health->reasons & UNWELL_REASONS) ||
        (gpu->peers_clock > 0 && health->busy_clock < BELOW_PEERS * gpu->peers_clock))
        return true;
    return health->throttled_clock < BELOW_HIGHEST * (double)health->most[CT_GAUGE_MOST_SM_CLOCK];
}

static uint32_t read_symptoms(struct ct_gpu *gpu, const struct peers *peers)
{
    const struct ct_health *health = gpu->health;
    gpu->peers_clock = arrlen(peers->clocks) > 1 ? peers->clocks[arrlen(peers->clocks) / 2] : 0;
    gpu->peers_nvlinks = peers->nvlinks != NULL ? (uint64_t)peers->nvlinks[arrlen(peers->nvlinks) / 2] : 0;
    gpu->peers_nvlinks = MAX(gpu->peers_nvlinks, health->most[CT_GAUGE_NVLINKS]);
    bool is_narrow = ct_health_has(health, CT_GAUGE_PCIE_WIDTH) && health->most[CT_GAUGE_PCIE_WIDTH] > 0 &&
                     health->busy_readings > 0 &&
                     health->most[CT_GAUGE_PCIE_WIDTH] < health->most[CT_GAUGE_MOST_PCIE_WIDTH];
    bool lacks_nvlinks = ct_health_has(health, CT_GAUGE_NVLINKS) && health->most[CT_GAUGE_NVLINKS] > 0 &&
                         health->least[CT_GAUGE_NVLINKS] < gpu->peers_nvlinks;
    return (ct_xid_is_of_hardware(health->xid) ? CT_SYMPTOM_XID : 0) |
           (health->gain[CT_GAUGE_UNCORRECTED_ERRORS] > 0 ? CT_SYMPTOM_UNCORRECTED : 0) |
           (health->gain[CT_GAUGE_CORRECTED_ERRORS] >= MANY_CORRECTED ? CT_SYMPTOM_CORRECTED : 0) |
           (is_throttled(gpu) ? CT_SYMPTOM_THROTTLED : 0) | (is_narrow ? CT_SYMPTOM_NARROW_PCIE : 0) |
           (lacks_nvlinks ? CT_SYMPTOM_NVLINK_DOWN : 0) |
           (2 * health->shared_readings > MAX(health->readings, LEAST_READINGS) ? CT_SYMPTOM_SHARED : 0);
}

/* With a reason for it in the readings, fewer kernels are proof enough. */
static bool has_slow_kernels(const struct ct_gpu *gpu)
{
    if (gpu->ns < SLOW_KERNELS_FACTOR * gpu->peers_ns || gpu->ns - gpu->peers_ns < LEAST_LOST_NS)
        return false;
    return (gpu->symptoms & (CT_SYMPTOM_THROTTLED | CT_SYMPTOM_SHARED)) ||
           (gpu->kind_count >= LEAST_KINDS && gpu->slow_kind_count >= MOST_KERNELS * gpu->kind_count &&
            gpu->ns >= MOST_KERNELS * gpu->compute_ns);
}

static struct ct_finding describe(const struct ct_analysis *analysis, const struct ct_gpu *gpu)
{
    const struct ct_trace_info *info = analysis->scope.info;
    bool is_throttled = gpu->symptoms & CT_SYMPTOM_THROTTLED, is_slow = gpu->symptoms & CT_SYMPTOM_SLOW_KERNELS;
    struct ct_finding finding = {CT_FINDING_SICK_GPU,
                                 is_throttled ? CT_CAUSE_GPU_THROTTLED
                                 : is_slow    ? CT_CAUSE_GPU_COMPUTE
                                              : CT_CAUSE_UNKNOWN,
                                 info->processes[gpu->processes[0]].rank,
                                 .ns = is_slow ? (int64_t)MIN(gpu->ns - gpu->peers_ns, 1e18) : 0,
                                 .gain_ns = CT_GAIN_UNKNOWN,
                                 .details = gpu};
    for (size_t i = 0; i < arrlenu(gpu->processes); i++)
        arrput(finding.ranks, info->processes[gpu->processes[i]].rank);
    if (is_throttled)
        finding.when = gpu->health->throttled;
    else if (gpu->symptoms & (CT_SYMPTOM_XID | CT_SYMPTOM_UNCORRECTED))
        finding.when = (struct ct_window){gpu->health->error_time, info->duration};
    else if (is_slow)
        finding.when = (struct ct_window){0, info->duration};
    struct ct_change change = {CT_CHANGE_WORK, CT_SIDE_GPU, .subject.processes = gpu->processes};
    if ((is_throttled || is_slow) && gpu->compute_ns > 0 && arrlenu(gpu->processes) < info->process_count) {
        ct_replay_gains(&analysis->replay, &change, 1);
        finding.gain_ns = change.gain_ns;
    }
    return finding;
}

static bool is_selected(const struct ct_analysis *analysis, const struct ct_gpu *gpu)
{
    for (size_t i = 0; i < arrlenu(gpu->processes); i++) {
        if (ct_selector_has_process(&analysis->selector, &analysis->scope.info->processes[gpu->processes[i]]))
            return true;
    }
    return false;
}

static void judge(void *whole, struct ct_analysis *analysis)
{
    struct ct_gpus *gpus = whole;
    struct peers peers = {0};
    size_t count = 0;
    for (struct ct_gpu *gpu = gpus->gpus; gpu != gpus->gpus + arrlen(gpus->gpus); gpu++) {
        if (gpu->health != NULL && (peers.model == NULL || strcmp(peers.model, gpu->health->instrument.model) != 0)) {
            free_peers(&peers);
            peers = find_peers(gpus->gpus, gpu->health->instrument.model);
        }
        gpu->symptoms = gpu->health != NULL ? read_symptoms(gpu, &peers) : 0;
        gpu->symptoms |= has_slow_kernels(gpu) ? CT_SYMPTOM_SLOW_KERNELS : 0;
        bool has_errors = gpu->symptoms & (CT_SYMPTOM_XID | CT_SYMPTOM_UNCORRECTED);
        if ((gpu->symptoms & ~CT_SYMPTOM_SHARED) && is_selected(analysis, gpu) &&
            (has_errors || count++ < MOST_FINDINGS))
            arrput(analysis->findings, describe(analysis, gpu));
    }
    free_peers(&peers);
}

static bool is_throttled_for(const struct ct_analysis *analysis, const struct ct_finding *finding)
{
    const struct ct_gpu *gpus = analysis->gpus.gpus;
    for (const struct ct_gpu *gpu = gpus; gpu != gpus + arrlen(gpus); gpu++) {
        if (!(gpu->symptoms & CT_SYMPTOM_THROTTLED) ||
            (finding->when.end > finding->when.begin &&
             !ct_window_overlaps(finding->when, gpu->health->throttled.begin, gpu->health->throttled.end)))
            continue;
        for (size_t i = 0; i < arrlenu(gpu->processes); i++) {
            if (finding->kind == CT_FINDING_SLOWDOWN ||
                analysis->scope.info->processes[gpu->processes[i]].rank == finding->rank)
                return true;
        }
    }
    return false;
}

void ct_gpus_explain(struct ct_analysis *analysis)
{
    for (size_t i = 0; i < arrlenu(analysis->findings); i++) {
        struct ct_finding *finding = &analysis->findings[i];
        if (finding->kind <= CT_FINDING_STALL && finding->cause == CT_CAUSE_GPU_COMPUTE &&
            is_throttled_for(analysis, finding))
            finding->cause = CT_CAUSE_GPU_THROTTLED;
    }
}

const struct ct_analyzer ct_gpus_analyzer = {open_gpus,    close_gpus,       .events = take_events,
                                             .move = move, .finish = finish, .judge = judge};
