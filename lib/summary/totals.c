#include "lib/summary/totals.h"

#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/model/admission.h"
#include "lib/model/amounts.h"
#include "lib/model/dropped.h"
#include "lib/summary/retire.h"

/* Some programs never use a tag twice. Past this many series of messages, none are counted. */
#define MOST_MESSAGE_SERIES 65536

#define WORD_COUNT (CT_TOTAL_KEYS + CT_TOTAL_SUMS)
_Static_assert(sizeof(struct ct_amount_key) + sizeof(struct ct_amount_sums) == WORD_COUNT * sizeof(uint64_t),
               "one note");

struct note {
    uint32_t kind, text_length;
    uint64_t words[WORD_COUNT];
    char text[];
};

struct amount {
    const struct ct_region *region;
    const struct ct_comm *comm;
    struct ct_amount_key key;
    struct ct_amount_sums sums;
};

struct series {
    uint64_t count;
    int64_t last;              /* when the newest one that is not carried was posted, or 0 */
    uint64_t *carried_numbers; /* an stb_ds array: the true ones */
    size_t carried_count;      /* by the second reading */
    uint64_t first_counted;    /* the number that this gave the first */
};

static struct ct_recording *recording_of(const struct ct_totals *totals)
{
    return &totals->trace->recordings[0];
}

static void add_note(struct ct_totals *totals, uint32_t kind, const uint64_t *words, const char *text, size_t length)
{
    struct ct_key key = ct_key_of(words, CT_TOTAL_KEYS * sizeof *words, ct_key_of(text, length, kind).low);
    struct note *note = ct_map_obtain(&totals->notes, key, sizeof *note + length);
    note->kind = kind;
    note->text_length = (uint32_t)length;
    memcpy(note->text, text, length);
    memcpy(note->words, words, CT_TOTAL_KEYS * sizeof *words);
    for (size_t i = CT_TOTAL_KEYS; i < WORD_COUNT; i++)
        note->words[i] =
            i == CT_TOTAL_KEYS + CT_TOTAL_LARGEST ? MAX(note->words[i], words[i]) : note->words[i] + words[i];
    totals->is_inexact |= kind == CT_TOTAL_DOUBT || kind == CT_TOTAL_MISSING;
}

void ct_totals_load(struct ct_totals *totals)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(recording_of(totals)->journal, CT_STREAM_TOTALS);
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record);) {
        if (record.type != CT_RECORD_NOTE)
            ct_totals_add_missing(totals, CT_ALL_LIBRARIES);
        else if (record.kind != CT_TOTAL_NUMBER && record.kind != CT_TOTAL_RETIRED)
            add_note(totals, record.kind, record.words, record.text, record.text_length);
    }
    ct_journal_cursor_close(cursor);
}

CT_INLINE void add_amount(void *context, const struct ct_place *place, const struct ct_amount *amount)
{
    struct ct_totals *totals = context;
    const struct ct_operation *operation = amount->operation;
    uint8_t op = operation != NULL ? (uint8_t)operation->op : CT_OP_OTHER;
    int32_t peer = operation != NULL && place->comm != NULL ? operation->peer : CT_PEER_NONE;
    bool is_timed = amount->gpu_ns > 0;
    /* A site has 48 bits. There are fewer than 2^21 regions and peers, and 2^26 communicators. */
    uint64_t peer_bits = (uint32_t)(peer + 3), comm = place->comm != NULL ? place->comm->index + 1 : 0;
    struct ct_key key = {place->site << 16 | (uint64_t)op << 8 | (peer_bits & 0x7f) << 1 | is_timed,
                         (uint64_t)amount->role << 62 | peer_bits >> 7 << 47 | comm << 21 | place->function->index};
    struct amount *sum = ct_map_get(&totals->amounts, key);
    if (CT_UNLIKELY(sum == NULL)) {
        sum = ct_map_obtain(&totals->amounts, key, sizeof *sum);
        *sum =
            (struct amount){place->function,
                            place->comm,
                            {.site = place->site, .op = op, .is_timed = is_timed, .peer = peer, .role = amount->role},
                            {0}};
    }
    uint64_t sign = (uint64_t)totals->sign;
    sum->sums.calls += sign * amount->calls;
    sum->sums.operations += sign * amount->operations;
    sum->sums.gpu_runs += sign * amount->gpu_runs;
    sum->sums.host_ns += sign * (uint64_t)amount->host_ns;
    sum->sums.gpu_ns += sign * (uint64_t)amount->gpu_ns;
    sum->sums.bytes += sign * amount->bytes;
    sum->sums.flops += sign * amount->flops;
}

