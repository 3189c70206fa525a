/* A small MPI job that ends in the way its argument names. Every rank first makes ROUNDS exchanges around a ring. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 10
#define THREAD_SENDS 20000

static int rank, size;
static bool finalize_late;

static void exchange(int tag)
{
    int out = rank;
    int in = -1;
    MPI_Sendrecv(&out, 1, MPI_INT, (rank + 1) % size, tag, &in, 1, MPI_INT, (rank + size - 1) % size, tag,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (in != (rank + size - 1) % size)
        abort();
}

static void *send_to_nobody(void *unused)
{
    for (int i = 0; i < THREAD_SENDS; i++)
        MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    return unused;
}

static void start_children(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, send_to_nobody, NULL);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0 && i % 2 == 0)
            execlp("true", "true", NULL);
        if (child == 0)
            exit(0);
        int status = -1;
        if (waitpid(child, &status, 0) != child || status != 0)
            abort();
    }
    if (system("true") != 0)
        abort();
    pthread_join(thread, NULL);
    exchange(0);
}

/* Counts each call that has returned in a file, which a kill cannot take back. */
static void count_until_killed(const char *folder)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/count-%d", folder, rank);
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, 2 * sizeof(uint64_t)) != 0)
        abort();
    _Atomic uint64_t *counts = mmap(NULL, 2 * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    counts[0] = (uint64_t)getpid();
    for (int i = 0;; i++) {
        exchange(i % 1000);
        counts[1]++;
    }
}

static void end_badly(const char *how)
{
    if (strcmp(how, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(how, "term") == 0)
        raise(SIGTERM);
    if (strcmp(how, "segfault") == 0)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0;
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "_exit") == 0)
        _exit(3);
    if (strcmp(how, "mpi_abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 5);
    if (strcmp(how, "no_finalize") == 0)
        exit(4);
}

__attribute__((destructor)) static void finalize_in_destructor(void)
{
    if (finalize_late)
        MPI_Finalize();
}

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    int provided = 0;
    MPI_Init_thread(&argc, &argv, strcmp(action, "fork") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(action, "count") == 0)
        count_until_killed(argv[2]);
    for (int i = 0; i < ROUNDS; i++)
        exchange(i);
    MPI_Barrier(MPI_COMM_WORLD);

    if (strcmp(action, "fork") == 0)
        start_children();
    for (int i = 0; strcmp(action, "long") == 0 && i < 10; i++)
        send_to_nobody(NULL);
    if (strcmp(action, "deadlock") == 0)
        MPI_Recv(NULL, 0, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(action, "linger") == 0) {
        printf("%d\n", getpid());
        fflush(stdout);
        getchar();
    }
    if (rank == size - 1)
        end_badly(action);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("done\n");
    finalize_late = strcmp(action, "destructor") == 0;
    if (!finalize_late)
        MPI_Finalize();
    if (strcmp(action, "pthread_exit") == 0)
        pthread_exit(NULL);
    return 0;
}
