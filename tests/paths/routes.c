/* Sends itself messages along routes through three functions. A line of the file that it is given is a route, such as
 * "lrg", the size of each growing frame, the count of the message, and how often to send it. */
#include <alloca.h>
#include <mpi.h>
#include <stdio.h>

#define APART static __attribute__((noinline))

/* A store after each call keeps it from becoming a jump. Its value keeps equal functions from being merged. */
static volatile int sink;
static int size, count;
static void (*turns[128])(const char *route);

static inline __attribute__((always_inline)) void go_on(const char *route)
{
    static char from[8], to[8];
    if (*route != '\0') {
        turns[(int)*route](route + 1);
        return;
    }
    MPI_Request request;
    MPI_Irecv(to, sizeof to, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send(from, count, MPI_CHAR, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

APART void left(const char *route)
{
    go_on(route);
    sink = 1;
}

APART void right(const char *route)
{
    go_on(route);
    sink = 2;
}

/* It leaves its room as it was, so the return addresses of earlier routes are still there. */
APART void growing(const char *route)
{
    volatile char *room = alloca((size_t)size);
    room[0] = 3;
    go_on(route);
    sink = (unsigned char)room[0];
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    turns['l'] = left;
    turns['r'] = right;
    turns['g'] = growing;
    FILE *file = fopen(argv[1], "r");
    char route[64];
    /* NOLINTNEXTLINE(cert-err34-c) */
    for (int times; fscanf(file, "%63s %d %d %d", route, &size, &count, &times) == 4;) {
        while (times-- > 0)
            turns[(int)route[0]](route + 1);
    }
    fclose(file);
    MPI_Finalize();
    return 0;
}
