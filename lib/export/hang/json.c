/* The JSON of `commtrace hang`. Its keys are a promise to scripts: docs/hang.md lists them. */
#include <jansson.h>
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/export/hang/hardware.h"
#include "lib/export/hang/phrases.h"
#include "lib/export/hang/stacks.h"

#define FORMAT_VERSION 1

static json_t *seconds(int64_t ns)
{
    return json_real((double)ns / 1e9);
}

static json_t *rank_list(const int32_t *ranks, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(ranks[i]));
    return list;
}

static json_t *ranks_of(const int32_t *ranks)
{
    return rank_list(ranks, arrlenu(ranks));
}

static json_t *take_text(struct ct_phrase_text *text)
{
    json_t *string = json_string(ct_phrase_end(text));
    free(text->text);
    return string;
}

static void add_number(json_t *object, uint64_t sequence)
{
    bool is_replay = sequence >= CT_FIRST_REPLAY;
    uint64_t number = is_replay ? sequence - CT_FIRST_REPLAY + 1 : sequence;
    json_object_set_new(object, "sequence", number != 0 ? json_integer((json_int_t)number) : json_null());
    json_object_set_new(object, "replay", json_boolean(is_replay));
}

static const char *unless_empty(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

static json_t *make_operation(const struct ct_phrasing *phrasing, const struct ct_hang_place *place)
{
    const struct ct_operation *operation = &place->operation;
    if (operation->function == NULL)
        return NULL;
    int32_t peer = ct_operation_peer_rank(operation);
    bool is_message = ct_op_class(operation->op) == CT_CLASS_POINT;
    bool has_tag = is_message && operation->tag != CT_TAG_ANY && !(operation->flags & CT_FLAG_ON_STREAM);
    bool is_collective = ct_op_class(operation->op) == CT_CLASS_COLLECTIVE;
    json_t *object = json_pack(
        "{s:s, s:s?, s:s?, s:o?, s:o?, s:o?, s:I, s:s?, s:s?, s:I}", "function", operation->function->name, "site",
        ct_phrase_site(phrasing, place->process, operation->site), "communicator",
        operation->comm != NULL ? operation->comm->name : NULL, "peer",
        peer >= 0 && !is_collective ? json_integer(peer) : NULL, "root",
        peer >= 0 && is_collective ? json_integer(peer) : NULL, "tag", has_tag ? json_integer(operation->tag) : NULL,
        "count", (json_int_t)operation->count, "type", unless_empty(ct_datatype_label(operation->type)), "reduction",
        unless_empty(ct_reduction_label(operation->reduction)), "bytes", (json_int_t)operation->bytes);
    add_number(object, operation->sequence);
    return object;
}

static json_t *make_place(const struct ct_phrasing *phrasing, const struct ct_hang_place *place)
{
    static const char *const kinds[] = {"outside", "call", "polling", "stream"};
    if (place == NULL)
        return json_null();
    return json_pack("{s:i, s:s, s:s?, s:s, s:s, s:s?, s:o, s:b, s:s, s:o?}", "rank", place->process->rank, "kind",
                     kinds[place->kind], "thread", place->thread != NULL ? place->thread->name : NULL, "library",
                     ct_library_name(place->function->library), "function", place->function->name, "site",
                     ct_phrase_site(phrasing, place->process, place->site), "seconds", seconds(place->duration),
                     "failed", place->failed, "stage", ct_phrase_stage(place->stage), "operation",
                     make_operation(phrasing, place));
}

static json_t *make_collective(const struct ct_hang_collective *collective)
{
    if (collective == NULL)
        return json_null();
    json_t *object =
        json_pack("{s:s, s:s}", "function", collective->function->name, "communicator", collective->comm->name);
    add_number(object, collective->sequence);
    for (enum ct_hang_stage stage = 0; stage < CT_STAGE_COUNT; stage++) {
        int32_t *ranks = ct_phrase_members(collective, stage);
        json_object_set_new(object, ct_phrase_stage(stage), ranks_of(ranks));
        arrfree(ranks);
    }
    return object;
}

static json_t *make_values(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    json_t *list = json_array();
    for (size_t i = 0; i < arrlenu(finding->variants); i++) {
        const struct ct_hang_variant *variant = &finding->variants[i];
        struct ct_phrase_text text;
        ct_phrase_begin(phrasing, &text);
        ct_phrase_value(&text.phrasing, &variant->example, finding->argument);
        json_array_append_new(list,
                              json_pack("{s:o, s:o, s:o}", "value", take_text(&text), "ranks", ranks_of(variant->ranks),
                                        "operation", make_operation(phrasing, &variant->example)));
    }
    return list;
}

static json_t *make_finding(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    static const char *const kinds[] = {"mismatch", "order",  "cycle",  "gone", "late",     "abort",   "death",
                                        "killed",   "unseen", "inside", "slow", "rejected", "transfer"};
    json_t *chain = json_array();
    for (size_t i = 0; i < arrlenu(finding->chain); i++)
        json_array_append_new(chain, make_place(phrasing, finding->chain[i]));
    struct ct_phrase_text text;
    ct_phrase_begin(phrasing, &text);
    ct_phrase_finding(&text.phrasing, finding);
    return json_pack("{s:s, s:o, s:b, s:o, s:o, s:o, s:o, s:s?, s:o, s:o, s:o, s:o, s:o}", "kind", kinds[finding->kind],
                     "message", take_text(&text), "certain", finding->certain, "culprits", ranks_of(finding->culprits),
                     "suspects", ranks_of(finding->suspects), "waiting", ranks_of(finding->waiting), "waited_seconds",
                     seconds(finding->waited), "argument", ct_phrase_argument(finding->argument), "values",
                     make_values(phrasing, finding), "collective", make_collective(finding->collective), "cause",
                     make_place(phrasing, finding->cause), "chain", chain, "transfers",
                     ct_hardware_json_transfers(finding));
}

static json_t *make_rank(const struct ct_phrasing *phrasing, const struct ct_hang_rank *rank)
{
    json_t *places = json_array();
    for (size_t i = 0; i < arrlenu(rank->places); i++)
        json_array_append_new(places, make_place(phrasing, &rank->places[i]));
    const struct ct_process *process = rank->process;
    json_t *object = json_pack(
        "{s:i, s:s?, s:o?, s:s, s:o}", "rank", rank->rank, "host", process != NULL ? process->host->name : NULL, "pid",
        process != NULL ? json_integer(process->pid) : NULL, "state", ct_phrase_fate(rank->fate), "places", places);
    int status = process != NULL ? process->death.exit_status : 0;
    json_object_update_new(object,
                           json_pack("{s:o?, s:s?, s:o?, s:o?}", "death_seconds",
                                     process != NULL && process->death.is_known ? seconds(process->death.time) : NULL,
                                     "activity", ct_phrase_activity(rank->activity), "usual_seconds",
                                     rank->usual > 0 ? seconds(rank->usual) : NULL, "exit_status",
                                     status != 0 ? json_integer(status) : NULL));
    ct_stacks_add_json(rank, object);
    return object;
}

static void add_lists(const struct ct_phrasing *phrasing, json_t *root)
{
    const struct ct_hang *hang = phrasing->hang;
    json_t *findings = json_array(), *collectives = json_array(), *groups = json_array(), *ranks = json_array();
    for (size_t i = 0; i < arrlenu(hang->findings); i++)
        json_array_append_new(findings, make_finding(phrasing, &hang->findings[i]));
    for (size_t i = 0; i < arrlenu(hang->collectives); i++)
        json_array_append_new(collectives, make_collective(hang->collectives[i]));
    struct ct_hang_group *grouped = ct_phrase_groups(phrasing);
    for (size_t i = 0; i < arrlenu(grouped); i++)
        json_array_append_new(groups,
                              json_pack("{s:o, s:s}", "ranks", ranks_of(grouped[i].ranks), "state", grouped[i].state));
    ct_phrase_groups_free(grouped);
    for (size_t i = 0; i < arrlenu(hang->ranks); i++)
        json_array_append_new(ranks, make_rank(phrasing, &hang->ranks[i]));
    json_object_set_new(root, "findings", findings);
    json_object_set_new(root, "collectives", collectives);
    json_object_set_new(root, "groups", groups);
    json_object_set_new(root, "ranks", ranks);
}

static json_t *make_doubts(struct ct_trace *trace)
{
    size_t count;
    const struct ct_warning *warnings = ct_trace_warnings(trace, &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{s:s, s:o}", "message", warnings[i].message, "ranks",
                                              rank_list(warnings[i].ranks, warnings[i].rank_count)));
    return list;
}

