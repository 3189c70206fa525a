/* Loops of polls, and waits on long arrays. CT_SIZE in the environment is the number of calls or requests. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/mpi/scenario.h"

#define IN_TURN 5
#define LONG_ARRAY 200

static int size(void)
{
    const char *text = getenv("CT_SIZE");
    return text != NULL ? (int)strtol(text, NULL, 10) : 0;
}

/* The receive with a given tag has that tag as its place, counted from `first_tag`. */
static MPI_Request *post(int count, int first_tag)
{
    MPI_Request *requests = calloc((size_t)count, sizeof(MPI_Request));
    for (int i = 0; i < count; i++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, first_tag + i, WORLD, &requests[i]);
    return requests;
}

static void send(int tag)
{
    MPI_Send(NULL, 0, MPI_INT, 0, tag, WORLD);
}

/* Goes through every kind of poll in an order that does not repeat soon, and prints how often it called each. */
static void poll_at_random(MPI_Request *few, MPI_Request *many, MPI_Win window)
{
    static const char *const names[] = {"Test",    "Iprobe",  "Improbe",  "Request_get_status",
                                        "Testany", "Testall", "Win_sync", "Win_flush"};
    long calls[8] = {0};
    unsigned seed = 1;
    for (int left = size(); left > 0; left--) {
        int found = 0, index, kind = rand_r(&seed) % 8, which = rand_r(&seed) % IN_TURN;
        MPI_Message message;
        calls[kind]++;
        if (kind == 0)
            MPI_Test(&few[which], &found, MPI_STATUS_IGNORE);
        else if (kind == 1)
            MPI_Iprobe(0, 1000 + which, WORLD, &found, MPI_STATUS_IGNORE);
        else if (kind == 2)
            MPI_Improbe(0, 1000, WORLD, &found, &message, MPI_STATUS_IGNORE);
        else if (kind == 3)
            MPI_Request_get_status(few[0], &found, MPI_STATUS_IGNORE);
        else if (kind == 4)
            MPI_Testany(LONG_ARRAY, many, &index, &found, MPI_STATUS_IGNORE);
        else if (kind == 5)
            MPI_Testall(2, few, &found, MPI_STATUSES_IGNORE);
        else if (kind == 6)
            MPI_Win_sync(window);
        else
            MPI_Win_flush(0, window);
        CHECK(!found);
    }
    for (int kind = 0; kind < 8; kind++)
        printf("MPI_%s %ld\n", names[kind], calls[kind]);
    (void)fflush(stdout);
}

static void mix(int is_killed)
{
    MPI_Win window;
    int *memory;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    MPI_Request *few = post(IN_TURN, 0), *many = post(LONG_ARRAY, IN_TURN);
    poll_at_random(few, many, window);
    if (is_killed)
        (void)raise(SIGKILL);
    for (int tag = 0; tag < IN_TURN + LONG_ARRAY; tag++)
        send(tag);
    MPI_Status statuses[LONG_ARRAY];
    MPI_Waitall(IN_TURN, few, statuses);
    MPI_Waitall(LONG_ARRAY, many, statuses);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    free(few);
    free(many);
}

static void mixed(void)
{
    mix(0);
}

static void mixed_and_killed(void)
{
    mix(1);
}

