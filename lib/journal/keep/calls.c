/* Gathers a thread's records into units, and finds the calls and operations in a unit. */
#include <string.h>

#include "lib/journal/keep/state.h"

struct ct_fold_call ct_fold_call_at(const struct ct_unit *unit, uint32_t entry)
{
    struct ct_fold_call call = {.entry = &unit->records[entry], .site = unit->records[entry].site, .happened = true};
    for (call.end = call.entry + 1; call.end != unit->records + unit->count && call.end->type != CT_RECORD_ENTER;) {
        const struct ct_unit_record *record = call.end++;
        uint32_t detail = record->type != CT_RECORD_NOTE ? record->kind : 0;
        if (detail == CT_DETAIL_STATUS)
            call.status = record;
        else if (detail == CT_DETAIL_REQUEST)
            call.request = record;
        else if (detail == CT_DETAIL_FAILED || detail == CT_DETAIL_ABANDONED || detail == CT_DETAIL_POLLS)
            call.happened = false;
        if (record->type == CT_RECORD_LEAVE)
            break;
    }
    return call;
}

bool ct_fold_next_operation(const struct ct_fold *fold, const struct ct_fold_call *call,
                            const struct ct_unit_record **record, struct ct_fold_operation *operation)
{
    const struct ct_unit_record *entry = call->entry;
    const struct ct_fold_function *function = &fold->functions[entry->kind];
    const struct ct_unit_record *next = *record == NULL ? entry : *record + 1;
    while (next != entry && next != call->end && (next->type == CT_RECORD_NOTE || next->kind != CT_DETAIL_OPERATION))
        next++;
    if (next == call->end || (function->flags & CT_FLAG_NO_ARGS))
        return false;
    *record = next;
    *operation =
        (struct ct_fold_operation){.function = entry->kind,
                                   .site = call->site,
                                   .time = entry->time,
                                   .op = next == entry ? function->op : next->words.at[CT_WORD_COUNT - 1],
                                   .flags = function->flags & ~(next == entry ? 0 : (uint32_t)CT_FLAG_COLLECTIVE),
                                   .words = next->words.at};
    return true;
}

static void enter(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *record)
{
    if (stream->current == NULL && (stream->current = ct_unit_create(fold, stream)) == NULL)
        return;
    stream->entry = stream->current->count;
    stream->in_call = ct_unit_append(fold, stream->current, record);
}

/* NCCL's operations are launched when their group ends, so a group is one unit. */
static void leave(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *record)
{
    struct ct_unit *unit = stream->current;
    stream->in_call = false;
    if (!ct_unit_append(fold, unit, record))
        unit->count = stream->entry;
    else
        ct_fold_follow_requests(fold, unit, stream->entry);

    enum ct_op op = unit->count > stream->entry ? fold->functions[unit->records[stream->entry].kind].op : CT_OP_OTHER;
    if (op == CT_OP_GROUP_START)
        stream->group_depth++;
    else if ((op == CT_OP_GROUP_END || op == CT_OP_GROUP_DISCARD) && stream->group_depth != 0)
        stream->group_depth--;
    /* The end of a group may be filtered out. */
    if (stream->group_depth == 0 || unit->count >= CT_FOLD_MAX_UNITS) {
        stream->current = NULL;
        if (unit->holds > 1)
            ct_fold_close_tickets(fold, unit);
        bool is_idle = op == CT_OP_OTHER || record->kind == CT_DETAIL_POLLS;
        ct_unit_release(fold, is_idle ? unit : stream->last);
        stream->last = is_idle ? stream->last : unit;
    }
}

static void open_range(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note,
                       struct ct_unit **open)
{
    struct ct_unit *unit = ct_unit_of_note(fold, stream, note);
    if (unit == NULL)
        return;
    unit->name = strndup(note->text, note->text_length < CT_FOLD_MAX_NAME ? note->text_length : CT_FOLD_MAX_NAME);
    unit->older = *open;
    *open = unit;
}

/* The first word is the domain, and the second is the id or 0. */
static void close_range(struct ct_fold *fold, const struct ct_record *note, struct ct_unit **open)
{
    while (*open != NULL && memcmp(&(*open)->records[0].words, note->words, 2 * sizeof(uint64_t)) != 0)
        open = &(*open)->older;
    struct ct_unit *unit = *open;
    if (unit != NULL)
        *open = unit->older;
    ct_unit_release(fold, unit);
}

static void take_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    if (note->kind == CT_NOTE_RANGE_PUSH || note->kind == CT_NOTE_RANGE_START)
        open_range(fold, stream, note, note->kind == CT_NOTE_RANGE_PUSH ? &stream->pushed : &fold->started);
    else if (note->kind == CT_NOTE_RANGE_POP || note->kind == CT_NOTE_RANGE_END)
        close_range(fold, note, note->kind == CT_NOTE_RANGE_POP ? &stream->pushed : &fold->started);
    else if (note->kind >= CT_NOTE_NCCL_TICKET)
        ct_fold_take_plugin_note(fold, stream, note);
    else
        ct_fold_take_gpu_note(fold, stream, note);
}

void ct_fold_take(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *record)
{
    if (record->type == CT_RECORD_NOTE)
        take_note(fold, stream, record);
    else if (record->type == CT_RECORD_ENTER)
        enter(fold, stream, record);
    else if (stream->in_call && record->type == CT_RECORD_DETAIL)
        ct_unit_append(fold, stream->current, record);
    else if (stream->in_call)
        leave(fold, stream, record);
}
