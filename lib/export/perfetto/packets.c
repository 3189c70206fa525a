#include "lib/export/perfetto/packets.h"

#include <stb/stb_ds.h>
#include <stdbool.h>

enum {
    SEQUENCE_STARTS = 1,
    SEQUENCE_USES_TEXTS = 2,
};

/* Traces can be concatenated, so each packet is written as a trace of its own. */
static void write_packet(struct ct_perfetto_packets *packets, Ct__Pb__Packet *packet)
{
    packet->has_sequence = true;
    packet->sequence = 1;
    Ct__Pb__Trace trace = CT__PB__TRACE__INIT;
    trace.n_packet = 1;
    trace.packet = &packet;
    size_t size = ct__pb__trace__get_packed_size(&trace);
    arrsetlen(packets->bytes, size);
    ct__pb__trace__pack(&trace, packets->bytes);
    fwrite_unlocked(packets->bytes, 1, size, packets->out);
}

static Ct__Pb__Packet new_packet(uint32_t flags)
{
    Ct__Pb__Packet packet = CT__PB__PACKET__INIT;
    packet.has_sequence_flags = true;
    packet.sequence_flags = flags;
    return packet;
}

void ct_perfetto_start(FILE *out, struct ct_perfetto_packets *packets)
{
    *packets = (struct ct_perfetto_packets){.out = out};
    Ct__Pb__Packet packet = new_packet(SEQUENCE_STARTS);
    write_packet(packets, &packet);
}

void ct_perfetto_finish(struct ct_perfetto_packets *packets)
{
    for (int table = 0; table < CT_PERFETTO_TABLE_COUNT; table++)
        ct_map_free(&packets->tables[table]);
    arrfree(packets->bytes);
}

/* The number of a text, from 1. The first use writes it out. */
static uint64_t intern(struct ct_perfetto_packets *packets, enum ct_perfetto_table table, const char *text)
{
    size_t known = packets->tables[table].count;
    size_t number = ct_map_number(&packets->tables[table], ct_key_of(text, strlen(text), 0));
    if (number < known)
        return number + 1;

    Ct__Pb__Text entry = CT__PB__TEXT__INIT;
    entry.has_id = true;
    entry.id = number + 1;
    entry.text = (char *)text;
    Ct__Pb__Text *entries = &entry;
    Ct__Pb__Interned interned = CT__PB__INTERNED__INIT;
    interned.categories = interned.event_names = interned.argument_names = interned.argument_texts = &entries;
    interned.n_categories = table == CT_PERFETTO_CATEGORIES;
    interned.n_event_names = table == CT_PERFETTO_EVENT_NAMES;
    interned.n_argument_names = table == CT_PERFETTO_ARGUMENT_NAMES;
    interned.n_argument_texts = table == CT_PERFETTO_ARGUMENT_TEXTS;
    Ct__Pb__Packet packet = new_packet(SEQUENCE_USES_TEXTS);
    packet.interned = &interned;
    write_packet(packets, &packet);
    return entry.id;
}

static void write_track(struct ct_perfetto_packets *packets, uint64_t uuid, Ct__Pb__Track *track)
{
    track->has_uuid = true;
    track->uuid = uuid;
    Ct__Pb__Packet packet = CT__PB__PACKET__INIT;
    packet.track = track;
    write_packet(packets, &packet);
}

void ct_perfetto_track(struct ct_perfetto_packets *packets, uint64_t track, uint64_t parent, int32_t position,
                       const char *name)
{
    Ct__Pb__Track described = CT__PB__TRACK__INIT;
    described.name = (char *)name;
    described.has_parent = parent != 0;
    described.parent = parent;
    described.has_child_ordering = described.has_position = true;
    described.child_ordering = CT__PB__TRACK__ORDERING__EXPLICIT;
    described.position = position;
    write_track(packets, track, &described);
}

void ct_perfetto_counter_track(struct ct_perfetto_packets *packets, uint64_t track, uint64_t parent, const char *name,
                               const char *unit)
{
    Ct__Pb__Counter counter = CT__PB__COUNTER__INIT;
    counter.unit = (char *)unit;
    Ct__Pb__Track described = CT__PB__TRACK__INIT;
    described.name = (char *)name;
    described.has_parent = true;
    described.parent = parent;
    described.counter = &counter;
    write_track(packets, track, &described);
}

static void add_argument(struct ct_perfetto_packets *packets, const char *name, int64_t number, const char *text)
{
    if (packets->argument_count == CT_PERFETTO_MOST_ARGUMENTS)
        return;
    Ct__Pb__Argument argument = CT__PB__ARGUMENT__INIT;
    argument.has_name = true;
    argument.name = intern(packets, CT_PERFETTO_ARGUMENT_NAMES, name);
    argument.has_number = !text;
    argument.number = number;
    argument.text = (char *)text;
    packets->arguments[packets->argument_count++] = argument;
}

void ct_perfetto_number(struct ct_perfetto_packets *packets, const char *name, int64_t number)
{
    add_argument(packets, name, number, NULL);
}

void ct_perfetto_text(struct ct_perfetto_packets *packets, const char *name, const char *text)
{
    if (text && *text)
        add_argument(packets, name, 0, text);
}

void ct_perfetto_common_text(struct ct_perfetto_packets *packets, const char *name, const char *text)
{
    if (!*text || packets->argument_count == CT_PERFETTO_MOST_ARGUMENTS)
        return;
    add_argument(packets, name, 0, NULL);
    Ct__Pb__Argument *argument = &packets->arguments[packets->argument_count - 1];
    argument->has_number = false;
    argument->has_known_text = true;
    argument->known_text = intern(packets, CT_PERFETTO_ARGUMENT_TEXTS, text);
}

void ct_perfetto_event(struct ct_perfetto_packets *packets, struct ct_perfetto_event event)
{
    Ct__Pb__Argument *arguments[CT_PERFETTO_MOST_ARGUMENTS];
    for (size_t i = 0; i < packets->argument_count; i++)
        arguments[i] = &packets->arguments[i];
    uint64_t category = event.category ? intern(packets, CT_PERFETTO_CATEGORIES, event.category) : 0;

    Ct__Pb__Event message = CT__PB__EVENT__INIT;
    message.has_type = message.has_track = true;
    message.type = event.type;
    message.track = event.track;
    message.has_name = event.name != NULL;
    message.name = event.name ? intern(packets, CT_PERFETTO_EVENT_NAMES, event.name) : 0;
    message.n_categories = category != 0;
    message.categories = &category;
    message.n_arguments = packets->argument_count;
    message.arguments = arguments;
    message.has_value = event.type == CT__PB__EVENT__TYPE__COUNTER;
    message.value = event.value;
    message.n_flows = event.flow != 0;
    message.flows = &event.flow;
    message.n_ending_flows = event.ending_flow != 0;
    message.ending_flows = &event.ending_flow;

    Ct__Pb__Packet packet = new_packet(SEQUENCE_USES_TEXTS);
    packet.has_timestamp = true;
    packet.timestamp = event.time > 0 ? (uint64_t)event.time : 0;
    packet.event = &message;
    write_packet(packets, &packet);
    packets->argument_count = 0;
}
