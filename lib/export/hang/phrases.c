/* Names ranks, operations and places. */
#include "lib/export/hang/phrases.h"

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stb/stb_ds.h>

#include "lib/symbols/site.h"

#define MAX_RUNS 8

const char *ct_phrase_verdict(enum ct_hang_verdict verdict)
{
    static const char *const words[] = {"finished", "running", "deadlock", "missing",
                                        "mismatch", "dead",    "unknown",  "network"};
    return words[verdict];
}

const char *ct_phrase_fate(enum ct_hang_fate fate)
{
    static const char *const words[] = {"untraced", "alive", "frozen", "exited", "aborted", "dead", "silent"};
    return words[fate];
}

const char *ct_phrase_stage(enum ct_hang_stage stage)
{
    static const char *const words[] = {"unknown",  "absent",  "entered", "enqueued", "queued",
                                        "launched", "started", "aborted", "finished"};
    _Static_assert(CT_LENGTH(words) == CT_STAGE_COUNT, "a word per stage");
    return words[stage];
}

const char *ct_phrase_argument(enum ct_argument argument)
{
    static const char *const words[] = {NULL,           "operation",  "root",  "type", "count",
                                        "receive size", "reduction",  "order", "type", "types",
                                        "counts",       "neighbours", "type"};
    return words[argument];
}

const char *ct_phrase_activity(enum ct_hang_activity activity)
{
    static const char *const words[] = {NULL, "blocked", "file_wait", "computing", "file_io"};
    return words[activity];
}

