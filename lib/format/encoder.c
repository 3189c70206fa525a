#include "lib/format/encoder.h"

#define VARINT_MAX_BYTES 10

/* Writes bytes that only make sense with the record after them, which publishes both. */
static void put_bits(struct ct_encoder *encoder, uint32_t bits, size_t size)
{
    memcpy(encoder->next, &bits, sizeof bits);
    encoder->next += size;
}

static void put_varint(struct ct_encoder *encoder, uint64_t value)
{
    uint8_t *next = encoder->next;
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    encoder->next = next;
}

static uint32_t escape(enum ct_escape kind, uint32_t bits)
{
    return CT_TAG_ESCAPE | kind << 2 | bits << 4;
}

void ct_encoder_begin(struct ct_encoder *encoder, uint8_t *chunk, _Atomic uint32_t *published)
{
    memset(encoder->slots, 0, CT_SLOT_COUNT * sizeof *encoder->slots);
    if (encoder->marks != NULL)
        memset(encoder->marks, 0, CT_SLOT_COUNT * sizeof *encoder->marks);
    encoder->start = encoder->next = chunk;
    encoder->published = published;
    encoder->time = 0;
}

size_t ct_encoder_note_bytes(size_t word_count, size_t text_length)
{
    return 1 + (4 + word_count) * VARINT_MAX_BYTES + text_length + sizeof(uint32_t);
}

static uint64_t advance_to(struct ct_encoder *encoder, uint64_t time)
{
    uint64_t delta = time > encoder->time ? time - encoder->time : 0;
    encoder->time += delta;
    return delta;
}

/* Writes as much of the way to `time` as does not fit in `bits`, and returns the rest. */
static uint32_t put_time(struct ct_encoder *encoder, uint64_t time, unsigned bits)
{
    uint64_t delta = advance_to(encoder, time);
    if (delta >> bits == 0)
        return (uint32_t)delta;
    if (delta >> (CT_TIMED_TIME_BITS + CT_SKIP_BITS) == 0) {
        put_bits(encoder, escape(CT_ESCAPE_SKIP, (uint32_t)(delta >> CT_TIMED_TIME_BITS)), 2);
        return (uint32_t)delta & ((1U << CT_TIMED_TIME_BITS) - 1);
    }
    put_bits(encoder, escape(CT_ESCAPE_TIME, 0), 1);
    put_varint(encoder, delta);
    return 0;
}

static unsigned put_change(struct ct_encoder *encoder, uint64_t word, uint64_t *held)
{
    if (word == *held)
        return 0;
    put_varint(encoder, word ^ *held);
    *held = word;
    return 1;
}

/* A slot with the same head, which will differ in few words; else `position`. */
static unsigned find_similar(const struct ct_encoder *encoder, uint64_t head, unsigned position)
{
    for (unsigned i = 0; i < 1U << CT_SLOT_VARIANT_BITS; i++) {
        if (encoder->slots[position ^ i].head == head)
            return position ^ i;
    }
    return position;
}

/* Returns the slot's position, filling it first if it holds something else. */
static unsigned put_slot(struct ct_encoder *encoder, const struct ct_slot *slot)
{
    unsigned count = ct_slot_word_count(slot);
    unsigned position = ct_slot_position(slot, count);
    if (ct_encoder_holds(encoder, slot, count, position))
        return position;

    if (encoder->marks != NULL)
        encoder->marks[position] = 0;
    struct ct_slot *held = &encoder->slots[position];
    unsigned similar = find_similar(encoder, slot->head, position);
    put_bits(encoder, escape(CT_ESCAPE_FILL, position | (similar != position ? CT_FILL_COPIES : 0)), 3);
    uint8_t *mask = encoder->next - 1;
    if (similar != position) {
        put_bits(encoder, similar, 2);
        *held = encoder->slots[similar];
    }
    unsigned changed = put_change(encoder, slot->head, &held->head);
    for (unsigned i = 0; i < CT_WORD_COUNT; i++)
        changed |= put_change(encoder, slot->words.at[i], &held->words.at[i]) << (i + 1);
    *mask = (uint8_t)changed;
    return position;
}

void ct_encoder_timed(struct ct_encoder *encoder, uint64_t time, const struct ct_slot *slot)
{
    unsigned position = put_slot(encoder, slot);
    uint32_t delta = put_time(encoder, time, CT_TIMED_TIME_BITS);
    ct_encoder_publish(encoder, CT_TAG_TIMED | position << 2 | delta << (2 + CT_SLOT_BITS), 3);
}

void ct_encoder_detail(struct ct_encoder *encoder, const struct ct_slot *slot)
{
    unsigned position = put_slot(encoder, slot);
    ct_encoder_publish(encoder, CT_TAG_DETAIL | position << 2, 2);
}

void ct_encoder_leave(struct ct_encoder *encoder, uint64_t time)
{
    uint32_t delta = put_time(encoder, time, CT_LEAVE_TIME_BITS);
    ct_encoder_publish(encoder, CT_TAG_LEAVE | delta << 2, 2);
}

void ct_encoder_note(struct ct_encoder *encoder, const struct ct_record *note)
{
    put_bits(encoder, escape(CT_ESCAPE_NOTE, 0), 1);
    put_varint(encoder, note->kind);
    put_varint(encoder, advance_to(encoder, note->time));
    put_varint(encoder, note->word_count);
    put_varint(encoder, note->text_length);
    for (uint32_t i = 0; i < note->word_count; i++)
        put_varint(encoder, note->words[i]);
    if (note->text_length != 0)
        encoder->next = mempcpy(encoder->next, note->text, note->text_length);
    ct_encoder_publish(encoder, 0, 0);
}
