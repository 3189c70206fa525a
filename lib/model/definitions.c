/* Reads the definitions of one journal. No number in them is trusted. */
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/command_line.h"
#include "lib/base/memory.h"
#include "lib/base/options.h"
#include "lib/model/admission.h"
#include "lib/model/rules.h"
#include "lib/model/state.h"

struct reader {
    bool is_blind;
    struct ct_trace *trace;
    struct ct_recording *recording;
    const struct ct_record *record;
    int64_t ticks;
    struct ct_warning_count *warnings;
    struct ct_admission admission;
};

struct text {
    const char *bytes;
    size_t length;
};

/* Takes what lies before the next NUL. */
static struct text take_field(struct text *text)
{
    struct text field = {text->bytes, strnlen(text->bytes, text->length)};
    size_t used = field.length < text->length ? field.length + 1 : field.length;
    *text = (struct text){text->bytes + used, text->length - used};
    return field;
}

static struct text text_of(const struct ct_record *record)
{
    return (struct text){record->text_length > 0 ? record->text : "", record->text_length};
}

static const char *keep(struct reader *reader, struct text text)
{
    return ct_trace_intern(reader->trace, text.bytes, text.length);
}

static void add_warning(struct reader *reader, const char *message, uint64_t count, uint64_t lost)
{
    ct_warning_count_add(&reader->warnings, (struct ct_warning_count){message, count, lost, false});
}

static void refuse(struct reader *reader)
{
    add_warning(reader, "Definitions that make no sense or pass the reader's limits were left out ({} in all).", 1, 0);
}

static void add_change(struct reader *reader, enum ct_change_kind kind, uint32_t value)
{
    struct ct_change change = {reader->ticks, kind, value};
    arrput(reader->recording->changes, change);
}

static void doubt(struct reader *reader, uint32_t libraries)
{
    reader->recording->incomplete |= libraries;
    add_change(reader, CT_CHANGE_DOUBT, libraries);
}

static const char *keep_command(struct reader *reader, struct text words, bool shows_values)
{
    char command[CT_MAX_NAME];
    size_t length = ct_command_line_join(words.bytes, words.length, ' ', shows_values, sizeof(command), command);
    return keep(reader, (struct text){command, length});
}

static void define_process(struct reader *reader)
{
    struct ct_recording *recording = reader->recording;
    struct ct_process_definition process;
    memcpy(&process, reader->record->words, sizeof(process));
    recording->pid = (uint32_t)process.pid;
    recording->counts_cycles = process.counts_cycles != 0;
    recording->job = process.job;
    recording->boot = process.boot;
    recording->slurm = process.slurm;
    if (process.launcher_rank > 0 && process.launcher_rank <= CT_MAX_RANKS) {
        bool has_size = process.launcher_size >= process.launcher_rank && process.launcher_size <= CT_MAX_RANKS;
        recording->launcher = (struct ct_world){(int32_t)process.launcher_rank - 1,
                                                (int32_t)(has_size ? process.launcher_size : process.launcher_rank)};
    }
    struct text text = text_of(reader->record);
    struct text host = take_field(&text);
    if (host.length > 0)
        recording->host_name = keep(reader, host);
    recording->program = keep(reader, take_field(&text));
    recording->command = keep_command(reader, text, process.shows_values != 0 || ct_options()->arguments);
}

