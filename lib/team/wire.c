/* A name crosses once in each wire. After that, the writer's pointer to it stands for it. */
#include "lib/team/wire.h"

#include "lib/model/state.h"

struct ct_wire ct_wire_to_write(struct ct_trace *trace)
{
    return (struct ct_wire){.trace = trace, .sender = trace->team.task};
}

struct ct_wire ct_wire_to_read(struct ct_trace *trace, unsigned sender, struct ct_parcel parcel)
{
    return (struct ct_wire){.trace = trace,
                            .is_read = true,
                            .sender = sender,
                            .next = parcel.bytes,
                            .end = parcel.size > 0 ? parcel.bytes + parcel.size : parcel.bytes};
}

struct ct_parcel ct_wire_parcel(const struct ct_wire *wire)
{
    return (struct ct_parcel){wire->written, arrlenu(wire->written)};
}

void ct_wire_close(struct ct_wire *wire)
{
    arrfree(wire->written);
    ct_map_free(&wire->known);
}

void ct_wire_bytes(struct ct_wire *wire, void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (wire->is_read) {
        memcpy(bytes, wire->next, size);
        wire->next += size;
    } else {
        memcpy(arraddnptr(wire->written, size), bytes, size);
    }
}

size_t ct_wire_count(struct ct_wire *wire, size_t count)
{
    CT_WIRE(wire, count);
    return count;
}

void *ct_wire_array(struct ct_wire *wire, void *array, size_t element_size)
{
    size_t count = ct_wire_count(wire, wire->is_read ? 0 : arrlenu(array));
    if (wire->is_read)
        array = count > 0 ? ct_array_reach(NULL, element_size, count - 1) : NULL;
    ct_wire_bytes(wire, array, count * element_size);
    return array;
}

/* Sends a pointer, and returns where this end keeps its own for it. If that is still NULL, the meaning must follow. */
static const void **cross(struct ct_wire *wire, const void *pointer)
{
    uintptr_t token = (uintptr_t)pointer;
    CT_WIRE(wire, token);
    return token != 0 ? (const void **)ct_map_place(&wire->known, (struct ct_key){.low = token}) : NULL;
}

/* The reader's text lies in the wire, and is not ended by NUL. */
static size_t cross_letters(struct ct_wire *wire, const char **text)
{
    size_t length = ct_wire_count(wire, wire->is_read ? 0 : strlen(*text));
    if (wire->is_read) {
        *text = (const char *)wire->next;
        wire->next += length;
    } else {
        ct_wire_bytes(wire, (char *)*text, length);
    }
    return length;
}

void ct_wire_text(struct ct_wire *wire, const char **text)
{
    const void **own = cross(wire, *text);
    if (own != NULL && *own == NULL) {
        size_t length = cross_letters(wire, text);
        pthread_mutex_lock(&wire->trace->lock);
        *own = wire->is_read ? ct_trace_intern(wire->trace, *text, length) : *text;
        pthread_mutex_unlock(&wire->trace->lock);
    }
    *text = own != NULL ? *own : NULL;
}

void ct_wire_region(struct ct_wire *wire, const struct ct_region **region)
{
    const void **own = cross(wire, *region);
    if (own != NULL && *own == NULL) {
        struct ct_region copy = wire->is_read ? (struct ct_region){0} : **region;
        CT_WIRE(wire, copy);
        size_t length = cross_letters(wire, &copy.name);
        *own = wire->is_read ? ct_trace_region(wire->trace, &copy, length) : *region;
    }
    *region = own != NULL ? *own : NULL;
}

void ct_wire_location(struct ct_wire *wire, const struct ct_location **location)
{
    const void **own = cross(wire, *location);
    if (own != NULL && *own == NULL) {
        struct ct_location copy = wire->is_read ? (struct ct_location){0} : **location;
        CT_WIRE(wire, copy);
        ct_wire_process(wire, &copy.process);
        size_t length = cross_letters(wire, &copy.name);
        if (wire->is_read)
            copy.name = strndupa(copy.name, length);
        *own = wire->is_read ? ct_trace_adopt_location(wire->trace, &copy) : *location;
    }
    *location = own != NULL ? *own : NULL;
}

void ct_wire_comm(struct ct_wire *wire, const struct ct_comm **comm)
{
    uint32_t number = !wire->is_read && *comm != NULL ? (*comm)->index + 1 : 0;
    CT_WIRE(wire, number);
    *comm = number != 0 ? &wire->trace->info.comms[number - 1] : NULL;
}

void ct_wire_process(struct ct_wire *wire, const struct ct_process **process)
{
    uint32_t number = !wire->is_read && *process != NULL ? (*process)->index + 1 : 0;
    CT_WIRE(wire, number);
    *process = number != 0 ? &wire->trace->info.processes[number - 1] : NULL;
}

void ct_wire_operation(struct ct_wire *wire, struct ct_operation *operation)
{
    ct_wire_region(wire, &operation->function);
    ct_wire_comm(wire, &operation->comm);
    ct_wire_comm(wire, &operation->created);
    ct_wire_text(wire, &operation->algorithm);
    ct_wire_text(wire, &operation->protocol);
    if (wire->is_read)
        operation->blas = NULL;
}
