#include "lib/stack/sampler.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptors.h"
#include "lib/base/thread.h"
#include "lib/stack/capture.h"
#include "lib/stack/dump.h"
#include "lib/stack/host.h"
#include "lib/stack/memo.h"

#define MAX_WATCHED 64
#define SECOND_NS UINT64_C(1000000000)

/* The sampler may use one part in so many of a core. It measures itself, and sleeps as long as that takes. */
#define SAMPLING_SHARE 1400
#define DUMPING_SHARE 5000
#define SHORTEST_PERIOD_NS (SECOND_NS / 20)
#define LONGEST_PERIOD_NS SECOND_NS

/* A thread that has been silent for a time is next sampled after this part of it. So the journal of a job that hangs
 * grows only with the logarithm of the time. Dumps come at twice the time, or sooner if the thread has moved. */
#define SILENCE_PARTS 16
#define FIRST_DUMP_NS (2 * SECOND_NS)

/* CPU time for dumps that is there from the start. A job whose every step has a long silence uses it up. A dump then
 * waits for a silence that is longer than the earlier ones, or than LONG_SILENCE_NS. */
#define DUMPING_CREDIT_NS (SECOND_NS / 10)
#define LONG_SILENCE_NS (30 * SECOND_NS)

/* A thread that writes a checkpoint into the page cache is never seen to wait for a file. So after this long a silence,
 * its bytes are counted. */
#define WRITING_SILENCE_NS SECOND_NS
#define WRITING_BYTES_PER_MS 256

/* A working thread fills in the first two, and the sampler has the rest to itself. */
struct watched {
    _Atomic pid_t thread; /* 0 if the place is free */
    const void *_Atomic caller;
    struct history {
        struct ct_activity activity;
        uint64_t active_ns; /* when it was last seen to have recorded something */
        uint64_t longest_silence_ns;
        uint64_t dumped_ns;   /* the last dump in this silence, or 0 */
        uint64_t dumped_path; /* of its sample then */
        uint64_t sampled_ns, cpu_ns, waiting_ns;
        uint64_t written_bytes; /* at the last sample, if they were counted */
        struct ct_capture capture;
    } history;
};

static struct sampler {
    struct watched watched[MAX_WATCHED];
    _Atomic bool has_started, is_stopped;
    uint64_t begin_ns, active_ns, dump_count, dumping_ns;
} sampler;

static struct watched *find_watched(pid_t thread)
{
    for (struct watched *watched = sampler.watched; watched != sampler.watched + MAX_WATCHED; watched++) {
        if (watched->thread == thread)
            return watched;
    }
    return NULL;
}

static uint64_t flags_of_watched(const struct watched *watched)
{
    if (watched == NULL || watched->caller == NULL)
        return 0;
    return CT_THREAD_MAKES_CALLS | (ct_stack_host.inspect(watched->caller).is_in_call ? CT_THREAD_IN_CALL : 0);
}

static uint64_t flags_of(pid_t thread)
{
    return flags_of_watched(find_watched(thread));
}

/* A main thread that makes no calls counts as active whenever another thread is. */
static void note_activity(struct watched *watched, uint64_t now)
{
    struct history *history = &watched->history;
    const void *caller = watched->caller;
    uint64_t progress = history->activity.progress;
    history->activity = caller != NULL ? ct_stack_host.inspect(caller) : (struct ct_activity){sampler.active_ns, false};
    if (history->activity.progress == progress && history->active_ns != 0)
        return;
    if (history->active_ns != 0 && now - history->active_ns > history->longest_silence_ns)
        history->longest_silence_ns = now - history->active_ns;
    history->active_ns = now;
    history->dumped_ns = 0;
    sampler.active_ns = caller != NULL ? now : sampler.active_ns;
}

static bool is_writing(struct history *history, struct ct_task task, uint64_t now)
{
    uint64_t before = history->written_bytes;
    bool is_silent = !history->activity.is_in_call && now - history->active_ns >= WRITING_SILENCE_NS;
    history->written_bytes = is_silent ? ct_task_written_bytes(task) : 0;
    return before != 0 &&
           history->written_bytes > before + (now - history->sampled_ns) / 1000000 * WRITING_BYTES_PER_MS;
}

static void sample(struct watched *watched, uint64_t now, uint64_t cpu_ns)
{
    struct history *history = &watched->history;
    struct ct_task task = {getpid(), watched->thread};
    uint64_t waiting_ns = history->waiting_ns;
    bool has_written = cpu_ns != history->cpu_ns && is_writing(history, task, now);
    /* A thread that has not run is where it was. */
    if (cpu_ns != history->cpu_ns) {
        waiting_ns = ct_task_times(task).waiting_for_core_ns;
        if (history->activity.is_in_call)
            history->capture = (struct ct_capture){.python_state = history->capture.python_state};
        else
            ct_capture_thread(task, CT_CAPTURE_BRIEF, &history->capture);
    }
    struct ct_sample_words sample = {
        .thread = (uint64_t)task.thread,
        .path = history->capture.path,
        .state = history->capture.state,
        .flags = (watched->caller != NULL ? CT_THREAD_MAKES_CALLS : 0) |
                 (history->activity.is_in_call ? CT_THREAD_IN_CALL : 0) |
                 (history->capture.is_collecting ? CT_THREAD_COLLECTING : 0) | (has_written ? CT_THREAD_WRITING : 0),
        .wall_us = now / 1000 - history->sampled_ns / 1000,
        .cpu_us = cpu_ns / 1000 - history->cpu_ns / 1000,
        .waiting_for_core_us = waiting_ns > history->waiting_ns ? waiting_ns / 1000 - history->waiting_ns / 1000 : 0};
    uint64_t words[CT_WORDS_IN(sample)];
    memcpy(words, &sample, sizeof sample);
    /* The first look only starts the sums. */
    if (history->sampled_ns != 0)
        ct_stack_host.note(CT_NOTE_SAMPLE, words, CT_LENGTH(words), NULL);
    history->sampled_ns = now;
    history->cpu_ns = cpu_ns;
    history->waiting_ns = waiting_ns;
}

