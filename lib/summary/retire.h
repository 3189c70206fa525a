/* Lets a checkpoint forget communicators that were freed, so that a program may make them without end.
 *
 * A solver duplicates the world for each of 200,000 steps. The first 4,096 objects of a process keep their own totals.
 * Of the later ones, the first that is freed becomes the *heir* of all others with the same members, and gets their
 * totals. Those others are *retired*: the checkpoint only lists their numbers, and the agent reads no more of them. */
#pragma once

#include "lib/summary/totals.h"

/* These take the calls of the first reading that free an object, and all events of the second. */
void ct_retire_take_call(struct ct_totals *totals, const struct ct_event *call);
void ct_retire_take_carried(struct ct_totals *totals, const struct ct_event *event);

/* Returns an stb_ds array beside the process's objects, with the number of the heir of each that retires, and else 0.
 * Adds the notes that tell of heirs and of all that have retired. */
uint64_t *ct_retire_objects(struct ct_totals *totals);
