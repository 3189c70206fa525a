#include "lib/analysis/links/kernels.h"

#include <math.h>

/* Later kinds of a process are left out. */
#define MOST_KINDS 4096

/* A kind of kernel has a say if it ran so often, and takes this share of its GPU's time. */
#define LEAST_RUNS 5
#define LEAST_SHARE 0.01

#define SLOW_FACTOR 1.1

static struct ct_key key_of(const struct ct_kernel_sum *sum)
{
    return (struct ct_key){ct_word_pair(sum->region->index, sum->device), sum->blocks};
}

/* A kernel that communicates takes as long as its slowest peer. */
void ct_kernels_add(struct ct_gpu_user *user, const struct ct_event *event)
{
    if (event->region->kind != CT_REGION_KERNEL || (event->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_UNTIMED)) ||
        event->blocks == 0 || (event->operation_count > 0 && event->operations->op != CT_OP_BLAS) ||
        event->region->library == CT_LIBRARY_NCCL || event->region->library == CT_LIBRARY_NVSHMEM)
        return;
    const struct ct_kernel_sum first = {event->region, event->blocks, event->location->device, 0, 0};
    struct ct_kernel_sum *sum = ct_map_get(&user->kernels, key_of(&first));
    if (sum == NULL && user->kernels.count >= MOST_KINDS)
        return;
    if (sum == NULL)
        *(sum = ct_map_obtain(&user->kernels, key_of(&first), sizeof *sum)) = first;
    sum->runs++;
    sum->ns += (double)(event->end - event->begin);
}

void ct_kernels_move(struct ct_gpu_user *user, struct ct_wire *wire)
{
    for (size_t count = ct_wire_count(wire, user->kernels.count), next = 0; count > 0; count--) {
        while (!wire->is_read && user->kernels.entries[next].value == NULL)
            next++;
        struct ct_kernel_sum sum = {0};
        if (!wire->is_read)
            sum = *(struct ct_kernel_sum *)user->kernels.entries[next++].value;
        CT_WIRE(wire, sum);
        ct_wire_region(wire, &sum.region);
        if (wire->is_read)
            *(struct ct_kernel_sum *)ct_map_obtain(&user->kernels, key_of(&sum), sizeof sum) = sum;
    }
}

struct entry {
    const struct ct_kernel_sum *sum;
    struct ct_gpu *gpu;
    const char *model;
    double mean_ns;
};

static int compare_kinds(const struct entry *a, const struct entry *b)
{
    int order = a->sum->region != b->sum->region ? strcmp(a->sum->region->name, b->sum->region->name) : 0;
    order = order ? order : ct_array_order((int64_t)a->sum->blocks, (int64_t)b->sum->blocks);
    return order ? order : strcmp(a->model, b->model);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_kinds(a, b);
    order = order ? order : (a->mean_ns > b->mean_ns) - (a->mean_ns < b->mean_ns);
    return order ? order : (a->gpu > b->gpu) - (a->gpu < b->gpu);
}

static struct entry *list_entries(const struct ct_gpu_user *users, struct ct_gpu *gpus)
{
    struct entry *entries = NULL;
    for (struct ct_gpu *gpu = gpus; gpu != gpus + arrlen(gpus); gpu++) {
        const struct ct_map *kernels = &users[gpu->processes[0]].kernels;
        for (size_t i = 0; arrlen(gpu->processes) == 1 && i < kernels->capacity; i++) {
            const struct ct_kernel_sum *sum = kernels->entries[i].value;
            if (sum == NULL || sum->device != gpu->device.number)
                continue;
            gpu->compute_ns += sum->ns;
            if (sum->runs >= LEAST_RUNS)
                arrput(entries, ((struct entry){sum, gpu, gpu->health != NULL ? gpu->health->instrument.model : "",
                                                sum->ns / (double)sum->runs}));
        }
    }
    ct_array_sort(entries, sizeof *entries, compare_entries);
    return entries;
}

/* The peer is the median of the others. If it ran the kernel much more or less often, its work is another. */
static void compare_kind(const struct entry *entries, size_t count)
{
    for (size_t i = 0; count > 1 && i < count; i++) {
        const struct entry *own = &entries[i], *peer = &entries[(count - 2) / 2 + (i <= (count - 2) / 2)];
        if (fabs((double)own->sum->runs - (double)peer->sum->runs) > 0.2 * (double)peer->sum->runs)
            continue;
        own->gpu->ns += own->sum->ns;
        own->gpu->peers_ns += peer->mean_ns * (double)own->sum->runs;
        if (own->sum->ns >= LEAST_SHARE * own->gpu->compute_ns) {
            own->gpu->kind_count++;
            own->gpu->slow_kind_count += own->mean_ns >= SLOW_FACTOR * peer->mean_ns;
        }
    }
}

void ct_kernels_compare(const struct ct_gpu_user *users, struct ct_gpu *gpus)
{
    struct entry *entries = list_entries(users, gpus);
    for (size_t first = 0, end = 0; first < arrlenu(entries); first = end) {
        while (end < arrlenu(entries) && compare_kinds(&entries[end], &entries[first]) == 0)
            end++;
        compare_kind(entries + first, end - first);
    }
    arrfree(entries);
}