static int compare_streams(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void define_thread(struct reader *reader)
{
    const struct ct_journal_info *journal = ct_journal_info(reader->recording->journal);
    uint32_t stream = (uint32_t)reader->record->words[0];
    size_t count = arrlenu(reader->recording->threads);
    const uint32_t *found =
        count > 0 ? bsearch(&stream, journal->streams, count, sizeof(stream), compare_streams) : NULL;
    if (found == NULL)
        return;
    uint32_t index = (uint32_t)(found - journal->streams);
    struct ct_thread_info *thread = &reader->recording->threads[index];
    uint64_t id = reader->record->words[1];
    if (thread->id != 0 && thread->id != id)
        add_change(reader, CT_CHANGE_THREAD, index);
    else if (reader->record->text_length > 0)
        thread->name = keep(reader, text_of(reader->record));
    thread->id = id;
}

static void define_function(struct reader *reader)
{
    const uint64_t *word = reader->record->words;
    if (word[0] < CT_KEY_FIRST_FUNCTION || word[0] >= CT_KEY_LIMIT || word[1] >= CT_LIBRARY_COUNT) {
        refuse(reader);
        return;
    }
    struct text name = text_of(reader->record);
    struct ct_region wanted = {.kind = CT_REGION_FUNCTION,
                               .name = name.bytes,
                               .library = (enum ct_library)word[1],
                               .op = word[2] <= UINT8_MAX ? (enum ct_op)word[2] : CT_OP_OTHER,
                               .flags = (uint32_t)word[3],
                               .traits = ct_rule_traits(name.bytes, name.length)};
    struct ct_recording *recording = reader->recording;
    size_t index = word[0] - CT_KEY_FIRST_FUNCTION;
    while (arrlenu(recording->functions) <= index)
        arrput(recording->functions, (struct ct_function_info){0});
    recording->functions[index] =
        (struct ct_function_info){.region = ct_trace_region(reader->trace, &wanted, name.length),
                                  .flags = wanted.flags,
                                  .library = wanted.library,
                                  .op = wanted.op,
                                  .op_class = ct_op_class(wanted.op)};
    recording->needs_gpu_stage |= wanted.library != CT_LIBRARY_MPI;
}

static void define_module(struct reader *reader)
{
    struct text text = text_of(reader->record);
    struct ct_module_file *binary =
        ct_map_obtain(&reader->trace->binaries, ct_key_of(text.bytes, text.length, 0), sizeof(*binary));
    if (binary->path == NULL) {
        /* Not cleaned, since it has to open the file. */
        struct text path = take_field(&text);
        binary->path = memcpy(ct_trace_allocate(reader->trace, path.length + 1, 1), path.bytes, path.length);
        binary->build_id_length = text.length < sizeof(binary->build_id) ? text.length : sizeof(binary->build_id);
        memcpy(binary->build_id, text.bytes, binary->build_id_length);
    }
    const uint64_t *word = reader->record->words;
    struct ct_module module = {word[0], word[1], word[2], binary};
    arrput(reader->recording->modules, module);
}

static void define_path(struct reader *reader)
{
    if (!ct_path_table_define(&reader->trace->paths, reader->record))
        refuse(reader);
}

static void define_world(struct reader *reader)
{
    const uint64_t *word = reader->record->words;
    if (word[0] >= CT_LIBRARY_COUNT || word[2] > CT_MAX_RANKS || word[1] >= word[2])
        refuse(reader);
    else
        reader->recording->worlds[word[0]] = (struct ct_world){(int32_t)word[1], (int32_t)word[2]};
}

static void define_object(struct reader *reader)
{
    const uint64_t *word = reader->record->words;
    /* Even without a sound size, the handle no longer means what it did. */
    struct ct_binding object = {
        .library = (uint8_t)word[0], .handle = word[2], .ticks = (uint64_t)reader->ticks, .self = -1};
    if (!ct_admission_takes_object(&reader->admission, word[3], &object))
        return;
    uint64_t remote_size = word[7] & CT_OBJECT_INTER ? word[8] : 0;
    if (word[0] >= CT_LIBRARY_COUNT || word[1] > CT_OBJECT_FILE || word[4] > CT_MAX_RANKS || word[5] >= word[4] ||
        remote_size > CT_MAX_RANKS - word[4]) {
        refuse(reader);
    } else {
        object.kind = (uint8_t)word[1];
        object.key = word[3];
        object.size = (uint32_t)word[4];
        object.rank = (uint32_t)word[5];
        object.parent_key = word[6];
        object.flags = (uint32_t)word[7] &
                       (remote_size > 0 ? CT_OBJECT_INTER | CT_OBJECT_SECOND_GROUP : CT_OBJECT_WORLD | CT_OBJECT_SELF);
        object.remote_size = (uint32_t)remote_size;
        object.device = word[9] <= INT32_MAX ? (int32_t)word[9] - 1 : -1;
        object.name = keep(reader, text_of(reader->record));
    }
    add_change(reader, CT_CHANGE_OBJECT, (uint32_t)arrlen(reader->recording->objects));
    arrput(reader->recording->objects, object);
}

static void define_fact(struct reader *reader)
{
    const struct ct_record *record = reader->record;
    if (record->word_count == 0 || !ct_admission_takes_facts_of(&reader->admission, record->words[0]))
        return;
    /* Room for the zeros that complete a last group of words. */
    struct ct_binding_fact fact = {.kind = record->kind,
                                   .words = ct_memory_allocate(record->word_count + 2, sizeof(uint64_t)),
                                   .word_count = record->word_count,
                                   .text = keep(reader, text_of(record))};
    memcpy(fact.words, record->words, record->word_count * sizeof(uint64_t));
    arrput(reader->recording->facts, fact);
}

static void define_domain(struct reader *reader)
{
    struct ct_key key = {.low = reader->record->words[0]};
    *ct_map_place(&reader->recording->domains, key) = (void *)keep(reader, text_of(reader->record));
}

static void define_warning(struct reader *reader)
{
    const uint64_t *word = reader->record->words;
    struct ct_warning_count warning = {keep(reader, text_of(reader->record)), 0, word[0], word[1] == 0};
    ct_warning_count_add(&reader->warnings, warning);
}

static void define_pause(struct reader *reader)
{
    bool stops = reader->record->words[0] != 0;
    add_change(reader, stops ? CT_CHANGE_PAUSE : CT_CHANGE_RESUME, 0);
    if (!stops)
        return;
    doubt(reader, CT_ALL_LIBRARIES);
    add_warning(reader,
                "Recording was paused. Calls in a pause are missing, and later operations pair correctly only if all "
                "ranks left out the same ones.",
                0, 0);
}

static bool pairing_depends_on(uint64_t op, uint64_t flags)
{
    enum ct_op_class op_class = ct_op_class((unsigned)op);
    return (op_class == CT_CLASS_POINT && op != CT_OP_PROBE) || op_class == CT_CLASS_REQUEST ||
           op_class == CT_CLASS_COLLECTIVE || (flags & CT_FLAG_COLLECTIVE) || op == CT_OP_GROUP_START ||
           op == CT_OP_GROUP_END;
}

static void define_filter(struct reader *reader)
{
    const uint64_t *word = reader->record->words;
    reader->recording->is_filtered = true;
    if (word[0] < CT_LIBRARY_COUNT && pairing_depends_on(word[1], word[2]))
        doubt(reader, 1U << word[0]);
    if (word[1] <= UINT8_MAX && ct_op_class((uint8_t)word[1]) == CT_CLASS_REQUEST)
        add_change(reader, CT_CHANGE_HIDDEN_WAITS, 0);
    char message[512];
    snprintf(message, sizeof(message), "A filter left out the calls of %.200s.", keep(reader, text_of(reader->record)));
    add_warning(reader, keep(reader, (struct text){message, strlen(message)}), 0, 0);
}

static void define_mpi_threads(struct reader *reader)
{
    reader->recording->has_mpi_threads = true;
}

static void define_unseen(struct reader *reader)
{
    uint64_t library = *reader->record->words;
    if (library < CT_LIBRARY_COUNT)
        doubt(reader, 1U << library);
}

static void define_exit(struct reader *reader)
{
    reader->recording->exited = true;
}

static void define_timing(struct reader *reader)
{
    const uint64_t *word = reader->record->words;
    bool is_blind = word[0] == 0;
    if (is_blind == reader->is_blind || (is_blind && !reader->recording->has_cupti))
        return;
    reader->is_blind = is_blind;
    add_change(reader, is_blind ? CT_CHANGE_BLIND : CT_CHANGE_SIGHT, 0);
    if (is_blind && word[1] == CT_TIMING_SAMPLED)
        add_warning(reader,
                    "Kernels other than NCCL's were timed only in samples. GPU compute and its overlap with "
                    "communication are estimates; the GPU times of kernels, copies, cuBLAS and ranges are those of the "
                    "samples alone.",
                    0, 0);
}

static void define_for_gpu(struct reader *reader)
{
    struct ct_recording *recording = reader->recording;
    uint32_t kind = reader->record->kind;
    recording->has_gpu_definitions = recording->needs_gpu_stage = true;
    if (kind == CT_DEFINE_GPU_TIMING)
        define_timing(reader);
    recording->has_cupti |= kind == CT_DEFINE_GPU_TIMING && reader->record->words[0] != 0;
    recording->has_gpu_times |= kind == CT_DEFINE_NCCL_TIMING || recording->has_cupti;
}

static void define(struct reader *reader)
{
    static void (*const handlers[])(struct reader *) = {
        [CT_DEFINE_PROCESS] = define_process,   [CT_DEFINE_THREAD] = define_thread,
        [CT_DEFINE_FUNCTION] = define_function, [CT_DEFINE_MODULE] = define_module,
        [CT_DEFINE_WORLD] = define_world,       [CT_DEFINE_OBJECT] = define_object,
        [CT_DEFINE_MEMBERS] = define_fact,      [CT_DEFINE_NAME] = define_fact,
        [CT_DEFINE_TOPOLOGY] = define_fact,     [CT_DEFINE_DOMAIN] = define_domain,
        [CT_DEFINE_WARNING] = define_warning,   [CT_DEFINE_PAUSE] = define_pause,
        [CT_DEFINE_FILTER] = define_filter,     [CT_DEFINE_EXIT] = define_exit,
        [CT_DEFINE_UNSEEN] = define_unseen,     [CT_DEFINE_MPI_THREADS] = define_mpi_threads,
    };
    uint32_t kind = reader->record->kind;
    if (kind >= CT_FIRST_GPU_KIND)
        define_for_gpu(reader);
    else if (ct_path_table_takes(kind))
        define_path(reader);
    else if (kind < CT_LENGTH(handlers) && handlers[kind] != NULL)
        handlers[kind](reader);
}

static void read_records(struct reader *reader)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(reader->recording->journal, CT_STREAM_DEFINITIONS);
    struct ct_record record;
    reader->record = &record;
    for (size_t count = 0; ct_journal_cursor_next(cursor, &record);) {
        if (record.type == CT_RECORD_GAP) {
            doubt(reader, CT_ALL_LIBRARIES);
            add_warning(reader, "Definitions are damaged, so some names and communicators are missing or wrong.", 0, 0);
        } else if (record.type == CT_RECORD_NOTE && count++ >= CT_MAX_DEFINITIONS) {
            doubt(reader, CT_ALL_LIBRARIES);
            refuse(reader);
            break;
        } else if (record.type == CT_RECORD_NOTE) {
            if (ct_ticks_limit(record.time) > reader->ticks)
                reader->ticks = ct_ticks_limit(record.time);
            define(reader);
        }
    }
    ct_journal_cursor_close(cursor);
    reader->record = NULL;
}

