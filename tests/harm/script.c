/* An MPI program that does what its arguments say, in pairs of a word and a value:
 *
 *   send N     sends N messages to nobody, each with another size and tag, so that they take room in the journal
 *   barrier N  enters N barriers
 *   make FILE  creates a file, remove FILE removes it, and await FILE waits until it exists
 *   write N    writes N MiB to result.dat, and fails if it cannot
 *   die -      is killed */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void send_to_nobody(long count)
{
    static char nothing;
    for (unsigned long i = 0; i < (unsigned long)count; i++) {
        unsigned long mixed = i * 0x9e3779b97f4a7c15U;
        MPI_Send(&nothing, (int)(mixed >> 34), MPI_BYTE, MPI_PROC_NULL, (int)(mixed >> 20 & 32767), MPI_COMM_WORLD);
    }
}

static void write_result(long mebibytes)
{
    static char block[1 << 20];
    int fd = open("result.dat", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (long i = 0; i < mebibytes; i++) {
        if (write(fd, block, sizeof block) != sizeof block)
            exit(1);
    }
    close(fd);
}

static void act(const char *word, const char *value)
{
    long number = strtol(value, NULL, 10);
    if (strcmp(word, "send") == 0)
        send_to_nobody(number);
    for (long i = 0; strcmp(word, "barrier") == 0 && i < number; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(word, "make") == 0)
        close(open(value, O_WRONLY | O_CREAT, 0600));
    if (strcmp(word, "remove") == 0)
        unlink(value);
    while (strcmp(word, "await") == 0 && access(value, F_OK) != 0)
        usleep(10000);
    if (strcmp(word, "write") == 0)
        write_result(number);
    if (strcmp(word, "die") == 0)
        raise(SIGKILL);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = 1; i + 1 < argc; i += 2)
        act(argv[i], argv[i + 1]);
    MPI_Finalize();
    printf("done\n");
    return 0;
}
