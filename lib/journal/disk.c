#include "lib/journal/disk.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include "lib/base/clock.h"

#define SECOND_NS 1000000000U

/* The last eighth of a small disk, and this much of a large one, is never the tracer's. */
#define LAST_BYTES (64U << 20)

/* Processes that no launcher has numbered may share a disk too. */
#define FEWEST_SHARERS 64
#define USUAL_WORKERS 8

/* Older headers lack these. */
#define FUSE_MAGIC 0x65735546U
#define CIFS_MAGIC 0xff534d42U
#define SMB2_MAGIC 0xfe534d42U

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Under a project quota, the system gives the quota's numbers. A size of 0 means that it gives none. */
static void look(struct ct_disk *disk, int fd)
{
    struct statfs status = {0};
    fstatfs(fd, &status);
    uint32_t type = (uint32_t)status.f_type;
    uint64_t unit = (uint64_t)(status.f_frsize != 0 ? status.f_frsize : status.f_bsize);
    disk->is_remote =
        type == NFS_SUPER_MAGIC || type == V9FS_MAGIC || type == FUSE_MAGIC || type == CIFS_MAGIC || type == SMB2_MAGIC;
    disk->size = status.f_blocks * unit;
    disk->free = status.f_bavail * unit;
    disk->written_at_look = disk->written;
    disk->looked_at_ns = ct_clock_monotonic_ns();
}

void ct_disk_open(struct ct_disk *disk, int fd, uint64_t ranks)
{
    *disk = (struct ct_disk){.ranks = ranks != 0 ? ranks : 1, .knows_ranks = ranks != 0, .most_kept = UINT64_MAX};
    look(disk, fd);
    disk->free_at_start = disk->free;
}

uint64_t ct_disk_room_per_process(const struct ct_disk *disk)
{
    return disk->size != 0 ? disk->free_at_start / (disk->knows_ranks ? disk->ranks : USUAL_WORKERS) : UINT64_MAX;
}

static uint64_t sharers(const struct ct_disk *disk)
{
    return disk->ranks > FEWEST_SHARERS ? disk->ranks : FEWEST_SHARERS;
}

/* The program keeps half of what was free at the start. But if it has taken that half itself, small journals are no
 * danger to it, so they may go on until, together, they are as large as what is left.
 *
 * With 100 GB free at the start, 128 ranks that write much stop when 50 GB are free. If their journals have 10 MB each
 * and checkpoints fill the disk, they stop when 1.28 GB are free. */
static uint64_t bytes_to_leave(const struct ct_disk *disk)
{
    uint64_t share = least(disk->free_at_start / 2, least(disk->written, disk->most_kept) * sharers(disk));
    uint64_t last = least(disk->size / 8, LAST_BYTES);
    return share > last ? share : last;
}

/* Asking costs a message to every server on some file systems. So a process asks only once it might, with the others,
 * have used up a quarter of what it last saw to spare, or after some seconds in which the program might have. */
static bool must_look(const struct ct_disk *disk, uint64_t bytes)
{
    uint64_t spare = disk->free - least(disk->free, bytes_to_leave(disk));
    return (disk->written - disk->written_at_look + bytes) * sharers(disk) >= spare / 4 ||
           ct_clock_monotonic_ns() - disk->looked_at_ns > 10ULL * SECOND_NS;
}

bool ct_disk_admit(struct ct_disk *disk, int fd, uint64_t bytes)
{
    if (disk->size != 0 && must_look(disk, bytes))
        look(disk, fd);
    /* Every rank may be about to write as much. */
    if (disk->size != 0 && disk->free < bytes_to_leave(disk) + bytes * disk->ranks)
        return false;
    disk->written += bytes;
    return true;
}

bool ct_disk_push_is_due(const struct ct_disk *disk)
{
    return disk->is_remote && ct_clock_monotonic_ns() >= disk->push_due_ns;
}

/* Passes come twice a second, so every other one pushes. Some FUSE clients upload the whole file each time, and then
 * pushing must not take more than a fifth of the drain's time. */
void ct_disk_note_push(struct ct_disk *disk, uint64_t began_ns)
{
    uint64_t pause = 5 * (ct_clock_monotonic_ns() - began_ns);
    disk->push_due_ns = began_ns + (pause > SECOND_NS * 3ULL / 4 ? pause : SECOND_NS * 3ULL / 4);
}
