/* Carries structs from one task of a team to another. All tasks are the same program and have the same processes and
 * communicators, but their pointers differ, and each meets regions and locations only as it reads.
 *
 * Every function here writes its value if the wire is being written, and overwrites it if the wire is being read. So
 * one function describes a struct for both ends: first its bytes, and then each pointer in it.
 *
 *     static void wire_row(struct ct_wire *wire, struct row *row)
 *     {
 *         CT_WIRE(wire, *row);
 *         ct_wire_region(wire, &row->function);
 *     } */
#pragma once

#include "lib/base/array.h"
#include "lib/base/map.h"
#include "lib/model/event.h"
#include "lib/team/team.h"

/* To write one, set `trace` and zero the rest. */
struct ct_wire {
    struct ct_trace *trace;
    bool is_read;
    unsigned sender; /* the task that wrote it */

    uint8_t *written; /* an stb_ds array */
    const uint8_t *next, *end;
    struct ct_map known; /* the writer's pointers whose meaning has crossed, to the pointers at this end */
};

struct ct_wire ct_wire_to_write(struct ct_trace *trace);
struct ct_wire ct_wire_to_read(struct ct_trace *trace, unsigned sender, struct ct_parcel parcel);
struct ct_parcel ct_wire_parcel(const struct ct_wire *wire);
void ct_wire_close(struct ct_wire *wire);

/* Whether a wire that is being read has more. */
static inline bool ct_wire_has_more(const struct ct_wire *wire)
{
    return wire->next != wire->end;
}

void ct_wire_bytes(struct ct_wire *wire, void *bytes, size_t size);
#define CT_WIRE(wire, value) ct_wire_bytes(wire, &(value), sizeof(value))

/* Returns `count` as the writer gave it. */
size_t ct_wire_count(struct ct_wire *wire, size_t count);

/* The bytes of an stb_ds array. The reader gets a new array, and the pointer that it had is not freed. */
void *ct_wire_array(struct ct_wire *wire, void *array, size_t element_size);
#define CT_WIRE_ARRAY(wire, array) ((array) = ct_wire_array(wire, array, sizeof(__typeof__(*(array)))))

/* Any of these pointers may be NULL. */
void ct_wire_text(struct ct_wire *wire, const char **text);
void ct_wire_region(struct ct_wire *wire, const struct ct_region **region);
void ct_wire_location(struct ct_wire *wire, const struct ct_location **location);
void ct_wire_comm(struct ct_wire *wire, const struct ct_comm **comm);
void ct_wire_process(struct ct_wire *wire, const struct ct_process **process);

/* The pointers of an operation whose bytes have crossed. Its `blas` does not cross. */
void ct_wire_operation(struct ct_wire *wire, struct ct_operation *operation);
