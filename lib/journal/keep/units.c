/* The life of a unit: it gathers records, is held for as long as later ones depend on it, and joins the totals. */
#include <stdlib.h>
#include <string.h>

#include "lib/journal/keep/state.h"

#define FIRST_CAPACITY 4
#define SPARE_CAPACITY 16

struct ct_unit *ct_unit_create(struct ct_fold *fold, struct ct_fold_stream *stream)
{
    struct ct_unit *unit = TAILQ_FIRST(&fold->spare_units);
    if (unit != NULL) {
        TAILQ_REMOVE(&fold->spare_units, unit, link);
    } else if ((unit = calloc(1, sizeof *unit)) == NULL) {
        fold->doubts[CT_DOUBT_MEMORY]++;
        return NULL;
    }
    unit->stream = stream;
    unit->holds = 1;
    unit->count = 0;
    unit->kind = CT_UNIT_RECORDS;
    unit->is_follower = false;
    TAILQ_INSERT_TAIL(&stream->units, unit, link);
    fold->unit_count++;
    return unit;
}

bool ct_unit_append(struct ct_fold *fold, struct ct_unit *unit, const struct ct_record *record)
{
    if (CT_UNLIKELY(unit->count == unit->capacity)) {
        uint32_t capacity = unit->capacity != 0 ? 2 * unit->capacity : FIRST_CAPACITY;
        struct ct_unit_record *records = reallocarray(unit->records, capacity, sizeof *records);
        if (records == NULL) {
            fold->doubts[CT_DOUBT_MEMORY]++;
            return false;
        }
        unit->records = records;
        unit->capacity = capacity;
    }
    struct ct_unit_record *copy = &unit->records[unit->count++];
    copy->type = (uint8_t)record->type;
    copy->kind = record->kind;
    copy->time = record->time;
    copy->site = record->site;
    memcpy(&copy->words, record->words, sizeof copy->words);
    return true;
}

bool ct_fold_has_room(struct ct_fold *fold)
{
    bool has_room = fold->unit_count < CT_FOLD_MAX_UNITS;
    fold->doubts[CT_DOUBT_CARRIED] += !has_room;
    return has_room;
}

struct ct_unit *ct_unit_of_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    struct ct_unit *unit = ct_fold_has_room(fold) ? ct_unit_create(fold, stream) : NULL;
    if (unit == NULL || ct_unit_append(fold, unit, note))
        return unit;
    ct_unit_release(fold, unit);
    return NULL;
}

void ct_unit_follow(struct ct_fold *fold, struct ct_unit *unit, struct ct_unit *leader)
{
    if (unit == NULL || unit == leader || unit->is_follower || unit->followers != NULL) {
        ct_unit_release(fold, unit);
        return;
    }
    unit->is_follower = true;
    unit->older = leader->followers;
    leader->followers = unit;
}

/* Followers go first and the newest of them first, as work refers to its launch and to its plan. */
void ct_unit_settle(struct ct_fold *fold, struct ct_unit *unit)
{
    for (struct ct_unit *follower; (follower = unit->followers) != NULL;) {
        unit->followers = follower->older;
        ct_unit_release(fold, follower);
    }
    if (unit->kind == CT_UNIT_WORK)
        ct_fold_add_work(fold, unit);
    else if (unit->kind == CT_UNIT_PLAN)
        ct_fold_add_plan(fold, unit);
    else
        ct_fold_add_unit(fold, unit);
    unit->count = 0;
}

void ct_unit_release(struct ct_fold *fold, struct ct_unit *unit)
{
    if (unit == NULL || --unit->holds != 0)
        return;
    ct_unit_settle(fold, unit);
    if (unit->stream->plan == unit)
        unit->stream->plan = NULL;
    TAILQ_REMOVE(&unit->stream->units, unit, link);
    TAILQ_INSERT_HEAD(&fold->spare_units, unit, link);
    fold->unit_count--;
    if (CT_UNLIKELY(unit->name != NULL || unit->capacity > SPARE_CAPACITY)) {
        free(unit->name);
        free(unit->records);
        unit->name = NULL;
        unit->records = NULL;
        unit->capacity = 0;
    }
}