struct ct_signal_name ct_phrase_signal(const struct ct_hang_rank *rank)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",   [SIGTRAP] = "TRAP",
        [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL", [SIGUSR1] = "USR1",
        [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
        [SIGXCPU] = "XCPU", [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS"};
    struct ct_signal_name name = {""};
    int number = rank->process != NULL ? rank->process->death.signal : 0;
    if (number > 0 && (size_t)number < CT_LENGTH(names) && names[number] != NULL)
        snprintf(name.text, sizeof name.text, "SIG%s", names[number]);
    else if (number > 0)
        snprintf(name.text, sizeof name.text, "signal %d", number);
    return name;
}

const char *ct_phrase_site(const struct ct_phrasing *phrasing, const struct ct_process *process, uint64_t site)
{
    return site != 0 ? ct_site_find(phrasing->trace, process, site)->name : NULL;
}

void ct_phrase_ranks(const struct ct_phrasing *phrasing, const int32_t *ranks)
{
    size_t count = arrlenu(ranks), first = 0;
    fputs(count == 1 ? "rank " : "ranks ", phrasing->out);
    for (int run = 0; first < count && run < MAX_RUNS; run++) {
        size_t last = first;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        fprintf(phrasing->out, "%s%d", first > 0 ? ", " : "", ranks[first]);
        if (last > first + 1)
            fprintf(phrasing->out, "-%d", ranks[last]);
        first = last > first + 1 ? last + 1 : first + 1;
    }
    if (first < count)
        fprintf(phrasing->out, " and %zu more", count - first);
}

static void write_number(const struct ct_phrasing *phrasing, uint64_t sequence)
{
    if (sequence >= CT_FIRST_REPLAY && !phrasing->is_general)
        fprintf(phrasing->out, " (replay #%" PRIu64 ")", sequence - (uint64_t)CT_FIRST_REPLAY + 1);
    else if (sequence != 0 && !phrasing->is_general)
        fprintf(phrasing->out, " #%" PRIu64, sequence);
}

static void write_message(const struct ct_phrasing *phrasing, const struct ct_operation *operation)
{
    const char *direction = operation->op == CT_OP_SEND ? "to" : "from";
    int32_t peer = ct_operation_peer_rank(operation);
    if (peer == CT_PEER_ANY)
        fprintf(phrasing->out, " %s any rank", direction);
    else if (peer >= 0 && !phrasing->is_general)
        fprintf(phrasing->out, " %s rank %d", direction, peer);
    if (operation->tag != CT_TAG_ANY && !(operation->flags & CT_FLAG_ON_STREAM) && !phrasing->is_general)
        fprintf(phrasing->out, " with tag %d", operation->tag);
}

void ct_phrase_operation(const struct ct_phrasing *phrasing, const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    bool is_message = ct_op_class(operation->op) == CT_CLASS_POINT;
    fputs(operation->function->name, phrasing->out);
    if (is_message)
        write_message(phrasing, operation);
    else
        write_number(phrasing, operation->sequence);
    if (ct_rule_is_one_sided(operation) && ct_operation_peer_rank(operation) >= 0 && !phrasing->is_general)
        fprintf(phrasing->out, " at rank %d", ct_operation_peer_rank(operation));
    if (comm != NULL && !(is_message && (comm->flags & CT_OBJECT_WORLD)) && !phrasing->is_general)
        fprintf(phrasing->out, " on %s", comm->name);
}

void ct_phrase_collective(const struct ct_phrasing *phrasing, const struct ct_hang_collective *collective)
{
    fputs(collective->function->name, phrasing->out);
    write_number(phrasing, collective->sequence);
    if (collective->function->op != CT_OP_FINALIZE)
        fprintf(phrasing->out, " %s %s", collective->sequence != 0 ? "on" : "for", collective->comm->name);
}

static void write_call(const struct ct_phrasing *phrasing, const struct ct_hang_place *place)
{
    const struct ct_operation *operation = &place->operation;
    if (operation->function != place->function)
        fputs(place->function->name, phrasing->out);
    if (operation->function != NULL && operation->function != place->function)
        fputs(" for ", phrasing->out);
    if (operation->function != NULL)
        ct_phrase_operation(phrasing, operation);
    if (place->other_operations > 0 && !phrasing->is_general)
        fprintf(phrasing->out, " and %u more", place->other_operations);
}

static const char *progress_of(enum ct_hang_stage stage)
{
    switch (stage) {
    case CT_STAGE_ENTERED:
        return "not yet launched";
    case CT_STAGE_QUEUED:
        return "enqueued, not started";
    case CT_STAGE_LAUNCHED:
        return "launched, not finished";
    case CT_STAGE_STARTED:
        return "started, not finished";
    default:
        return ct_phrase_stage(stage);
    }
}

void ct_phrase_place(const struct ct_phrasing *phrasing, const struct ct_hang_place *place)
{
    static const char *const openings[] = {"in its own code after ", "in ", "polling in ", "on the GPU in "};
    static const char *const leads[] = {"called at", "at", "at", "from"};
    fputs(openings[place->kind], phrasing->out);
    write_call(phrasing, place);
    if (place->kind == CT_PLACE_STREAM)
        fprintf(phrasing->out, " (%s)", progress_of(place->stage));
    if (place->failed)
        fputs(", which failed", phrasing->out);
    const char *site = ct_phrase_site(phrasing, place->process, place->site);
    if (site != NULL)
        fprintf(phrasing->out, ", %s %s", leads[place->kind], site);
}

int32_t *ct_phrase_members(const struct ct_hang_collective *collective, enum ct_hang_stage stage)
{
    int32_t *ranks = NULL;
    for (uint32_t i = 0; i < collective->comm->size; i++) {
        if (collective->stages[i] == stage)
            arrput(ranks, collective->comm->members[i].rank);
    }
    ct_hang_ranks_settle(ranks);
    return ranks;
}

void ct_phrase_begin(const struct ct_phrasing *phrasing, struct ct_phrase_text *text)
{
    text->phrasing = *phrasing;
    text->phrasing.out = open_memstream(&text->text, &text->length);
    if (text->phrasing.out == NULL)
        err(1, "cannot write the report");
}

char *ct_phrase_end(struct ct_phrase_text *text)
{
    if (fclose(text->phrasing.out) != 0)
        err(1, "cannot write the report");
    return text->text;
}
