#include "lib/gpu/stamps.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/stack/peek.h"

#define DEVICE_LIMIT 32

/* Examples this far apart tell the rate of the GPU's clock better than ours does. */
#define EXAMPLE_SPACING_NS 250000000

/* The GPU's clock moves in steps, and no two clocks run quite alike. */
#define SLACK_NS 100
#define SLACK_SHARE 0.01
#define MOST_DRIFT 0.001
#define MOST_OFFSET_NS 50e6

struct example {
    uintptr_t address; /* of its stamps, for as long as its complete record is awaited */
    struct ct_cupti_kernel pending;
    uint64_t noted_ns;
};

/* CUPTI times the nodes of a graph in a way of their own, so they need their own examples. */
static struct device_clock {
    struct example example;
    uint64_t stamp, ticks; /* of one moment; 0 until an example has agreed */
    double ticks_per_ns;
} clocks[DEVICE_LIMIT][2];

static struct ct_clock_sample first_sample;
static double host_ticks_per_ns;

static struct device_clock *clock_of(const struct ct_cupti_kernel *kernel)
{
    return kernel->place.device < DEVICE_LIMIT ? &clocks[kernel->place.device][kernel->node != 0] : NULL;
}

/* Buffers can come back on a thread of the program, so errno is kept. */
static bool peek(uintptr_t address, size_t size, void *out)
{
    int saved_errno = errno;
    bool is_read = address != 0 && ct_peek_once(getpid(), address, size, out);
    errno = saved_errno;
    return is_read;
}

/* The address of the stamps, or 0 if the record is no longer pending. */
static uintptr_t locate(const volatile struct ct_cupti_kernel *pending)
{
    uintptr_t link = pending->stamps_link, address = 0;
    bool is_read = peek(link, sizeof address, &address);
    return is_read && pending->stamps_link == link && (pending->record.kind & CT_CUPTI_KIND_PENDING) ? address : 0;
}

void ct_stamps_note(const struct ct_cupti_kernel *pending)
{
    struct device_clock *clock = clock_of(pending);
    uint64_t now = ct_clock_monotonic_ns();
    if (clock == NULL || clock->example.address != 0 || now - clock->example.noted_ns < EXAMPLE_SPACING_NS)
        return;
    if (first_sample.ticks == 0)
        first_sample = ct_clock_sample();
    clock->example.pending = *pending;
    clock->example.address = locate(pending);
    clock->example.noted_ns = now;
}

static bool is_near(double value, double wanted, double slack)
{
    return value >= wanted - slack && value <= wanted + slack;
}

static void measure_host_rate(void)
{
    struct ct_clock_sample now = ct_clock_sample();
    host_ticks_per_ns =
        (double)(now.ticks - first_sample.ticks) / (double)(now.monotonic_ns - first_sample.monotonic_ns);
}

/* The name is a pointer that will be followed, so it must be final while the record is still pending. */
static bool describes_same_kernel(const struct ct_cupti_kernel *pending, const struct ct_cupti_kernel *complete)
{
    return pending->name == complete->name && memcmp(&pending->place, &complete->place, sizeof pending->place) == 0 &&
           memcmp(pending->grid, complete->grid, sizeof pending->grid) == 0;
}

static bool lasts_as_long(const struct ct_cupti_stamps *stamps, const struct ct_cupti_record *complete)
{
    double duration_ns = (double)(stamps->end - stamps->start);
    double recorded_ns = (double)(complete->end - complete->start) / host_ticks_per_ns;
    return is_near(recorded_ns, duration_ns, SLACK_NS + SLACK_SHARE * duration_ns);
}

/* If CUPTI has given the example's stamps to a later kernel that is just as long, only their time shows it. */
static bool follows_last_example(const struct device_clock *clock, uint64_t stamp, uint64_t ticks)
{
    double stamped_ns = (double)(int64_t)(stamp - clock->stamp);
    double recorded_ns = (double)(int64_t)(ticks - clock->ticks) / host_ticks_per_ns;
    double drift_ns = stamped_ns > 0 ? MOST_DRIFT * stamped_ns : 0;
    return clock->stamp == 0 || is_near(recorded_ns, stamped_ns, MOST_OFFSET_NS + drift_ns);
}

void ct_stamps_check(const struct ct_cupti_kernel *complete)
{
    struct device_clock *clock = clock_of(complete);
    if (clock == NULL || clock->example.pending.correlation != complete->correlation ||
        clock->example.pending.node != complete->node)
        return;
    struct ct_cupti_stamps stamps;
    bool is_read = peek(clock->example.address, sizeof stamps, &stamps);
    clock->example.address = 0;
    if (!is_read || stamps.start == 0 || stamps.end <= stamps.start || complete->record.end == 0)
        return;

    measure_host_rate();
    if (!describes_same_kernel(&clock->example.pending, complete) || !lasts_as_long(&stamps, &complete->record) ||
        !follows_last_example(clock, stamps.start, complete->record.start)) {
        clock->stamp = 0;
        return;
    }
    bool is_spaced = clock->stamp != 0 && stamps.start > clock->stamp + EXAMPLE_SPACING_NS;
    double rate =
        is_spaced ? (double)(complete->record.start - clock->ticks) / (double)(stamps.start - clock->stamp) : 0;
    clock->ticks_per_ns = is_near(rate, host_ticks_per_ns, MOST_DRIFT * host_ticks_per_ns) ? rate : 0;
    clock->stamp = stamps.start;
    clock->ticks = complete->record.start;
}

static bool convert(const struct device_clock *clock, uint64_t stamp, uint64_t earliest, uint64_t *ticks)
{
    double rate = clock->ticks_per_ns != 0 ? clock->ticks_per_ns : host_ticks_per_ns;
    double shift = rate * (double)(int64_t)(stamp - clock->stamp);
    bool is_possible = shift >= (double)(int64_t)(earliest - clock->ticks) - rate * MOST_OFFSET_NS &&
                       shift <= (double)(int64_t)(ct_clock_now() - clock->ticks);
    *ticks = stamp != 0 && is_possible ? clock->ticks + (uint64_t)(int64_t)shift : 0;
    return stamp == 0 || is_possible;
}

bool ct_stamps_read(const struct ct_cupti_kernel *pending, uint64_t earliest, struct ct_cupti_kernel *copy)
{
    *copy = *pending;
    copy->record.kind &= ~CT_CUPTI_KIND_PENDING;
    const struct device_clock *clock = clock_of(copy);
    if (clock == NULL || clock->stamp == 0)
        return false;
    struct ct_cupti_stamps stamps;
    uintptr_t address = locate(pending);
    /* CUPTI may complete the record meanwhile, and give its stamps to another kernel. */
    if (!peek(address, sizeof stamps, &stamps) || locate(pending) != address)
        return false;
    measure_host_rate();
    return (stamps.end == 0 || (stamps.start != 0 && stamps.end >= stamps.start)) &&
           convert(clock, stamps.start, earliest, &copy->record.start) &&
           convert(clock, stamps.end, earliest, &copy->record.end);
}

uint64_t ct_stamps_age_ns(uint64_t time)
{
    return (uint64_t)((double)(ct_clock_now() - time) / host_ticks_per_ns);
}