/* The resolver enters the operations that it numbers. Other messages are entered here, once their peer and tag are
 * known. */
CT_INLINE void add_operation(struct ct_totals *totals, struct ct_ledger *ledger, const struct ct_event *event,
                             struct ct_operation const *operation)
{
    enum ct_phase phase = operation->phase;
    totals->is_inexact |= operation->round != 0;
    if (operation->sequence != 0 && (phase == CT_PHASE_WHOLE || phase == CT_PHASE_POST)) {
        if (totals->sign > 0)
            totals->balance += ct_balance_of(totals->trace, operation);
        else
            arrput(totals->carried_operations, *operation);
    }
    if ((operation->op != CT_OP_SEND && operation->op != CT_OP_RECV) || operation->sequence != 0 ||
        (operation->flags & CT_FLAG_ON_STREAM) || operation->peer < 0 || operation->tag == CT_TAG_ANY)
        return;
    int weight = operation->op == CT_OP_RECV && phase == CT_PHASE_RELEASE ? 1 : ct_activity_weight(event, operation);
    if (weight == 0)
        return;
    ct_ledger_enter(ledger, operation, weight);
    totals->balance += (uint64_t)(totals->sign * weight) * ct_balance_of(totals->trace, operation);
}

void ct_totals_add_event(struct ct_totals *totals, struct ct_ledger *ledger, const struct ct_event *event)
{
    ct_amounts_of(event, add_amount, totals);
    if (totals->sign < 0)
        ct_retire_take_carried(totals, event);
    for (uint32_t i = 0; i < event->operation_count; i++)
        if (event->operations[i].comm != NULL)
            add_operation(totals, ledger, event, &event->operations[i]);
}

/* 0 for a region that is no function of the journal. */
static uint64_t function_key(const struct ct_totals *totals, const struct ct_region *region)
{
    const struct ct_function_info *functions = recording_of(totals)->functions;
    for (size_t i = 0; region->kind == CT_REGION_FUNCTION && i < arrlenu(functions); i++)
        if (functions[i].region == region)
            return CT_KEY_FIRST_FUNCTION + i;
    return 0;
}

void ct_totals_add_pause(struct ct_totals *totals, const struct ct_region *function, uint64_t site, uint32_t sign,
                         int64_t length)
{
    uint64_t words[WORD_COUNT] = {function_key(totals, function), site, sign, [CT_TOTAL_KEYS] = (uint64_t)length};
    add_note(totals, CT_TOTAL_PAUSE, words, "", 0);
}

void ct_totals_add_mark(struct ct_totals *totals, uint32_t kind, uint64_t object, uint64_t count)
{
    add_note(totals, kind, (uint64_t[WORD_COUNT]){object, [CT_TOTAL_KEYS + 1] = count}, "", 0);
}

void ct_totals_add_missing(struct ct_totals *totals, uint32_t libraries)
{
    if (libraries != 0)
        add_note(totals, CT_TOTAL_MISSING, (uint64_t[WORD_COUNT]){libraries, [CT_TOTAL_KEYS] = 1}, "", 0);
}

/* Gives the number of an object by its communicator's index and its own position, or by that index and -1. */
static struct ct_map number_objects(const struct ct_recording *recording)
{
    struct ct_map numbers = {0};
    for (size_t i = arrlenu(recording->objects); i-- > 0;) {
        struct ct_binding *object = &recording->objects[i];
        for (int any = 0; any <= 1 && object->comm != NULL; any++)
            *ct_map_place(&numbers, (struct ct_key){.low = ct_word_pair(object->comm->index,
                                                                        any ? UINT32_MAX : (uint32_t)object->self)}) =
                object;
    }
    return numbers;
}

