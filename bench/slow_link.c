#include "bench/slow_link.h"

#include <dirent.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_CONNECTIONS 16384
#define TAG 17

struct connection {
    struct sockaddr_in6 own, other; /* or shorter addresses, and zeros */
    int fd;
};

static struct connection planted[MAX_CONNECTIONS];
static int planted_count;

static bool describe(int fd, struct connection *connection)
{
    int protocol = 0;
    socklen_t size = sizeof protocol, own_size = sizeof connection->own, other_size = sizeof connection->other;
    *connection = (struct connection){.fd = fd};
    return getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 && protocol == IPPROTO_TCP &&
           getsockname(fd, (struct sockaddr *)&connection->own, &own_size) == 0 &&
           getpeername(fd, (struct sockaddr *)&connection->other, &other_size) == 0;
}

static int list_connections(struct connection *list)
{
    int count = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && count < MAX_CONNECTIONS && (entry = readdir(descriptors));)
        count += entry->d_name[0] != '.' && describe((int)strtol(entry->d_name, NULL, 10), &list[count]);
    if (descriptors)
        closedir(descriptors);
    return count;
}

static bool leads_to_one_of(const struct connection *connection, const struct connection *list, int count)
{
    for (int i = 0; i < count; i++)
        if (memcmp(&connection->own, &list[i].other, sizeof connection->own) == 0 &&
            memcmp(&connection->other, &list[i].own, sizeof connection->own) == 0)
            return true;
    return false;
}

bool ct_slow_link_find(const struct ct_bench_job *job, struct ct_error *error)
{
    static struct connection receivers[MAX_CONNECTIONS];
    const struct ct_bench_link *link = &job->options.faults.slow_link;
    if (job->rank == link->to)
        MPI_Send(receivers, list_connections(receivers) * (int)sizeof *receivers, MPI_BYTE, link->from, TAG,
                 job->control);
    if (job->rank != link->from)
        return true;

    MPI_Status status;
    int bytes = 0;
    MPI_Recv(receivers, sizeof receivers, MPI_BYTE, link->to, TAG, job->control, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    planted_count = 0;
    for (int i = 0, count = list_connections(planted); i < count; i++)
        if (leads_to_one_of(&planted[i], receivers, bytes / (int)sizeof *receivers))
            planted[planted_count++] = planted[i];
    return planted_count > 0 ||
           ct_error_set(
               error, 0,
               "--slow-link needs TCP, but there is no connection to rank %d. Give Open MPI --mca btl self,tcp, "
               "or NCCL NCCL_NET=Socket and two ranks on different hosts that are neighbours in its ring",
               link->to);
}

/* A rate of 0 would mean none at all. At a byte a second, the first packets go and the next is due in hours. */
bool ct_slow_link_plant(const struct ct_bench_job *job, struct ct_error *error)
{
    uint64_t wanted = job->options.faults.slow_rate;
    uint32_t rate = wanted == 0 ? 1 : wanted < UINT32_MAX ? (uint32_t)wanted : UINT32_MAX;
    for (int i = 0; i < planted_count; i++)
        if (setsockopt(planted[i].fd, SOL_SOCKET, SO_MAX_PACING_RATE, &rate, sizeof rate) != 0)
            return ct_error_set(error, errno, "this system cannot pace a socket");
    return true;
}
