/* Works forwards, so that no wait need be kept: each process has the path that leads to where it is now, and one that
 * waits takes over its partner's. The paths form a tree, which is pruned and summed by process when it grows large. */
#include "lib/analysis/waits/critical_path.h"

#include <sys/param.h>

#include "lib/base/array.h"

#define LEAST_STEP_LIMIT (1 << 16)

/* Steps are numbered from 1, and come after the step before them. */
struct ct_path_step {
    uint32_t before, process;
    int64_t ns;
};

struct ct_path_tip {
    uint32_t step;
    int64_t time; /* up to which the steps reach */
};

struct pruning {
    struct ct_path_step *kept;
    uint32_t *users;      /* by old step: tips and live steps that lead back to it, up to 2 */
    uint32_t *renumbered; /* by old step, where paths fork or end */
    uint32_t *newest;     /* by process, its last kept step */
};

void ct_critical_path_add_process(struct ct_critical_path *path, int64_t begin)
{
    arrput(path->tips, ((struct ct_path_tip){.time = begin}));
    path->steps = ct_array_reach(path->steps, sizeof *path->steps, 0);
    path->step_limit = LEAST_STEP_LIMIT;
}

void ct_critical_path_start_at(struct ct_critical_path *path, uint32_t process, int64_t time)
{
    if (path->tips[process].step == 0)
        path->tips[process].time = time;
}

/* Keeps the unforked run of steps that ends with `last` as one step per process. */
static void keep_run(const struct ct_path_step *steps, uint32_t last, struct pruning *pruning)
{
    uint32_t first_kept = (uint32_t)arrlenu(pruning->kept);
    uint32_t at = last;
    do {
        uint32_t *newest = &pruning->newest[steps[at].process];
        if (*newest < first_kept) {
            *newest = (uint32_t)arrlenu(pruning->kept);
            arrput(pruning->kept, ((struct ct_path_step){*newest - 1, steps[at].process, 0}));
        }
        pruning->kept[*newest].ns += steps[at].ns;
        at = steps[at].before;
    } while (at != 0 && pruning->users[at] == 1);

    pruning->kept[first_kept].before = pruning->renumbered[at];
    pruning->renumbered[last] = (uint32_t)arrlenu(pruning->kept) - 1;
}

static void prune(struct ct_critical_path *path)
{
    size_t count = arrlenu(path->steps);
    struct pruning pruning = {.kept = ct_array_reach(NULL, sizeof *pruning.kept, 0),
                              .users = ct_array_reach(NULL, sizeof(uint32_t), count),
                              .renumbered = ct_array_reach(NULL, sizeof(uint32_t), count),
                              .newest = ct_array_reach(NULL, sizeof(uint32_t), arrlenu(path->tips))};
    for (size_t i = 0; i < arrlenu(path->tips); i++)
        pruning.users[path->tips[i].step] = 2;
    for (size_t i = count - 1; i > 0; i--)
        if (pruning.users[i] > 0 && pruning.users[path->steps[i].before] < 2)
            pruning.users[path->steps[i].before]++;
    for (uint32_t i = 1; i < count; i++)
        if (pruning.users[i] == 2)
            keep_run(path->steps, i, &pruning);
    for (size_t i = 0; i < arrlenu(path->tips); i++)
        path->tips[i].step = pruning.renumbered[path->tips[i].step];

    arrfree(path->steps);
    path->steps = pruning.kept;
    path->step_limit = MAX(LEAST_STEP_LIMIT, 2 * arrlenu(path->steps));
    arrfree(pruning.users);
    arrfree(pruning.renumbered);
    arrfree(pruning.newest);
}

static void advance(struct ct_critical_path *path, uint32_t process, int64_t time)
{
    struct ct_path_tip *tip = &path->tips[process];
    if (time <= tip->time)
        return;
    if (arrlenu(path->steps) >= path->step_limit)
        prune(path);

    arrput(path->steps, ((struct ct_path_step){tip->step, process, time - tip->time}));
    *tip = (struct ct_path_tip){(uint32_t)arrlenu(path->steps) - 1, time};
}

void ct_critical_path_skip(struct ct_critical_path *path, uint32_t process, int64_t begin, int64_t end)
{
    advance(path, process, begin);
    path->tips[process].time = MAX(path->tips[process].time, end);
}

void ct_critical_path_join(struct ct_critical_path *path, uint32_t waiter, uint32_t partner, int64_t time)
{
    /* A path may start after the wait, or have skipped it. */
    if (time < path->tips[waiter].time || time < path->tips[partner].time)
        return;
    advance(path, partner, time);
    path->tips[waiter] = path->tips[partner];
}

void ct_critical_path_sum(struct ct_critical_path *path, uint32_t last, int64_t time, int64_t *ns)
{
    advance(path, last, time);
    for (uint32_t at = path->tips[last].step; at != 0; at = path->steps[at].before)
        ns[path->steps[at].process] += path->steps[at].ns;
}

void ct_critical_path_close(struct ct_critical_path *path)
{
    arrfree(path->steps);
    arrfree(path->tips);
}
