#include "lib/agent/ward.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/memory.h"

/* Older headers lack it. It is the same on every architecture. */
#define CALL_PIDFD_OPEN 434

struct ct_ward *ct_ward_open(const struct ct_letter *letter)
{
    char name[sizeof letter->name + 1];
    struct ct_spool_view spool;
    snprintf(name, sizeof name, "%.*s", (int)sizeof letter->name, letter->name);
    if (!ct_spool_view_open(name, &spool))
        return NULL;
    struct ct_ward *ward = ct_memory_allocate(1, sizeof *ward);
    ward->pid = letter->pid;
    ward->spool = spool;
    ward->holders = 1;
    ward->opened_at_ns = ct_clock_monotonic_ns();
    snprintf(ward->stem, sizeof ward->stem, "%.*s", (int)sizeof ward->stem - 1, spool.header->stem);
    pthread_mutex_init(&ward->summarizing, NULL);
    ward->pidfd = (int)syscall(CALL_PIDFD_OPEN, ward->pid, 0);
    /* If the process had gone before that, its number may have become another's. */
    if (ward->pidfd >= 0 && !ct_spool_view_is_live(&spool)) {
        close(ward->pidfd);
        ward->pidfd = -1;
    }
    return ward;
}

/* A stem is RUN/journal/<host>/<name>. */
void ct_ward_run_folder(const struct ct_ward *ward, char *out)
{
    const char *end = ward->stem + strlen(ward->stem);
    for (int i = 0; i < 3 && end != NULL; i++)
        end = memrchr(ward->stem, '/', (size_t)(end - ward->stem));
    snprintf(out, PATH_MAX, "%.*s", end != NULL ? (int)(end - ward->stem) : 0, ward->stem);
}

struct ct_ward *ct_ward_hold(struct ct_ward *ward)
{
    ward->holders++;
    return ward;
}

void ct_ward_release(struct ct_ward *ward)
{
    if (--ward->holders != 0)
        return;
    if (ward->pidfd >= 0)
        close(ward->pidfd);
    ct_spool_view_close(&ward->spool);
    pthread_mutex_destroy(&ward->summarizing);
    free(ward);
}