static bool is_dump_due(const struct watched *watched, uint64_t now)
{
    const struct history *history = &watched->history;
    uint64_t silence = now - history->active_ns;
    bool is_affordable = sampler.dumping_ns < DUMPING_CREDIT_NS + (now - sampler.begin_ns) / DUMPING_SHARE;
    if (watched->caller == NULL || silence < FIRST_DUMP_NS)
        return false;
    if (history->dumped_ns == 0)
        return is_affordable || silence > history->longest_silence_ns * 5 / 4 || silence > LONG_SILENCE_NS;
    bool has_moved = is_affordable && history->capture.path != history->dumped_path;
    return now - history->dumped_ns >= silence / (has_moved ? SILENCE_PARTS / 2 : 2);
}

/* Returns whether a dump is due. */
static bool look_at(struct watched *watched, uint64_t now)
{
    struct history *history = &watched->history;
    uint64_t cpu_ns = ct_task_cpu_ns(watched->thread);
    if (cpu_ns == 0) {
        *history = (struct history){0};
        watched->caller = NULL;
        watched->thread = 0;
        return false;
    }
    note_activity(watched, now);
    if (now - history->sampled_ns >= (now - history->active_ns) / SILENCE_PARTS)
        sample(watched, now, cpu_ns);
    return is_dump_due(watched, now);
}

static uint64_t own_cpu_ns(void)
{
    return ct_task_cpu_ns(0);
}

/* Returns the CPU time that it took. */
static uint64_t dump(uint64_t now)
{
    uint64_t before = own_cpu_ns();
    ct_dump_stacks(++sampler.dump_count, flags_of);
    for (struct watched *watched = sampler.watched; watched != sampler.watched + MAX_WATCHED; watched++) {
        if (watched->thread != 0 && now - watched->history.active_ns >= FIRST_DUMP_NS) {
            watched->history.dumped_ns = now;
            watched->history.dumped_path = watched->history.capture.path;
        }
    }
    uint64_t taken = own_cpu_ns() - before;
    sampler.dumping_ns += taken;
    return taken;
}

/* Sleeps for a half to one and a half periods, so that samples do not fall in step with the program's loop. */
static void rest(uint64_t round_cpu_ns, uint64_t now)
{
    uint64_t period = round_cpu_ns * SAMPLING_SHARE;
    period = period < SHORTEST_PERIOD_NS ? SHORTEST_PERIOD_NS : period < LONGEST_PERIOD_NS ? period : LONGEST_PERIOD_NS;
    uint64_t sleep_ns = period / 2 + ct_memo_mix(now, (uintptr_t)&sampler) % period;
    nanosleep(&(struct timespec){(time_t)(sleep_ns / SECOND_NS), (long)(sleep_ns % SECOND_NS)}, NULL);
}

static void *sampler_main(void *unused)
{
    (void)unused;
    if (ct_descriptors_isolate())
        ct_descriptors_drop_stderr();
    ct_stack_host.begin_sampling();
    sampler.begin_ns = ct_clock_monotonic_ns();
    uint64_t cpu_ns = own_cpu_ns(), usual_round_ns = 0, checked_ns = sampler.begin_ns;
    while (!sampler.is_stopped) {
        uint64_t now = ct_clock_monotonic_ns();
        bool needs_dump = false, is_recording = ct_stack_host.is_recording();
        for (struct watched *watched = sampler.watched; watched != sampler.watched + MAX_WATCHED; watched++) {
            if (watched->thread != 0 && is_recording)
                needs_dump |= look_at(watched, now);
            else
                watched->history = (struct history){0};
        }
        cpu_ns += needs_dump ? dump(now) : 0;
        if (now - checked_ns >= SECOND_NS) {
            checked_ns = now;
            if (ct_thread_is_last())
                break;
        }
        /* The period follows an average, or a costly stack would be sampled less often than a cheap one. */
        uint64_t spent = own_cpu_ns() - cpu_ns;
        cpu_ns += spent;
        usual_round_ns = usual_round_ns - usual_round_ns / 16 + spent / 16;
        rest(usual_round_ns, now);
    }
    return NULL;
}

static struct watched *watch(pid_t thread)
{
    struct watched *found = find_watched(thread);
    for (struct watched *free = sampler.watched; found == NULL && free != sampler.watched + MAX_WATCHED; free++)
        found = atomic_compare_exchange_strong(&free->thread, &(pid_t){0}, thread) ? free : NULL;
    return found;
}

void ct_sampler_watch(const void *caller)
{
    bool is_first = !atomic_exchange(&sampler.has_started, true);
    if (is_first)
        watch(getpid());
    struct watched *watched = watch(gettid());
    if (watched != NULL)
        watched->caller = caller;
    struct ct_error error;
    if (is_first && !ct_thread_start("commtrace-stack", sampler_main, NULL, &error))
        ct_stack_host.limitation("%s, so there are no samples, and no stacks if the job hangs", error.message);
}

void ct_sampler_stop(void)
{
    sampler.is_stopped = true;
}

void ct_sampler_forget(void)
{
    if (sampler.has_started)
        memset(&sampler, 0, sizeof sampler);
}
