/* The state of one conversion, and its steps. convert.c takes them in the order in which they stand here. */
#pragma once

#include <otf2/otf2.h>
#include <pthread.h>
#include <stdatomic.h>

#include "lib/model/event.h"
#include "lib/otf2/convert.h"
#include "lib/otf2/homes.h"
#include "lib/otf2/names.h"
#include "lib/otf2/pairing.h"

/* What stands for a struct ct_comm in the archive. Those that do not apply are OTF2_UNDEFINED_UINT32. */
struct ct_otf2_refs {
    OTF2_CommRef comm;
    OTF2_RmaWinRef window;
    OTF2_IoHandleRef file;
    bool borrows_comm; /* from its parent */
};

struct ct_otf2_location {
    OTF2_LocationRef id;
    uint64_t event_count;
    OTF2_TimeStamp last_time;
    OTF2_StringRef name;
    enum ct_location_kind kind;
    uint32_t device, context;
};

struct ct_otf2_conversion {
    struct ct_trace *trace;
    const struct ct_trace_info *info;
    const struct ct_otf2_options *options;
    const struct ct_otf2_pairing *pairing; /* NULL if all is expected to pair */
    OTF2_Archive *archive;
    struct ct_otf2_refs *refs; /* by the index of a struct ct_comm */
    uint32_t comm_count;       /* in the archive; twins are numbered on from there */
    /* The job's ranks, and after them stand-ins for members of communicators whose rank is unknown. */
    uint32_t rank_count;
    atomic_bool met_untimed_receive;

    /* What the events refer to. The lists are stb_ds arrays. After ct_otf2_unify, task 0 has those of all tasks. */
    pthread_mutex_t lock;
    struct ct_otf2_names strings, regions, warnings;
    struct ct_otf2_location *locations;
    struct ct_otf2_home *homes;
};

/* As in Score-P, the first thread of a process has the number of its rank. */
static inline OTF2_LocationRef ct_otf2_location_id(uint32_t rank, uint32_t index)
{
    return (uint64_t)index << 32 | rank;
}

static inline OTF2_CommRef ct_otf2_twin_ref(const struct ct_otf2_conversion *conversion,
                                            const struct ct_otf2_home *home)
{
    return conversion->comm_count + home->twin - 1;
}

/* Sets `refs`, `comm_count` and `rank_count`. */
void ct_otf2_number_comms(struct ct_otf2_conversion *conversion);

/* Writes the events of a process, or the empty location of a rank that has none. Any thread may call them. */
void ct_otf2_write_process(struct ct_otf2_conversion *conversion, const struct ct_process *process);
void ct_otf2_write_absent(struct ct_otf2_conversion *conversion, uint32_t rank);

/* Writes the local definitions, which map this task's numbers to those of task 0, and hands its lists to task 0. */
void ct_otf2_unify(struct ct_otf2_conversion *conversion);

/* Task 0 writes the global definitions. */
void ct_otf2_define(struct ct_otf2_conversion *conversion, struct ct_otf2_summary *summary);
