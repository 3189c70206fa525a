/* Runs of polls that hold several functions or call sites.
 *
 * Events do not overlap, so such a run becomes one event for each poll, and these share out its time. Take a run of
 * 100 ms with 300 tests that took 30 ms and 100 probes that took 30 ms. The other 40 ms go by the number of calls, so
 * the tests get the first 60 ms and the probes the last 40. Counts and the time inside each function stay exact. */
#include "lib/resolve/resolver_state.h"

static void make_poll(struct ct_open_call *call)
{
    if (!ct_call_has(call, CT_DETAIL_POLLS))
        call->polls = (struct ct_poll_tally){1, 0};
    call->details |= 1U << CT_DETAIL_POLLS;
}

static struct ct_open_call *poll_at(struct ct_resolver_thread *thread, size_t number)
{
    return number == 0 ? &thread->call : &thread->joined[number - 1];
}

struct ct_open_call *ct_runs_add_poll(struct ct_resolver_thread *thread)
{
    make_poll(&thread->call);
    if (thread->target <= arrlenu(thread->joined))
        return poll_at(thread, thread->target);
    thread->target = (uint8_t)(arrlenu(thread->joined) + 1);
    arrput(thread->joined, (struct ct_open_call){0});
    return &arrlast(thread->joined);
}

void ct_runs_divide(const struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end)
{
    size_t count = arrlenu(thread->joined) + 1;
    int64_t inside[CT_MAX_POLLS], outside = end - thread->call.begin;
    double calls = 0;
    for (size_t i = 0; i < count; i++) {
        struct ct_open_call *poll = poll_at(thread, i);
        make_poll(poll);
        int64_t time = ct_reading_duration(&resolver->reading, poll->polls.ticks);
        inside[i] = time < outside ? time : outside;
        outside -= inside[i];
        poll->polls.count += poll->polls.count == 0;
        calls += (double)poll->polls.count;
    }
    for (size_t i = 1; i < count; i++) {
        const struct ct_open_call *before = poll_at(thread, i - 1);
        int64_t share = (int64_t)((double)outside * ((double)before->polls.count / calls));
        int64_t left = end - before->begin - inside[i - 1];
        poll_at(thread, i)->begin = left <= share ? end : end - (left - share);
    }
}

void ct_runs_take_next(struct ct_resolver_thread *thread)
{
    ct_open_call_free(&thread->call);
    thread->call = thread->joined[0];
    arrdel(thread->joined, 0);
}
