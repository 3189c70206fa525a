/* Seeded random journals come back as written, and damage costs only the records near it. */
#include "lib/journal/reader.h"

#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/file.h"
#include "lib/format/encoder.h"
#include "lib/format/stack_records.h"
#include "lib/journal/builder.h"
#include "lib/journal/index.h"

#define RECORDS 30000
#define STREAM 1

static struct written {
    enum ct_record_type type;
    uint32_t kind;
    uint64_t time;
    struct ct_words words;
} written[RECORDS];

static char folder[PATH_MAX];
static char path[PATH_MAX];
static char bytes[1 << 20];
static size_t size;

/* Every magnitude is as likely as any other, so that each form of each record occurs. */
static uint64_t random_bits(unsigned most)
{
    unsigned bits = (unsigned)random() % (most + 1);
    uint64_t value = (uint64_t)random() << 42 ^ (uint64_t)random() << 21 ^ (uint64_t)random();
    return bits == 64 ? value : value & ((1ULL << bits) - 1);
}

static void write_random_record(struct ct_builder *builder, uint64_t *time, struct written *record)
{
    *record = (struct written){.type = (enum ct_record_type)(random() % 4)};
    if (record->type != CT_RECORD_DETAIL)
        *time += 1 + random_bits(30);
    record->time = *time;
    for (int i = 0; i < CT_WORD_COUNT && record->type != CT_RECORD_LEAVE; i++)
        record->words.at[i] = random_bits(random() % 8 == 0 ? 64 : 1);
    if (record->type == CT_RECORD_ENTER)
        ct_builder_enter(builder, *time, record->kind = CT_KEY_FIRST_FUNCTION + random() % 3, record->words);
    else if (record->type == CT_RECORD_DETAIL)
        ct_builder_detail(builder, record->kind = 1 + random() % 9, record->words);
    else if (record->type == CT_RECORD_LEAVE)
        ct_builder_leave(builder, *time);
    else
        ct_builder_note(builder, *time, record->kind = random() % 200, record->words.at, CT_WORD_COUNT, "text");
}

static int build(void **state)
{
    (void)state;
    srandom(1);
    ct_file_path(folder, "%s/run", getenv("TEST_TMPDIR"));
    ct_file_path(path, "%s/journal/host/0-built" CT_JOURNAL_SUFFIX, folder);
    struct ct_builder *builder = ct_builder_open(folder, "host", 0, 1);
    uint64_t time = 0;
    for (int i = 0; i < RECORDS; i++)
        write_random_record(builder, &time, &written[i]);
    ct_builder_close(builder, time, true);
    size = (size_t)ct_file_read(path, sizeof bytes, bytes);
    return size > 4 * CT_CHUNK_CAPACITY && size < sizeof bytes - 1 ? 0 : -1;
}

static bool open_as(size_t length, struct ct_journal **journal, struct ct_error *error)
{
    FILE *file = fopen(path, "w");
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    fclose(file);
    struct ct_journal_files *list = NULL;
    assert_true(ct_journal_list(folder, &list, error));
    assert_int_equal(arrlen(list), 1);
    bool opened = ct_journal_open(&list[0], journal, error);
    ct_journal_list_free(list);
    return opened;
}

static bool equals(const struct ct_record *record, const struct written *expected)
{
    return record->type == expected->type && record->kind == expected->kind &&
           (record->type == CT_RECORD_DETAIL || record->time == expected->time) &&
           memcmp(record->words, &expected->words, sizeof expected->words) == 0;
}

struct outcome {
    int records;
    bool reported;
};

/* Every record that is read must be one that was written, in order, and only a gap may skip any. */
static struct outcome read_back(size_t length)
{
    struct ct_journal *journal = NULL;
    assert_true(open_as(length, &journal, &(struct ct_error){0}));
    struct outcome outcome = {.reported = ct_journal_info(journal)->damaged_bytes != 0};
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(journal, STREAM);
    int next = 0;
    bool may_skip = false;
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record);) {
        outcome.reported |= record.type == CT_RECORD_GAP;
        may_skip |= record.type == CT_RECORD_GAP;
        if (record.type == CT_RECORD_GAP || (may_skip && record.type == CT_RECORD_DETAIL))
            continue;
        while (may_skip && next < RECORDS && !equals(&record, &written[next]))
            next++;
        assert_true(next < RECORDS && equals(&record, &written[next++]));
        may_skip = false;
        outcome.records++;
    }
    ct_journal_cursor_close(cursor);
    ct_journal_close(journal);
    return outcome;
}

