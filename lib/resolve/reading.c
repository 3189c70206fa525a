/* One pass over one process: its clock, its counters, and its way to the rest of the trace. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/model/dropped.h"
#include "lib/resolve/reading_state.h"

void ct_reading_open(struct ct_trace *trace, const struct ct_process *process, struct ct_reading *reading)
{
    struct ct_recording *recording = &trace->recordings[process->index];
    *reading = (struct ct_reading){.trace = trace,
                                   .recording = recording,
                                   .doubted = recording->doubted_from_start,
                                   .clock = trace->clocks[recording->host]};
}

void ct_reading_publish(struct ct_reading *reading)
{
    for (ptrdiff_t i = 0; i < arrlen(reading->warnings); i++)
        ct_trace_add_warning(reading->trace, reading->recording, reading->warnings[i]);
}

void ct_reading_close(struct ct_reading *reading)
{
    ct_reading_publish(reading);
    if (reading->ledger != NULL)
        reading->ledger->warnings = reading->warnings;
    else
        arrfree(reading->warnings);
    ct_map_free_all(&reading->sequences);
    ct_map_free(&reading->objects_by_key);
    free(reading->recent_regions);
}

void ct_reading_doubt(struct ct_reading *reading, uint32_t libraries)
{
    if ((reading->doubted & libraries) == libraries)
        return;
    reading->doubted |= libraries;
    ct_trace_mark_incomplete(reading->trace, reading->recording, libraries);
}

const struct ct_process *ct_reading_process(const struct ct_reading *reading)
{
    return reading->recording->process;
}

struct ct_ledger *ct_reading_ledger(const struct ct_reading *reading)
{
    return reading->ledger;
}

int64_t ct_reading_time(const struct ct_reading *reading, uint64_t ticks)
{
    return ct_host_clock_time(&reading->clock, ticks);
}

int64_t ct_reading_duration(const struct ct_reading *reading, uint64_t ticks)
{
    return ct_host_clock_duration(&reading->clock, ticks);
}

const struct ct_region *ct_reading_region(struct ct_reading *reading, enum ct_region_kind kind, enum ct_library library,
                                          const char *name, size_t length)
{
    if (reading->recent_regions == NULL)
        reading->recent_regions = ct_memory_allocate(CT_RECENT_REGIONS, sizeof(*reading->recent_regions));
    struct ct_region wanted = {.kind = kind, .library = library, .name = length > 0 ? name : ""};
    struct ct_key key = ct_key_of(wanted.name, length, kind);
    struct ct_map_entry *recent = &reading->recent_regions[key.low % CT_RECENT_REGIONS];
    if (recent->value == NULL || recent->key.high != key.high || recent->key.low != key.low)
        *recent = (struct ct_map_entry){key, (void *)ct_trace_region(reading->trace, &wanted, length)};
    return recent->value;
}

const struct ct_location *ct_reading_location(struct ct_reading *reading, const struct ct_location *wanted)
{
    const struct ct_location *location = ct_trace_location(reading->trace, reading->recording, wanted);
    if (location == NULL)
        ct_reading_warning(reading, "A process has more than 65536 threads, streams and lanes; the rest are left out.",
                           0, 0);
    return location;
}

static struct ct_key place_key(const struct ct_comm *comm, int32_t self)
{
    return (struct ct_key){comm->index, (uint32_t)self};
}

static const struct ct_binding *find_object(struct ct_reading *reading, struct ct_key key)
{
    struct ct_map *table = &reading->objects_by_key;
    if (table->capacity == 0) {
        ct_map_grow(table);
        for (ptrdiff_t i = 0; i < arrlen(reading->recording->objects); i++) {
            struct ct_binding *object = &reading->recording->objects[i];
            if (object->comm == NULL)
                continue;
            *ct_map_place(table, place_key(object->comm, object->self)) = object;
        }
    }
    return ct_map_get(table, key);
}

int32_t ct_reading_device(struct ct_reading *reading, const struct ct_comm *comm, int32_t self)
{
    const struct ct_binding *object = comm != NULL ? find_object(reading, place_key(comm, self)) : NULL;
    return object != NULL ? object->device : -1;
}

uint64_t ct_reading_next_id(struct ct_reading *reading)
{
    return ++reading->last_id;
}

void ct_reading_number(struct ct_reading *reading, struct ct_operation *operation)
{
    /* Partitioned operations pair once, in the order in which they were prepared. */
    bool is_numbered = operation->op == CT_OP_SEND || operation->op == CT_OP_RECV
                           ? (operation->flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED)) && operation->peer >= 0
                           : (operation->flags & CT_FLAG_COLLECTIVE) != 0;
    if (operation->comm == NULL || !is_numbered)
        return;
    bool is_replay = (operation->flags & CT_FLAG_CAPTURED) != 0;
    struct ct_key key = ct_series_of(operation);
    uint64_t *last = ct_map_get(&reading->sequences, key);
    if (last == NULL) {
        last = ct_map_obtain(&reading->sequences, key, sizeof(*last));
        *last = ct_dropped_count(reading->recording, operation) + (is_replay ? CT_FIRST_REPLAY - 1 : 0);
    }
    operation->sequence = ++*last;
    const struct ct_map *true_numbers = &reading->recording->true_numbers;
    if (CT_UNLIKELY(true_numbers->count != 0) && operation->posted <= reading->recording->process->kept_from) {
        const uint64_t *number = ct_map_get(true_numbers, ct_series_place(key, operation->sequence));
        operation->sequence = number != NULL ? *number : operation->sequence;
    }
    if (CT_UNLIKELY(reading->ledger != NULL))
        ct_ledger_enter(reading->ledger, operation, 1);
    operation->is_doubtful |= ((reading->doubted >> operation->comm->library) & 1) ||
                              (is_replay && reading->recording->has_unordered_replays);
}

void ct_reading_warning(struct ct_reading *reading, const char *message, uint64_t count, uint64_t lost)
{
    ct_warning_count_add(&reading->warnings, (struct ct_warning_count){message, count, lost, false});
}
