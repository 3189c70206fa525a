/* Finds tiny sends and puts that could have been one. */
#pragma once

#include "lib/analysis/checks/notes.h"

/* A flood is at least so many sends or puts to one rank, of at most so many bytes, with nothing received in between. */
#define CT_FLOOD_LENGTH 32
#define CT_FLOOD_BYTES 256

/* What a process has sent one peer since it last received anything. */
struct ct_burst {
    const struct ct_member *peer;
    uint64_t length;
    int64_t ns;
};

/* `bursts` is the process's stb_ds array. */
void ct_floods_add(struct ct_notes *notes, struct ct_burst **bursts, const struct ct_event *call,
                   const struct ct_operation *send);

/* Calls that only order or complete puts bring no answer, so they do not end a flood. */
CT_INLINE void ct_floods_read(struct ct_notes *notes, struct ct_burst **bursts, const struct ct_event *call,
                              const struct ct_operation *operation)
{
    enum ct_op op = operation->op;
    enum ct_phase phase = operation->phase;
    if (op != CT_OP_SEND && op != CT_OP_PUT) {
        if (op != CT_OP_FLUSH && op != CT_OP_ORDER)
            ct_array_clear(*bursts);
    } else if (operation->bytes <= CT_FLOOD_BYTES &&
               (phase == CT_PHASE_WHOLE || phase == CT_PHASE_POST || phase == CT_PHASE_ENQUEUE)) {
        ct_floods_add(notes, bursts, call, operation);
    }
}
