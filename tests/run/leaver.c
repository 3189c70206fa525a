/* An MPI program of one rank that is not to be disturbed once its main has returned. It has output in buffers, a thread
 * that reads standard input, and handlers that show themselves. Its status is 3. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void show_handler(int signal)
{
    (void)signal;
    _exit(99);
}

static void *read_for_ever(void *unused)
{
    int ends[2];
    if (pipe(ends) == 0)
        fgetc(fdopen(ends[0], "r"));
    return unused;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Finalize();
    pthread_create(&(pthread_t){0}, NULL, read_for_ever, NULL);
    signal(SIGCHLD, show_handler);
    signal(SIGINT, show_handler);
    signal(SIGUSR1, show_handler);
    FILE *result = fopen("result.txt", "we");
    if (result != NULL)
        fputs("42\n", result);
    printf("answer");
    return 3;
}
