#include "lib/journal/troubles.h"

#include "lib/base/descriptors.h"
#include "lib/base/futex.h"
#include "lib/base/large_stack.h"
#include "lib/base/thread.h"

#define PATIENCE_NS 400000000U

static void complain(struct ct_complaint *complaint)
{
    struct ct_troubles *troubles = complaint->troubles;
    troubles->complain(complaint->trouble, &complaint->error);
    troubles->told |= 1U << complaint->trouble;
    ct_futex_advance(&troubles->changes);
}

static void *complain_main(void *complaint)
{
    ct_descriptors_isolate();
    complain(complaint);
    return NULL;
}

static void begin_complaint(void *complaint)
{
    struct ct_error error;
    if (!ct_thread_start("commtrace-tell", complain_main, complaint, &error))
        complain(complaint);
}

void ct_troubles_tell(struct ct_troubles *troubles, enum ct_writer_trouble trouble, const struct ct_error *error)
{
    uint32_t earlier = atomic_fetch_or(&troubles->begun, 1U << trouble);
    if (earlier & 1U << trouble)
        return;
    struct ct_complaint *complaint = &troubles->complaints[trouble];
    complaint->troubles = troubles;
    complaint->trouble = trouble;
    if (error != NULL)
        complaint->error = *error;
    bool is_flowing = earlier == troubles->told;
    ct_large_stack_call(begin_complaint, complaint);
    if (is_flowing)
        ct_troubles_finish(troubles);
}

void ct_troubles_finish(struct ct_troubles *troubles)
{
    uint64_t deadline = ct_clock_monotonic_ns() + PATIENCE_NS;
    for (uint32_t changes = troubles->changes; troubles->told != troubles->begun; changes = troubles->changes) {
        uint64_t now = ct_clock_monotonic_ns();
        if (now >= deadline)
            return;
        ct_futex_wait(&troubles->changes, changes, deadline - now);
    }
}
