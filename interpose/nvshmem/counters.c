/* The tracer's half of commtrace/nvshmem_count.h. All CUDA calls are the header's, made in the program's own runtime.
 */
#include "interpose/nvshmem/counters.h"

#include <commtrace/nvshmem_count_abi.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "interpose/nvshmem/teams.h"
#include "lib/base/options.h"
#include "lib/format/args.h"
#include "lib/record/call.h"
#include "lib/record/record.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct commtrace_nvshmem_unit *_Atomic units;
static struct commtrace_nvshmem_counters counters;
static struct commtrace_nvshmem_totals *reported; /* by PE and direction; NULL unless the counters exist */
static _Atomic pid_t counting_process;
static bool has_failed;

/* A forked child has no GPU to count on, and may have inherited the lock while it was held. */
static bool is_forked_child(void)
{
    return counting_process != 0 && counting_process != getpid();
}

CT_EXPORT void commtrace_nvshmem_attach_v1(struct commtrace_nvshmem_unit *unit)
{
    if (is_forked_child())
        return;
    pthread_mutex_lock(&lock);
    unit->next = units;
    units = unit;
    pthread_mutex_unlock(&lock);
}

CT_EXPORT void commtrace_nvshmem_detach_v1(struct commtrace_nvshmem_unit *unit)
{
    if (is_forked_child())
        return;
    pthread_mutex_lock(&lock);
    if (units == unit)
        units = unit->next;
    for (struct commtrace_nvshmem_unit *other = units; other != NULL; other = other->next)
        if (other->next == unit)
            other->next = unit->next;
    if (units == NULL && reported != NULL)
        ct_record_limitation("the program did not call nvshmem_finalize, so the trace lacks the puts and gets that "
                             "kernels made after its last barrier or nvshmem_quiet on the host");
    pthread_mutex_unlock(&lock);
}

bool ct_nvshmem_counters_exist(void)
{
    return units != NULL;
}

static bool succeeded(const char *failure)
{
    if (failure != NULL)
        ct_record_warning("the puts and gets that kernels make cannot all be counted: %s", failure);
    return failure == NULL;
}

static void create(void)
{
    counting_process = getpid();
    counters = (struct commtrace_nvshmem_counters){.pes = (uint32_t)ct_nvshmem_world_size()};
    struct commtrace_nvshmem_totals *zeros = calloc(counters.pes, COMMTRACE_NVSHMEM_DIRECTIONS * sizeof *zeros);
    has_failed = !succeeded(zeros != NULL ? units->create(&counters) : "out of memory");
    if (has_failed)
        free(zeros);
    else
        reported = zeros;
}

void ct_nvshmem_counters_start(const void *real)
{
    bool is_wanted = ct_options()->libraries & 1U << CT_LIBRARY_NVSHMEM;
    if (units == NULL || !is_wanted || ct_nvshmem_world_size() == 0 || !ct_nvshmem_is_ready(real))
        return;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    if (units != NULL && reported == NULL && !has_failed)
        create();
    for (struct commtrace_nvshmem_unit *unit = units; unit != NULL && reported != NULL; unit = unit->next) {
        if (!unit->bound)
            succeeded(unit->bind(&counters));
        unit->bound = true;
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

static void report(uint32_t pe, enum commtrace_nvshmem_direction direction, enum ct_op op)
{
    struct commtrace_nvshmem_totals now = commtrace_nvshmem_sum(&counters.host[pe], direction);
    struct commtrace_nvshmem_totals *before = &reported[pe * COMMTRACE_NVSHMEM_DIRECTIONS + direction];
    if (now.transfers == before->transfers && now.bytes == before->bytes)
        return;

    struct ct_words words = ct_args_pack((struct ct_args){.object = ct_nvshmem_handle(CT_NVSHMEM_WORLD),
                                                          .peer = (int32_t)pe,
                                                          .count = now.bytes - before->bytes,
                                                          .extra = now.transfers - before->transfers,
                                                          .element_size = 1,
                                                          .type = CT_TYPE_BYTE,
                                                          .flags = CT_FLAG_IN_KERNEL});
    words.at[CT_WORD_COUNT - 1] = op;
    ct_call_detail(CT_DETAIL_OPERATION, words);
    *before = now;
}

/* A call that a filter leaves out saves the counts for the next. One in a pause drops them, like all else there. */
static bool is_filtered_out(void)
{
    return ct_call_is_muted() && ct_record_wants(CT_LIBRARY_NVSHMEM);
}

void ct_nvshmem_counters_report(void)
{
    if (units == NULL || is_filtered_out())
        return;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    if (units != NULL && reported != NULL && succeeded(units->read(&counters)))
        for (uint32_t pe = 0; pe < counters.pes; pe++) {
            report(pe, COMMTRACE_NVSHMEM_PUT, CT_OP_PUT);
            report(pe, COMMTRACE_NVSHMEM_GET, CT_OP_GET);
        }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void ct_nvshmem_counters_stop(void)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    struct commtrace_nvshmem_counters none = {.stream = counters.stream};
    bool is_unused = reported != NULL;
    if (reported != NULL && is_filtered_out())
        ct_record_limitation("a filter leaves out nvshmemid_hostlib_finalize, so the trace lacks the puts and gets "
                             "that kernels made after its last barrier or nvshmem_quiet on the host");
    for (struct commtrace_nvshmem_unit *unit = units; unit != NULL; unit = unit->next) {
        if (unit->bound && unit->bind(&none) != NULL)
            is_unused = false;
        unit->bound = false;
    }
    if (units != NULL && is_unused)
        units->destroy(&counters);
    free(reported);
    reported = NULL;
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}
