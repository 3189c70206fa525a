#include "lib/analysis/checks/notes.h"

#include <stdarg.h>
#include <stdio.h>

const struct ct_suspicion_info ct_suspicions[CT_SUSPICION_COUNT] = {
#define CT_SUSPICION(name, kind, gravity, headline, advice) {kind, CT_GRAVITY_##gravity, headline, advice},
#include "lib/analysis/checks/suspicions.def"
#undef CT_SUSPICION
};

struct ct_occurrence ct_occurrence_at_call(enum ct_suspicion suspicion, const struct ct_event *call)
{
    return (struct ct_occurrence){
        suspicion, call->location->process, call->region, NULL, call->site, call->id, call->begin, 1, .ns = 0};
}

struct ct_occurrence ct_occurrence_at_operation(enum ct_suspicion suspicion, const struct ct_process *process,
                                                const struct ct_operation *operation, int64_t ns)
{
    return (struct ct_occurrence){suspicion,       process,       operation->function, operation->comm,
                                  operation->site, operation->id, operation->posted,   1,
                                  .ns = ns};
}

struct ct_occurrence ct_occurrence_at_endpoint(enum ct_suspicion suspicion, const struct ct_endpoint *endpoint)
{
    int64_t ns = endpoint->flags & CT_EVENT_UNTIMED ? 0 : endpoint->end - endpoint->wait_begin;
    if (endpoint->flags & CT_EVENT_CUT_SHORT)
        ns = endpoint->location->process->end - endpoint->wait_begin;
    return ct_occurrence_at_operation(suspicion, endpoint->location->process, &endpoint->operation, ns);
}

static struct ct_suspicious_row *find_row(struct ct_notes *notes, enum ct_suspicion suspicion,
                                          const struct ct_region *function, const struct ct_known_site *path)
{
    struct ct_key key = {path->site->index, ct_word_pair(function->index, suspicion)};
    size_t number = ct_map_number(&notes->row_numbers, key);
    if (number == arrlenu(notes->rows))
        arrput(notes->rows, ((struct ct_suspicious_row){suspicion, function, *path, .time = INT64_MAX}));
    return &notes->rows[number];
}

static bool is_earlier(int64_t time, int32_t rank, uint64_t id, const struct ct_suspicious_row *row)
{
    return time != row->time ? time < row->time : rank != row->rank ? rank < row->rank : id < row->id;
}

void ct_notes_add(struct ct_notes *notes, struct ct_occurrence seen, const char *format, ...)
{
    struct ct_scope *scope = notes->scope;
    struct ct_suspicious_row *row =
        find_row(notes, seen.suspicion, seen.function,
                 ct_site_cache_find(&scope->sites, scope->trace, seen.process->index, seen.site));
    row->count += seen.count;
    row->ns += seen.ns;
    if (!is_earlier(seen.time, seen.process->rank, seen.id, row))
        return;
    row->time = seen.time;
    row->rank = seen.process->rank;
    row->culprit = seen.absent != NULL ? seen.absent->rank : row->rank;
    row->id = seen.id;
    row->comm = seen.comm ? seen.comm->name : NULL;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(row->detail, sizeof row->detail, format, arguments);
    va_end(arguments);
}

static void wire_row(struct ct_wire *wire, struct ct_suspicious_row *row)
{
    CT_WIRE(wire, *row);
    ct_wire_region(wire, &row->region);
    ct_wire_site(wire, &row->path);
    ct_wire_text(wire, &row->comm);
}

void ct_notes_save(struct ct_notes *notes, struct ct_wire *wire)
{
    ct_wire_count(wire, arrlenu(notes->rows));
    for (size_t i = 0; i < arrlenu(notes->rows); i++)
        wire_row(wire, &notes->rows[i]);
}

void ct_notes_merge(struct ct_notes *notes, struct ct_wire *wire)
{
    for (size_t count = ct_wire_count(wire, 0); count > 0; count--) {
        struct ct_suspicious_row from;
        wire_row(wire, &from);
        struct ct_suspicious_row *row = find_row(notes, from.suspicion, from.region, &from.path);
        uint64_t cases = row->count + from.count;
        int64_t ns = row->ns + from.ns;
        if (is_earlier(from.time, from.rank, from.id, row))
            *row = from;
        row->count = cases;
        row->ns = ns;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_suspicious_row *a = left, *b = right;
    int order = ct_array_order(a->suspicion, b->suspicion);
    order = order ? order : ct_array_order((int64_t)b->count, (int64_t)a->count);
    order = order ? order : is_earlier(b->time, b->rank, b->id, a) - is_earlier(a->time, a->rank, a->id, b);
    return order ? order : ct_site_compare(a->path.site, b->path.site);
}

void ct_notes_finish(struct ct_notes *notes, bool job_was_cut)
{
    for (size_t i = arrlenu(notes->rows); i-- > 0;) {
        struct ct_suspicious_row *row = &notes->rows[i];
        row->kind = ct_suspicions[row->suspicion].kind;
        row->function = row->region->name;
        row->site = row->path.site->name;
        if (job_was_cut && ct_suspicions[row->suspicion].gravity == CT_GRAVITY_UNLESS_CUT)
            arrdelswap(notes->rows, i);
    }
    ct_array_sort(notes->rows, sizeof *notes->rows, compare_rows);
    ct_map_free(&notes->row_numbers);
}

void ct_notes_free(struct ct_notes *notes)
{
    ct_map_free(&notes->row_numbers);
    arrfree(notes->rows);
}
