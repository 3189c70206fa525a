/* What the drain needs to know of the file system under its journal. Only one thread may use it at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ct_disk {
    uint64_t ranks; /* that may be writing to it */
    bool knows_ranks;
    uint64_t most_kept; /* bytes of the journal */
    bool is_remote;     /* its client holds back small writes */
    uint64_t size, free_at_start, free;
    uint64_t written, written_at_look;
    uint64_t looked_at_ns, push_due_ns;
};

/* `fd` is any file on it. `ranks` is the size of the job, or 0 if that is unknown. */
void ct_disk_open(struct ct_disk *disk, int fd, uint64_t ranks);

/* What was free at the start, shared out among the processes of the job. */
uint64_t ct_disk_room_per_process(const struct ct_disk *disk);

/* Whether these bytes may be written and still leave room for the program. If so, counts them as written. */
bool ct_disk_admit(struct ct_disk *disk, int fd, uint64_t bytes);

/* Whether it is time to send the file's data to the server, so that readers on other hosts see it. */
bool ct_disk_push_is_due(const struct ct_disk *disk);

/* Notes that a push, which began at this time, has just ended. */
void ct_disk_note_push(struct ct_disk *disk, uint64_t began_ns);