void ct_recording_read_definitions(struct ct_trace *trace, struct ct_recording *recording)
{
    struct reader reader = {.trace = trace, .recording = recording};
    const struct ct_journal_info *journal = ct_journal_info(recording->journal);
    for (size_t i = 0; i < journal->stream_count && i < CT_MAX_THREADS; i++)
        arrput(recording->threads, (struct ct_thread_info){0});
    if (journal->stream_count > CT_MAX_THREADS) {
        doubt(&reader, CT_ALL_LIBRARIES);
        add_warning(&reader, "Threads past the first 4096 of a process were left out ({} in all).",
                    journal->stream_count - CT_MAX_THREADS, 0);
    }
    if (journal->damaged_bytes > 0) {
        recording->incomplete = CT_ALL_LIBRARIES;
        add_warning(&reader, "{} bytes of journal are damaged or cut off, and what they held is missing.",
                    journal->damaged_bytes, 0);
    }

    recording->first_ticks = (uint64_t)ct_ticks_limit(journal->first_ticks);
    recording->last_ticks = (uint64_t)ct_ticks_limit(journal->last_ticks);
    recording->kept_ticks = journal->kept_ticks;
    reader.admission = ct_admission_open(recording);
    read_records(&reader);
    ct_admission_close(&reader.admission);
    CT_ARRAY_FIT(recording->functions);
    CT_ARRAY_FIT(recording->threads);
    CT_ARRAY_FIT(recording->objects);
    CT_ARRAY_FIT(recording->changes);
    CT_ARRAY_FIT(recording->modules);

    for (ptrdiff_t i = 0; i < arrlen(reader.warnings); i++)
        ct_trace_add_warning(trace, recording, reader.warnings[i]);
    arrfree(reader.warnings);
}