static uint64_t object_number(const struct ct_map *numbers, uint64_t comm_and_self)
{
    const struct ct_binding *object = ct_map_get(numbers, (struct ct_key){.low = comm_and_self});
    return object != NULL ? object->number : 0;
}

static void note_amounts(struct ct_totals *totals, const struct ct_map *numbers)
{
    for (size_t i = 0; i < totals->amounts.capacity; i++) {
        struct amount *amount = totals->amounts.entries[i].value;
        if (amount == NULL)
            continue;
        amount->key.function = function_key(totals, amount->region);
        amount->key.object = amount->comm ? object_number(numbers, ct_word_pair(amount->comm->index, UINT32_MAX)) : 0;
        amount->key.region_kind = (uint8_t)amount->region->kind;
        amount->key.library = (uint8_t)amount->region->library;
        uint64_t words[WORD_COUNT];
        memcpy(mempcpy(words, &amount->key, sizeof amount->key), &amount->sums, sizeof amount->sums);
        const char *name = amount->key.function == 0 ? amount->region->name : "";
        add_note(totals, CT_TOTAL_AMOUNT, words, name, strlen(name));
    }
}

static void count_series(struct ct_totals *totals, const struct ct_ledger *all, const struct ct_ledger *carried)
{
    for (const struct ct_series_entry *entry = carried->entries; entry != carried->entries + arrlen(carried->entries);
         entry++) {
        struct series *series = ct_map_obtain(&totals->series, entry->series, sizeof *series);
        series->count -= (uint64_t)entry->weight;
        if (entry->sequence != 0 && series->carried_count++ == 0)
            series->first_counted = entry->sequence;
    }
    for (const struct ct_series_entry *entry = all->entries; entry != all->entries + arrlen(all->entries); entry++) {
        struct series *series = ct_map_obtain(&totals->series, entry->series, sizeof *series);
        series->count += (uint64_t)entry->weight;
        if (entry->unit != 0 && !all->units[entry->unit - 1].is_carried)
            series->last = MAX(series->last, entry->posted);
        else if (entry->sequence != 0)
            arrput(series->carried_numbers, entry->sequence);
    }
}

/* A reader counts the carried operations of a series on from all the others. Say that of five barriers the second and
 * fifth are carried. They would be the fourth and fifth, so the checkpoint tells it that the fourth is really the
 * second. */
static uint64_t true_number(const struct series *series, uint64_t index)
{
    bool is_known = arrlenu(series->carried_numbers) == series->carried_count && index < series->carried_count;
    return is_known ? series->carried_numbers[index] : series->first_counted + series->count + index;
}

static void take_back_carried(struct ct_totals *totals)
{
    for (size_t i = 0; i < arrlenu(totals->carried_operations); i++) {
        struct ct_operation *operation = &totals->carried_operations[i];
        const struct series *series = ct_map_get(&totals->series, ct_series_of(operation));
        if (series != NULL)
            operation->sequence = true_number(series, operation->sequence - series->first_counted);
        totals->balance -= ct_balance_of(totals->trace, operation);
    }
    add_note(totals, CT_TOTAL_BALANCE, (uint64_t[WORD_COUNT]){[CT_TOTAL_KEYS + 1] = totals->balance}, "", 0);
}

static void note_series(struct ct_totals *totals, const struct ct_map *numbers)
{
    for (size_t i = 0; i < totals->series.capacity; i++) {
        const struct ct_map_entry *entry = &totals->series.entries[i];
        struct series *series = entry->value;
        if (series == NULL)
            continue;
        uint64_t words[WORD_COUNT] = {object_number(numbers, entry->key.high), entry->key.low,
                                      [CT_TOTAL_KEYS] =
                                          series->last != 0 ? ct_summary_ticks(totals->trace->clocks, series->last) : 0,
                                      series->count};
        add_note(totals, CT_TOTAL_SERIES, words, "", 0);
        for (size_t j = 0; j < series->carried_count; j++) {
            uint64_t counted = series->first_counted + series->count + j;
            if (true_number(series, j) != counted)
                add_note(totals, CT_TOTAL_NUMBER,
                         (uint64_t[WORD_COUNT]){words[0], words[1], counted, [CT_TOTAL_KEYS] = true_number(series, j)},
                         "", 0);
        }
        arrfree(series->carried_numbers);
    }
}