static void an_intact_journal_reads_as_written(void **state)
{
    (void)state;
    struct outcome outcome = read_back(size);
    assert_int_equal(outcome.records, RECORDS);
    assert_false(outcome.reported);
}

static void a_cut_journal_keeps_its_whole_blocks(void **state)
{
    (void)state;
    int before = 0;
    for (size_t length = 1; length < size; length += length < 200 ? 1 : 9973) {
        struct outcome outcome = read_back(length);
        assert_true(outcome.records >= before);
        assert_true(outcome.reported || length == sizeof(struct ct_block) + sizeof(struct ct_clock_sample));
        before = outcome.records;
    }
    assert_true(before > RECORDS / 2);
}

static void a_flipped_bit_is_reported_and_costs_at_most_a_chunk(void **state)
{
    (void)state;
    for (size_t at = 0; at < size; at += at < 100 || at > size - 100 ? 1 : 1 + random_bits(14)) {
        char bit = (char)(1 << random() % 8);
        bytes[at] ^= bit;
        struct outcome outcome = read_back(size);
        bytes[at] ^= bit;
        assert_true(outcome.reported);
        assert_true(outcome.records > RECORDS * 3 / 4);
    }
}

static void a_newer_journal_is_refused(void **state)
{
    (void)state;
    struct ct_block block;
    memcpy(&block, bytes, sizeof block);
    struct ct_block newer = block;
    newer.version = CT_JOURNAL_VERSION + 1;
    newer.header_check = (uint32_t)XXH3_64bits(&newer, offsetof(struct ct_block, header_check));
    memcpy(bytes, &newer, sizeof newer);

    struct ct_journal *journal = NULL;
    struct ct_error error;
    assert_false(open_as(size, &journal, &error));
    assert_non_null(strstr(error.message, "which is newer than"));
    memcpy(bytes, &block, sizeof block);
}

static size_t append(size_t length, struct ct_block block, const uint8_t *chunk)
{
    assert_true(length + sizeof block + block.length <= sizeof bytes);
    ct_block_seal(chunk + block.offset, &block);
    memcpy(mempcpy(bytes + length, &block, sizeof block), chunk + block.offset, block.length);
    return length + sizeof block + block.length;
}

static void samples_take_one_place_for_each_full_chunk(void **state)
{
    (void)state;
    static struct ct_slot slots[CT_SLOT_COUNT];
    static uint8_t chunk[CT_CHUNK_CAPACITY];
    size_t length = size;
    uint64_t count = 0;
    for (uint32_t number = 0; number < 3; number++) {
        _Atomic uint32_t used = 0;
        struct ct_encoder encoder = {.slots = slots};
        ct_encoder_begin(&encoder, chunk, &used);
        struct ct_block block = {.type = CT_BLOCK_RECORDS, .stream = CT_STREAM_SAMPLES, .chunk = number};
        for (int i = 0; i < 100; i++, block.offset = used) {
            ct_encoder_note(&encoder, &(struct ct_record){.kind = CT_NOTE_SAMPLE, .time = ++count, .text = ""});
            block.length = used - block.offset;
            length = append(length, block, chunk);
        }
        block = (struct ct_block){
            .type = CT_BLOCK_LAST_RECORDS, .stream = CT_STREAM_SAMPLES, .chunk = number, .length = used};
        length = number < 2 ? append(length, block, chunk) : length;
    }

    struct ct_journal *journal = NULL;
    assert_true(open_as(length, &journal, &(struct ct_error){0}));
    size_t places = 0;
    for (size_t i = 0; i < arrlenu(journal->places); i++)
        places += journal->places[i].block.stream == CT_STREAM_SAMPLES;
    assert_int_equal(places, 2 + 100);
    uint64_t time = 0;
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(journal, CT_STREAM_SAMPLES);
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record);)
        assert_int_equal(record.time, ++time);
    assert_int_equal(time, count);
    ct_journal_cursor_close(cursor);
    ct_journal_close(journal);
    assert_int_equal(read_back(length).records, RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_intact_journal_reads_as_written),
        cmocka_unit_test(a_cut_journal_keeps_its_whole_blocks),
        cmocka_unit_test(a_flipped_bit_is_reported_and_costs_at_most_a_chunk),
        cmocka_unit_test(samples_take_one_place_for_each_full_chunk),
        cmocka_unit_test(a_newer_journal_is_refused),
    };
    return cmocka_run_group_tests(tests, build, NULL);
}
