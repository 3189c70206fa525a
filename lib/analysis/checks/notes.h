/* What the checks have found, summed up by kind and call site. The result does not depend on the order of the notes. */
#pragma once

#include "lib/analysis/analyzer.h"

enum ct_suspicion {
#define CT_SUSPICION(name, ...) CT_SUSPICION_##name,
#include "lib/analysis/checks/suspicions.def"
#undef CT_SUSPICION
    CT_SUSPICION_COUNT,
};

enum ct_gravity {
    CT_GRAVITY_FAULT,
    CT_GRAVITY_UNLESS_CUT, /* a fault, unless the job was merely cut short before the rest could happen */
    CT_GRAVITY_SLOW,
    CT_GRAVITY_ADVICE, /* correct programs do this too */
};

struct ct_suspicion_info {
    const char *kind;
    enum ct_gravity gravity;
    const char *headline, *advice;
};
extern const struct ct_suspicion_info ct_suspicions[CT_SUSPICION_COUNT];

CT_INLINE const char *ct_suspicion_severity(enum ct_suspicion suspicion)
{
    enum ct_gravity gravity = ct_suspicions[suspicion].gravity;
    return gravity == CT_GRAVITY_ADVICE ? "advice" : gravity == CT_GRAVITY_SLOW ? "slow" : "fault";
}

/* All cases of one kind at one call site. `rank`, `culprit`, `comm` and `detail` are those of the earliest. */
struct ct_suspicious_row {
    enum ct_suspicion suspicion;
    const struct ct_region *region;
    struct ct_known_site path;
    uint64_t count;
    int64_t ns; /* in the calls concerned */

    int64_t time;
    uint64_t id; /* of the call or operation */
    int32_t rank;
    int32_t culprit; /* the rank that a finding names; `rank`, unless the fault is that another made no call */
    const char *comm;
    char detail[200];

    const char *kind, *function, *site; /* once finished */
};

struct ct_notes {
    struct ct_suspicious_row *rows; /* stb_ds array */
    struct ct_map row_numbers;
    struct ct_scope *scope;
};

struct ct_occurrence {
    enum ct_suspicion suspicion;
    const struct ct_process *process;
    const struct ct_region *function;
    const struct ct_comm *comm;
    uint64_t site, id;
    int64_t time;
    uint64_t count;
    int64_t ns;
    const struct ct_process *absent; /* set if the fault is that this one did not make the call too */
};

struct ct_occurrence ct_occurrence_at_call(enum ct_suspicion suspicion, const struct ct_event *call);
struct ct_occurrence ct_occurrence_at_operation(enum ct_suspicion suspicion, const struct ct_process *process,
                                                const struct ct_operation *operation, int64_t ns);
struct ct_occurrence ct_occurrence_at_endpoint(enum ct_suspicion suspicion, const struct ct_endpoint *endpoint);

void ct_notes_add(struct ct_notes *notes, struct ct_occurrence seen, const char *format, ...) CT_PRINTF(3);

void ct_notes_save(struct ct_notes *notes, struct ct_wire *wire);
void ct_notes_merge(struct ct_notes *notes, struct ct_wire *wire);

/* Sorts the rows by kind and then by count. No note may follow. */
void ct_notes_finish(struct ct_notes *notes, bool job_was_cut);
void ct_notes_free(struct ct_notes *notes);
