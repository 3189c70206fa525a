/* Numbers the objects of a journal, and chooses those that are read. Only a summary leaves any out, so that its memory
 * does not grow with their number: the ones that have retired (see lib/summary/retire.h), and the ones that come after
 * it has taken a number of new ones. Its checkpoint must then lie before the first of those. */
#pragma once

#include "lib/model/state.h"

struct ct_admission {
    struct ct_recording *recording;
    struct ct_map retired; /* from the number of an object to that of the next one that has not retired */
    struct ct_map heirs, keys;
    uint64_t retired_until;
    size_t room; /* for objects that were defined after the checkpoint */
};

struct ct_admission ct_admission_open(struct ct_recording *recording);
void ct_admission_close(struct ct_admission *admission);

/* Takes the next object that is defined. If it is to be read, this sets its `number` and `is_heir`. */
bool ct_admission_takes_object(struct ct_admission *admission, uint64_t key, struct ct_binding *object);
bool ct_admission_takes_facts_of(const struct ct_admission *admission, uint64_t key);

/* The object with that number, or NULL if it was not read. */
const struct ct_binding *ct_recording_object(const struct ct_recording *recording, uint64_t number);