static void add_job(const struct ct_trace_info *info, json_t *root)
{
    char job[CT_SLURM_NAME_SIZE];
    json_object_set_new(root, "folder", json_string(info->folder));
    json_object_set_new(root, "slurm_job",
                        ct_slurm_name(&info->processes[0].slurm, job) ? json_string(job) : json_null());
}

/* A line for each key, and for each object of a list, so that the output can be searched with grep. */
static void write_lines(json_t *root, FILE *out)
{
    const size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    const char *key, *separator = "{\n";
    json_t *value;
    json_object_foreach(root, key, value)
    {
        fprintf(out, "%s  \"%s\": ", separator, key);
        separator = ",\n";
        if (!json_is_object(json_array_get(value, 0))) {
            json_dumpf(value, out, flags);
            continue;
        }
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i == 0 ? "[\n    " : ",\n    ", out);
            json_dumpf(json_array_get(value, i), out, flags);
        }
        fputs("\n  ]", out);
    }
    fputs("\n}\n", out);
}

json_t *ct_hang_make_json(struct ct_trace *trace, const struct ct_hang *hang)
{
    const struct ct_phrasing phrasing = {.trace = trace, .hang = hang};
    const struct ct_hang_finding none = {.certain = hang->verdict == CT_HANG_FINISHED};
    const struct ct_hang_finding *first = hang->findings != NULL ? hang->findings : &none;
    struct ct_phrase_text text;
    ct_phrase_begin(&phrasing, &text);
    ct_phrase_summary(&text.phrasing);
    json_t *root = json_pack("{s:i, s:s, s:o, s:o, s:b, s:b, s:o, s:s?, s:o}", "version", FORMAT_VERSION, "verdict",
                             ct_phrase_verdict(hang->verdict), "culprits", ranks_of(first->culprits), "suspects",
                             ranks_of(first->suspects), "certain", first->certain, "live", hang->is_live, "message",
                             take_text(&text), "advice", ct_phrase_advice(hang), "quiet_seconds", seconds(hang->quiet));
    json_object_set_new(root, "urgent", json_boolean(hang->is_urgent));
    add_job(ct_trace_info(trace), root);
    add_lists(&phrasing, root);
    json_object_set_new(root, "hardware_errors", ct_hardware_json_errors(&phrasing));
    json_object_set_new(root, "doubts", make_doubts(trace));
    return root;
}

void ct_hang_write_json(struct ct_trace *trace, const struct ct_hang *hang, FILE *out)
{
    json_t *root = ct_hang_make_json(trace, hang);
    write_lines(root, out);
    json_decref(root);
}
