/* The stand-in's groups and operations. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/nccl/standin/internal.h"

#define MAX_TASKS 64
#define MAX_JOBS 16
#define CHANNELS 2

struct task {
    const char *function;
    const void *send;
    void *recv;
    size_t count;
    int type, peer;
    void *call, *handle;
};

/* One kernel. */
struct plan {
    struct comm *comm;
    cudaStream_t stream;
    int is_captured;
    atomic_bool is_ready; /* it has been announced, if it ever is */
    size_t task_count;
    struct task tasks[MAX_TASKS];
};

struct group {
    size_t job_count, plan_count;
    struct job jobs[MAX_JOBS];
    struct plan *plans[MAX_JOBS];
};

static __thread int depth;
static __thread struct group group;

static const char *const type_names[] = {"ncclInt8",   "Unknown",     "ncclInt32",   "ncclUint32",  "ncclInt64",
                                         "ncclUint64", "ncclFloat16", "ncclFloat32", "ncclFloat64", "ncclBfloat16"};
static const size_t type_sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};

static void *tell(const struct comm *comm, struct ct_nccl_event event)
{
    void *handle = NULL;
    if (comm->context == NULL || !(standin_mask & event.type))
        return NULL;
    /* Version 4 leaves the bytes after the first unset. */
    event.type |= standin_version == 4 ? 0x5a00 : 0;
    event.rank = comm->rank;
    standin_profiler->start(comm->context, &handle, &event);
    return handle;
}

static bool is(const struct task *task, const char *function)
{
    return strcmp(task->function, function) == 0;
}

static bool is_message(const struct task *task)
{
    return is(task, "Send") || is(task, "Recv");
}

static void announce(struct plan *plan)
{
    void *whole = tell(plan->comm, (struct ct_nccl_event){.type = CT_NCCL_EVENT_PLAN});
    if (whole == NULL && standin_version == 4) /* as in NCCL 2.27 */
        return;
    for (size_t i = plan->task_count; i-- > 0;) {
        struct task *task = &plan->tasks[i];
        struct ct_nccl_event event = {.parent = standin_version == 4 ? whole : task->call};
        bool is_in_bytes = is(task, "AllGather") || is(task, "Broadcast");
        size_t count = is_in_bytes ? task->count * type_sizes[task->type] : task->count;
        const char *type = type_names[is_in_bytes ? ncclInt8 : task->type];
        event.type = is_message(task) ? CT_NCCL_EVENT_MESSAGE : CT_NCCL_EVENT_COLLECTIVE;
        if (is_message(task))
            event.message =
                (__typeof__(event.message)){task->function, task->recv, type, count, task->peer, CHANNELS, whole};
        else
            event.collective = (__typeof__(event.collective)){
                0, task->function, task->send, task->recv, count, task->peer, type, CHANNELS, 8, "RING", "LL", whole};
        task->handle = tell(plan->comm, event);
    }
}

/* Far from the host's clock, as a GPU's is. */
static uint64_t gpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)(now.tv_sec + 123456789) * 1000000000 + (uint64_t)now.tv_nsec;
}

static void wait_for(struct comm *comm, const struct task *task)
{
    struct shared *shared = comm->shared;
    int from = is(task, "Send") ? comm->rank : task->peer;
    int to = is(task, "Send") ? task->peer : comm->rank;
    if (is_message(task)) {
        while (is(task, "Send") ? shared->received[from][to] < shared->sent[from][to]
                                : shared->sent[from][to] < shared->received[from][to])
            usleep(200);
        return;
    }
    uint64_t offer =
        (task->count * type_sizes[task->type] * 16 + strlen(task->function)) * MAX_RANKS + (uint64_t)task->peer;
    uint64_t offers[MAX_RANKS];
    standin_exchange(comm, offer, offers);
    for (int rank = 0; rank < comm->size; rank++) {
        while (offers[rank] != offer)
            pause();
    }
}

static void run_task(struct comm *comm, const struct task *task)
{
    /* NCCL 2.27 can fail a job that asks for these events, and the stand-in always does. */
    if (standin_version == 4 && (standin_mask & CT_NCCL_EVENT_CHANNEL))
        abort();
    void *channels[CHANNELS] = {0};
    for (uint8_t i = 0; i < CHANNELS && !(is_message(task) && task->peer == comm->rank); i++)
        channels[i] =
            tell(comm, (struct ct_nccl_event){CT_NCCL_EVENT_CHANNEL, task->handle, .channel = {i, gpu_time()}});
    wait_for(comm, task);
    for (int i = 0; i < CHANNELS && channels[i] != NULL; i++) {
        standin_profiler->change(channels[i], CT_NCCL_STATE_CHANNEL_STOP, &(uint64_t){gpu_time()});
        standin_profiler->stop(channels[i]);
    }
}

