/* A pool of threads, and the forms of exchange between tasks. */
#include "lib/team/team.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"

/* A round of a pass takes about a millisecond, and waking a sleeping thread a twentieth of that. So a thread that has
 * nothing to do looks for work this many times before it sleeps. */
#define LOOKS_BEFORE_SLEEP 2000

struct member {
    struct ct_threads *threads;
    unsigned number;
    pthread_t id;
};

struct ct_threads {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Thread 0 sets `work` and then raises `begun`. Each other thread raises `ended` when it has done its share. */
    _Atomic uint64_t begun, ended;
    ct_work_fn *work; /* NULL tells the threads to end */
    void *context;
    struct member members[];
};

static void await(struct ct_threads *threads, const _Atomic uint64_t *counter, uint64_t wanted)
{
    for (int i = 0; i < LOOKS_BEFORE_SLEEP; i++) {
        /* Whoever raised the counter may still hold the lock, and asking for that would put this thread to sleep. */
        if (*counter >= wanted)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&threads->lock);
    while (*counter < wanted)
        pthread_cond_wait(&threads->changed, &threads->lock);
    pthread_mutex_unlock(&threads->lock);
}

static void count_up(struct ct_threads *threads, _Atomic uint64_t *counter)
{
    pthread_mutex_lock(&threads->lock);
    ++*counter;
    pthread_cond_broadcast(&threads->changed);
    pthread_mutex_unlock(&threads->lock);
}

static void *serve(void *argument)
{
    const struct member *member = argument;
    struct ct_threads *threads = member->threads;
    for (uint64_t run = 1;; run++) {
        await(threads, &threads->begun, run);
        if (threads->work == NULL)
            return NULL;
        threads->work(threads->context, member->number);
        count_up(threads, &threads->ended);
    }
}

static unsigned core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

void ct_team_open(unsigned thread_count, const struct ct_tasks *tasks, struct ct_team *team)
{
    unsigned wanted = thread_count > 0 ? thread_count : core_count();
    struct ct_threads *threads = ct_memory_allocate(1, sizeof *threads + wanted * sizeof(struct member));
    pthread_mutex_init(&threads->lock, NULL);
    pthread_cond_init(&threads->changed, NULL);
    *team = (struct ct_team){.task = tasks != NULL ? tasks->self : 0,
                             .task_count = tasks != NULL ? tasks->count : 1,
                             .thread_count = 1,
                             .tasks = tasks,
                             .threads = threads};
    /* The caller works too, so the work gets done even if no other thread can start. */
    for (; team->thread_count < wanted; team->thread_count++) {
        struct member *member = &threads->members[team->thread_count];
        *member = (struct member){threads, .number = team->thread_count};
        if (pthread_create(&member->id, NULL, serve, member) != 0)
            break;
    }
}

void ct_team_close(struct ct_team *team)
{
    struct ct_threads *threads = team->threads;
    threads->work = NULL;
    count_up(threads, &threads->begun);
    for (unsigned i = 1; i < team->thread_count; i++)
        pthread_join(threads->members[i].id, NULL);
    pthread_cond_destroy(&threads->changed);
    pthread_mutex_destroy(&threads->lock);
    free(threads);
}

void ct_team_run(struct ct_team *team, ct_work_fn *work, void *context)
{
    struct ct_threads *threads = team->threads;
    threads->work = work;
    threads->context = context;
    count_up(threads, &threads->begun);
    work(context, 0);
    await(threads, &threads->ended, threads->begun * (team->thread_count - 1));
}

struct items {
    _Atomic size_t next;
    size_t count;
    ct_item_fn *work;
    void *context;
};

static void take_items(void *context, unsigned thread)
{
    (void)thread;
    struct items *items = context;
    for (size_t index; (index = items->next++) < items->count;)
        items->work(items->context, index);
}

void ct_team_each(struct ct_team *team, size_t count, ct_item_fn *work, void *context)
{
    ct_team_run(team, take_items, &(struct items){0, count, work, context});
}

struct ct_parcel *ct_team_exchange(const struct ct_team *team, const struct ct_parcel *sent)
{
    struct ct_parcel *received = ct_memory_allocate(team->task_count, sizeof *received);
    if (team->tasks != NULL)
        team->tasks->exchange(team->tasks, sent, received);
    else if (sent->size > 0)
        *received = (struct ct_parcel){memcpy(ct_memory_allocate(sent->size, 1), sent->bytes, sent->size), sent->size};
    return received;
}

/* Sends the same bytes to each of the first `count` tasks. */
static struct ct_parcel *send_to_first(const struct ct_team *team, unsigned count, const void *bytes, size_t size)
{
    struct ct_parcel *sent = ct_memory_allocate(team->task_count, sizeof *sent);
    for (unsigned task = 0; task < count; task++)
        sent[task] = (struct ct_parcel){(uint8_t *)bytes, size};
    struct ct_parcel *received = ct_team_exchange(team, sent);
    free(sent);
    return received;
}

struct ct_parcel *ct_team_share(const struct ct_team *team, const void *bytes, size_t size)
{
    return send_to_first(team, team->task_count, bytes, size);
}

struct ct_parcel *ct_team_gather(const struct ct_team *team, const void *bytes, size_t size)
{
    return send_to_first(team, 1, bytes, size);
}

void ct_team_free_parcels(const struct ct_team *team, struct ct_parcel *parcels)
{
    for (unsigned task = 0; task < team->task_count; task++)
        free(parcels[task].bytes);
    free(parcels);
}

void ct_team_broadcast(const struct ct_team *team, void *bytes, size_t size)
{
    struct ct_parcel *received = ct_team_share(team, bytes, team->task == 0 ? size : 0);
    if (received[0].size > 0)
        memcpy(bytes, received[0].bytes, size);
    ct_team_free_parcels(team, received);
}

bool ct_team_any(const struct ct_team *team, bool holds)
{
    struct ct_parcel *received = ct_team_share(team, "", holds);
    for (unsigned task = 0; task < team->task_count; task++)
        holds |= received[task].size > 0;
    ct_team_free_parcels(team, received);
    return holds;
}