static void note_warnings(struct ct_totals *totals, const struct ct_ledger *ledger, uint64_t sign)
{
    for (size_t i = 0; i < arrlenu(ledger->warnings); i++) {
        const struct ct_warning_count *warning = &ledger->warnings[i];
        uint64_t words[WORD_COUNT] = {[CT_TOTAL_KEYS + 1] = sign * warning->count, sign * warning->lost};
        add_note(totals, CT_TOTAL_WARNING, words, warning->message, strlen(warning->message));
    }
}

/* Gives the amounts of the objects that retire to their heirs, and forgets their series. */
static void bequeath(struct ct_totals *totals)
{
    const struct ct_recording *recording = recording_of(totals);
    uint64_t *heirs = ct_retire_objects(totals);
    struct ct_map before = totals->notes;
    totals->notes = (struct ct_map){0};
    for (size_t i = 0; i < before.capacity; i++) {
        struct note *note = before.entries[i].value;
        if (note == NULL)
            continue;
        bool is_series = note->kind == CT_TOTAL_SERIES || note->kind == CT_TOTAL_NUMBER;
        uint64_t *number = is_series || note->kind == CT_TOTAL_HEIR ? note->words : NULL;
        if (note->kind == CT_TOTAL_AMOUNT)
            number = &note->words[offsetof(struct ct_amount_key, object) / sizeof *number];
        const struct ct_binding *object = number != NULL ? ct_recording_object(recording, *number) : NULL;
        uint64_t heir = object != NULL ? heirs[object - recording->objects] : 0;
        if (heir != 0)
            *number = heir;
        if (heir == 0 || !is_series)
            add_note(totals, note->kind, note->words, note->text, note->text_length);
    }
    ct_map_free_all(&before);
    arrfree(heirs);
}

static bool counts_messages(const struct note *note)
{
    return note->kind == CT_TOTAL_SERIES && ct_series_is_of_messages((struct ct_key){.low = note->words[1]});
}

static bool has_too_many_series(const struct ct_totals *totals)
{
    size_t count = 0;
    for (size_t i = 0; i < totals->notes.capacity; i++) {
        const struct note *note = totals->notes.entries[i].value;
        if (note != NULL)
            count += note->kind == CT_TOTAL_DOUBT ? MOST_MESSAGE_SERIES + 1 : counts_messages(note);
    }
    return count > MOST_MESSAGE_SERIES;
}

void ct_totals_pack(struct ct_totals *totals, const struct ct_ledger *all, const struct ct_ledger *carried,
                    struct ct_packer *packer)
{
    struct ct_map numbers = number_objects(recording_of(totals));
    count_series(totals, all, carried);
    take_back_carried(totals);
    note_amounts(totals, &numbers);
    note_series(totals, &numbers);
    note_warnings(totals, all, 1);
    note_warnings(totals, carried, UINT64_MAX);
    ct_map_free(&numbers);
    bequeath(totals);
    bool has_lost_count = has_too_many_series(totals);
    if (has_lost_count)
        add_note(totals, CT_TOTAL_DOUBT, (uint64_t[WORD_COUNT]){CT_DOUBT_MESSAGES, [CT_TOTAL_KEYS] = 1}, "", 0);
    for (size_t i = 0; i < totals->notes.capacity; i++) {
        const struct note *note = totals->notes.entries[i].value;
        if (note == NULL || (has_lost_count && counts_messages(note)))
            continue;
        struct ct_record record = {CT_RECORD_NOTE,
                                   note->kind,
                                   .words = note->words,
                                   .word_count = WORD_COUNT,
                                   .text_length = note->text_length,
                                   .text = note->text};
        while (record.word_count > 0 && note->words[record.word_count - 1] == 0)
            record.word_count--;
        if (record.word_count > CT_TOTAL_KEYS)
            ct_packer_add_record(packer, CT_STREAM_DEFINITIONS, &record);
    }
}

void ct_totals_free(struct ct_totals *totals)
{
    ct_map_free_all(&totals->amounts);
    ct_map_free_all(&totals->series);
    ct_map_free_all(&totals->notes);
    arrfree(totals->carried_operations);
    arrfree(totals->uses);
}