static void run_plan(void *argument)
{
    struct plan *plan = argument;
    struct comm *comm = plan->comm;
    while (!plan->is_ready)
        usleep(50);
    if (plan->is_captured)
        announce(plan);
    for (size_t i = 0; i < plan->task_count; i++) {
        if (is(&plan->tasks[i], "Send"))
            comm->shared->sent[comm->rank][plan->tasks[i].peer]++;
        else if (is(&plan->tasks[i], "Recv"))
            comm->shared->received[plan->tasks[i].peer][comm->rank]++;
    }
    for (size_t i = 0; i < plan->task_count; i++)
        run_task(comm, &plan->tasks[i]);
    if (!plan->is_captured)
        free(plan);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void meet(void *comm)
{
    standin_exchange(comm, 0, (uint64_t[MAX_RANKS]){0});
}

static void move_data(void *unused)
{
    (void)unused;
    usleep(5000);
}

/* Each barrier is the copy of a flag, and then a wait that CUPTI does not see. */
static void launch_copies(struct plan *plan)
{
    for (int barrier = 0; barrier < 2; barrier++) {
        standin_launch_copy(plan->stream, 4, do_nothing, NULL);
        cudaLaunchHostFunc(plan->stream, meet, plan->comm);
        if (barrier == 0)
            standin_launch_copy(plan->stream, plan->tasks[0].count, move_data, NULL);
    }
    free(plan);
}

/* STANDIN_COPY_ENGINES has all-gathers run with no kernel. STANDIN_UNANNOUNCED names a function of whose kernels and
 * tasks the plugin hears nothing. */
static void launch(struct plan *plan)
{
    const char *unannounced = getenv("STANDIN_UNANNOUNCED");
    bool is_announced = unannounced == NULL || !is(&plan->tasks[0], unannounced);
    int device = 0;
    cudaGetDevice(&device);
    cudaSetDevice(plan->comm->device);
    if (getenv("STANDIN_COPY_ENGINES") != NULL && is(&plan->tasks[0], "AllGather")) {
        launch_copies(plan);
    } else {
        if (is_announced)
            tell(plan->comm, (struct ct_nccl_event){.type = CT_NCCL_EVENT_LAUNCH, .launch = {plan->stream}});
        standin_launch_kernel(plan->stream, "ncclDevKernel", run_plan, plan);
        if (is_announced && !plan->is_captured)
            announce(plan);
        plan->is_ready = true;
    }
    cudaSetDevice(device);
}

static void *run_job(void *job)
{
    ((struct job *)job)->run(job);
    return NULL;
}

/* The communicator that tells how the job is doing. */
static struct comm *owner_of(const struct job *job)
{
    return job->parent != NULL ? job->parent : job->comm;
}

static void *run_group(void *argument)
{
    struct group *ended = argument;
    pthread_t threads[MAX_JOBS];
    struct comm *busy[2 * MAX_JOBS];
    size_t busy_count = 0;
    for (size_t i = 0; i < ended->job_count; i++) {
        if (ended->jobs[i].parent != NULL)
            busy[busy_count++] = ended->jobs[i].parent;
        pthread_create(&threads[i], NULL, run_job, &ended->jobs[i]);
    }
    for (size_t i = 0; i < ended->job_count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < ended->plan_count; i++) {
        struct plan *plan = ended->plans[i];
        busy[busy_count++] = plan->comm;
        launch(plan);
    }
    for (size_t i = 0; i < busy_count; i++)
        busy[i]->state = ncclSuccess;
    free(ended);
    return NULL;
}

static void *run_group_later(void *argument)
{
    usleep(2000);
    return run_group(argument);
}

static ncclResult_t end_group(void)
{
    if (--depth > 0)
        return ncclSuccess;
    struct group *ended = malloc(sizeof *ended);
    *ended = group;
    group = (struct group){0};
    bool is_blocking = true;
    for (size_t i = 0; i < ended->job_count + ended->plan_count; i++) {
        struct comm *comm = i < ended->job_count ? owner_of(&ended->jobs[i]) : ended->plans[i - ended->job_count]->comm;
        is_blocking &= comm->is_blocking;
        if (!comm->is_blocking)
            comm->state = ncclInProgress;
    }
    if (is_blocking) {
        run_group(ended);
        return ncclSuccess;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, run_group_later, ended);
    pthread_detach(thread);
    return ncclInProgress;
}

ncclResult_t ncclGroupStart(void)
{
    depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    return end_group();
}

ncclResult_t standin_add_job(struct job job)
{
    depth++;
    group.jobs[group.job_count++] = job;
    return end_group();
}

ncclResult_t ncclMemAlloc(void **memory, size_t size)
{
    return cudaMalloc(memory, size);
}

static void add_task(struct comm *comm, cudaStream_t stream, struct task task)
{
    size_t position = 0;
    while (position < group.plan_count && group.plans[position]->comm != comm)
        position++;
    if (position == group.plan_count)
        group.plans[group.plan_count++] = calloc(1, sizeof(struct plan));
    struct plan *plan = group.plans[position];
    plan->comm = comm;
    plan->stream = stream;
    cuStreamIsCapturing(stream, &plan->is_captured);

    const char *type = type_names[task.type];
    if (is_message(&task))
        task.call = tell(
            comm, (struct ct_nccl_event){CT_NCCL_EVENT_MESSAGE_CALL,
                                         .message_call = {task.function, task.count, type, stream, plan->is_captured}});
    else
        task.call = tell(comm, (struct ct_nccl_event){CT_NCCL_EVENT_COLLECTIVE_CALL,
                                                      .collective_call = {task.function, task.count, type, task.peer,
                                                                          stream, plan->is_captured}});
    plan->tasks[plan->task_count++] = task;
}

static ncclResult_t queue(const char *function, const void *send, void *recv, size_t count, int type, int peer,
                          struct comm *comm, cudaStream_t stream)
{
    const struct task task = {function, send, recv, count, type, peer, NULL, NULL};
    if (comm == NULL || peer < 0 || peer >= comm->size)
        return ncclInvalidArgument;
    depth++;
    if (is_message(&task) || (count > 0 && comm->size > 1))
        add_task(comm, stream, task);
    return end_group();
}

/* These become sends and receives. A root of -1 stands for every rank. */
static ncclResult_t exchange(const void *send, void *recv, size_t count, int type, int from, int to, struct comm *comm,
                             cudaStream_t stream)
{
    depth++;
    for (int peer = 0; peer < comm->size && comm->size > 1; peer++) {
        if ((from < 0 || from == comm->rank) && (to < 0 || to == peer))
            queue("Send", NULL, (void *)send, count, type, peer, comm, stream);
        if ((from < 0 || from == peer) && (to < 0 || to == comm->rank))
            queue("Recv", NULL, recv, count, type, peer, comm, stream);
    }
    return end_group();
}

ncclResult_t ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, ncclComm_t comm,
                           cudaStream_t stream)
{
    (void)op;
    return queue("AllReduce", send, recv, count, type, 0, comm, stream);
}

