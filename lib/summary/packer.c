#include "lib/summary/packer.h"

#include <stb/stb_ds.h>

#include "lib/format/checkpoint.h"

static void append(struct ct_packer *packer, struct ct_block block, const void *payload)
{
    ct_block_seal(payload, &block);
    uint8_t *end = arraddnptr(packer->bytes, sizeof block + block.length);
    memcpy(mempcpy(end, &block, sizeof block), payload, block.length);
    packer->counted_blocks += block.type == CT_BLOCK_CARRIED || block.type == CT_BLOCK_RESUME;
}

void ct_packer_flush(struct ct_packer *packer)
{
    struct ct_block block = {.type = packer->is_for_journal ? CT_BLOCK_LAST_RECORDS : CT_BLOCK_CARRIED,
                             .stream = packer->stream,
                             .chunk = packer->chunk,
                             .length = packer->used};
    if (block.length != 0) {
        append(packer, block, packer->room);
        packer->chunk++;
    }
    packer->used = 0;
    packer->encoder = (struct ct_encoder){.slots = packer->slots};
}

void ct_packer_add_record(struct ct_packer *packer, uint32_t stream, const struct ct_record *record)
{
    struct ct_encoder *encoder = &packer->encoder;
    bool is_note = record->type == CT_RECORD_NOTE;
    size_t size = is_note ? ct_encoder_note_bytes(record->word_count, record->text_length) : CT_RECORD_MAX_BYTES;
    if (stream != packer->stream || !ct_encoder_has_room(encoder, size)) {
        ct_packer_flush(packer);
        packer->chunk = stream == packer->stream ? packer->chunk : 0;
        packer->stream = stream;
        ct_encoder_begin(encoder, packer->room, &packer->used);
    }
    struct ct_slot slot = {.head = ct_slot_head(record->kind, CT_WORD_COUNT, record->site)};
    memcpy(slot.words.at, record->words, sizeof slot.words);
    if (is_note)
        ct_encoder_note(encoder, record);
    else if (record->type == CT_RECORD_DETAIL)
        ct_encoder_detail(encoder, &slot);
    else if (record->kind != 0)
        ct_encoder_timed(encoder, record->time, &slot);
    else if (record->type == CT_RECORD_LEAVE)
        ct_encoder_leave(encoder, record->time);
}

void ct_packer_add_block(struct ct_packer *packer, struct ct_block block, const void *payload)
{
    ct_packer_flush(packer);
    append(packer, block, payload);
}

size_t ct_packer_end(struct ct_packer *packer, uint64_t ticks)
{
    ct_packer_flush(packer);
    size_t size = arrlenu(packer->bytes);
    struct ct_checkpoint end = {ticks, packer->counted_blocks};
    append(packer, (struct ct_block){.type = CT_BLOCK_CHECKPOINT, .length = sizeof end}, &end);
    return size;
}