/* A flush that follows a put completes it, however often the two take turns. */
static void puts_and_flushes(void)
{
    MPI_Win window;
    int *memory;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    for (int left = size(); left > 0; left--) {
        MPI_Put(out, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        MPI_Win_sync(window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

/* Steps through all tags in a scattered order, if `count` is no multiple of 7. */
static int tag_at(int step, int count)
{
    return step * 7 % count;
}

static void wait_any(void)
{
    int count = size(), index;
    MPI_Request *requests = post(count, 0);
    for (int step = 0; step < count; step++) {
        send(tag_at(step, count));
        MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
    }
    free(requests);
}

/* Closes each gap in the array, so that most requests move at every call. */
static void wait_some_and_erase(void)
{
    int count = size(), done, *index = calloc((size_t)count, sizeof *index);
    MPI_Status *status = calloc((size_t)count, sizeof *status);
    MPI_Request *requests = post(count, 0);
    for (int left = count; left > 0; left--) {
        send(tag_at(left - 1, count));
        MPI_Waitsome(left, requests, &done, index, status);
        memmove(&requests[*index], &requests[*index + 1], (size_t)(left - *index - 1) * sizeof(MPI_Request));
    }
    free(requests);
    free(index);
    free(status);
}

/* Two arrays in turn, each passed as a copy in the same buffer, as Python's bindings do. */
static void test_all(void)
{
    int half = size() / 2, done = 0;
    MPI_Request *requests = post(2 * half, 0), *copy = calloc((size_t)half, sizeof(MPI_Request));
    MPI_Status *statuses = calloc((size_t)half, sizeof *statuses);
    for (int step = 0; step <= half; step++) {
        for (int array = 0; array < 2; array++) {
            memcpy(copy, requests + array * half, (size_t)half * sizeof(MPI_Request));
            MPI_Testall(half, copy, &done, statuses);
            if (!done)
                send(array * half + step);
        }
    }
    CHECK(done);
    free(requests);
    free(copy);
    free(statuses);
}

static void test_in_turn(void)
{
    int count = size();
    MPI_Request *requests = post(count, 0);
    for (int step = 0; step < count; step++) {
        send(tag_at(step, count));
        for (int i = 0, done; i < count; i++) {
            if (requests[i] != MPI_REQUEST_NULL)
                MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
        }
    }
    free(requests);
}

/* On two ranks. The last request of the array ends a run of polls: rank 1 sends for it once a file appears. */
static void test_any_until_found(void)
{
    if (rank == 1) {
        while (access("polling", F_OK) != 0)
            usleep(1000);
        send(LONG_ARRAY - 1);
        return;
    }
    MPI_Request requests[LONG_ARRAY];
    for (int tag = 0; tag < LONG_ARRAY; tag++)
        MPI_Irecv(NULL, 0, MPI_INT, 1, tag, WORLD, &requests[tag]);
    for (int pass = 0, done = 0, index; !done; pass++) {
        if (pass == 100)
            CHECK(mkdir("polling", 0700) == 0);
        MPI_Testany(LONG_ARRAY, requests, &index, &done, MPI_STATUS_IGNORE);
    }
    for (int tag = 0; tag < LONG_ARRAY - 1; tag++) {
        MPI_Cancel(&requests[tag]);
        MPI_Wait(&requests[tag], MPI_STATUS_IGNORE);
    }
}

/* Most calls here repeat an earlier one, or differ from it in one thing. Every type gets the handle of the last. */
static void near_repeats(void)
{
    int from[4] = {0}, to[4];
    for (int i = 0; i < size(); i++) {
        int count = 1 + i / 8 % 4;
        MPI_Datatype derived;
        MPI_Type_contiguous(count, MPI_INT, &derived);
        MPI_Type_commit(&derived);
        MPI_Pcontrol(i % 100 != 50);
        MPI_Request request;
        MPI_Irecv(to, 4, MPI_INT, rank, i / 3 % 2, WORLD, &request);
        MPI_Send(from, count, MPI_INT, rank, i / 3 % 2, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(from, to, count, i / 5 % 2 ? MPI_INT : MPI_SHORT, MPI_SUM, WORLD);
        MPI_Irecv(to, 4, MPI_INT, rank, 2, WORLD, &request);
        MPI_Send(from, 1, derived, rank, 2, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Type_free(&derived);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"mixed", mixed},
        {"mixed_and_killed", mixed_and_killed},
        {"puts_and_flushes", puts_and_flushes},
        {"wait_any", wait_any},
        {"wait_some_and_erase", wait_some_and_erase},
        {"test_all", test_all},
        {"test_in_turn", test_in_turn},
        {"test_any_until_found", test_any_until_found},
        {"near_repeats", near_repeats},
        {NULL, NULL},
    };
    return run_scenario(argc, argv, scenarios);
}
