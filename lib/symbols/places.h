/* Turns a position in some code into frames with names. One thread may use it at a time. */
#pragma once

#include "lib/model/paths.h"
#include "lib/symbols/site.h"

struct ct_places;

struct ct_places *ct_places_open(struct ct_trace *trace);

/* Both add the frames at one position, innermost first, to the stb_ds array `frames`. The first is for a frame of a
 * path. The second is for a return address of format 1, whose binary is NULL if it lies in none. */
void ct_places_add_frame(struct ct_places *places, struct ct_frame_words frame, struct ct_frame **frames);
void ct_places_add_address(struct ct_places *places, const struct ct_module_file *binary, uint64_t address,
                           struct ct_frame **frames);

/* Saves the names of all native frames that the trace defines. */
void ct_places_close(struct ct_places *places);
