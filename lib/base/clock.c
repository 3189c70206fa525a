#include "lib/base/clock.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "lib/base/file.h"

bool ct_clock_counts_cycles;

static void choose_source(void)
{
    int saved = errno;
    char source[32];
    ct_file_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", sizeof source, source);
    ct_clock_counts_cycles = strcmp(source, "tsc\n") == 0;
    errno = saved;
}

void ct_clock_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_source);
}

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t ct_clock_monotonic_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

/* Takes the tightest of a few tries, since an interrupt between the reads would bend the rate. */
struct ct_clock_sample ct_clock_sample(void)
{
    struct ct_clock_sample best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t before = ct_clock_now();
        uint64_t monotonic = read_ns(CLOCK_MONOTONIC_RAW);
        uint64_t realtime = read_ns(CLOCK_REALTIME);
        uint64_t width = ct_clock_now() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct ct_clock_sample){before + width / 2, monotonic, realtime};
        }
    }
    return best;
}