ncclResult_t ncclAllReduceConfig(const void *send, void *recv, size_t count, int type, int op, ncclComm_t comm,
                                 cudaStream_t stream, const void *config)
{
    (void)config;
    return ncclAllReduce(send, recv, count, type, op, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *send, void *recv, size_t count, int type, int op, ncclComm_t comm,
                               cudaStream_t stream)
{
    (void)op;
    return queue("ReduceScatter", send, recv, count, type, 0, comm, stream);
}

ncclResult_t ncclReduce(const void *send, void *recv, size_t count, int type, int op, int root, ncclComm_t comm,
                        cudaStream_t stream)
{
    (void)op;
    return queue("Reduce", send, recv, count, type, root, comm, stream);
}

ncclResult_t ncclAllGather(const void *send, void *recv, size_t count, int type, ncclComm_t comm, cudaStream_t stream)
{
    return queue("AllGather", send, recv, count, type, 0, comm, stream);
}

ncclResult_t ncclBroadcast(const void *send, void *recv, size_t count, int type, int root, ncclComm_t comm,
                           cudaStream_t stream)
{
    return queue("Broadcast", send, recv, count, type, root, comm, stream);
}

ncclResult_t ncclBcast(void *buffer, size_t count, int type, int root, ncclComm_t comm, cudaStream_t stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

ncclResult_t ncclAlltoAll(const void *send, void *recv, size_t count, int type, ncclComm_t comm, cudaStream_t stream)
{
    return exchange(send, recv, count, type, -1, -1, comm, stream);
}

ncclResult_t ncclGather(const void *send, void *recv, size_t count, int type, int root, ncclComm_t comm,
                        cudaStream_t stream)
{
    return exchange(send, recv, count, type, -1, root, comm, stream);
}

ncclResult_t ncclScatter(const void *send, void *recv, size_t count, int type, int root, ncclComm_t comm,
                         cudaStream_t stream)
{
    return exchange(send, recv, count, type, root, -1, comm, stream);
}

ncclResult_t ncclSend(const void *buffer, size_t count, int type, int peer, ncclComm_t comm, cudaStream_t stream)
{
    return queue("Send", NULL, (void *)buffer, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *buffer, size_t count, int type, int peer, ncclComm_t comm, cudaStream_t stream)
{
    return queue("Recv", NULL, buffer, count, type, peer, comm, stream);
}
