/* Defines the machine, its hosts, and their processes, threads and streams, as Score-P lays them out. */
#include <inttypes.h>
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/otf2/definer.h"
#include "lib/otf2/metrics.h"

#define MACHINE 0

static const char *const state_names[] = {
    [CT_PROCESS_EXITED] = "exited",
    [CT_PROCESS_RUNNING] = "running",
    [CT_PROCESS_DEAD] = "dead",
    [CT_PROCESS_SILENT] = "silent",
};

static OTF2_SystemTreeNodeRef host_node(const struct ct_host *host)
{
    return MACHINE + 1 + host->index;
}

static void define_node(struct ct_otf2_definer *definer, OTF2_SystemTreeNodeRef node, const char *name)
{
    bool is_root = node == MACHINE;
    OTF2_StringRef class = ct_otf2_define_string(definer, is_root ? "machine" : "node");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->out, node, ct_otf2_define_string(definer, name), class,
                                             is_root ? OTF2_UNDEFINED_SYSTEM_TREE_NODE : MACHINE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(
        definer->out, node, is_root ? OTF2_SYSTEM_TREE_DOMAIN_MACHINE : OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
}

static void define_node_number(struct ct_otf2_definer *definer, OTF2_SystemTreeNodeRef node, const char *name,
                               int64_t number)
{
    OTF2_GlobalDefWriter_WriteSystemTreeNodeProperty(definer->out, node, ct_otf2_define_string(definer, name),
                                                     OTF2_TYPE_INT64, (OTF2_AttributeValue){.int64 = number});
}

/* A clock that nothing ties to the others has no error bound, and then neither has the machine. */
static void define_hosts(struct ct_otf2_definer *definer)
{
    const struct ct_trace_info *info = definer->conversion->info;
    int64_t worst = 0;
    bool all_fitted = true;
    for (size_t i = 0; i < info->host_count; i++) {
        const struct ct_host *host = &info->hosts[i];
        define_node(definer, host_node(host), host->name);
        if (i > 0 && !host->clock_is_fitted) {
            all_fitted = false;
            continue;
        }
        define_node_number(definer, host_node(host), "commtrace::clock_error_ns", host->clock_error_ns);
        worst = host->clock_error_ns > worst ? host->clock_error_ns : worst;
    }
    if (all_fitted)
        define_node_number(definer, MACHINE, "commtrace::clock_error_ns", worst);
}

static void define_warnings(struct ct_otf2_definer *definer, char *const *warnings)
{
    for (size_t i = 0; i < arrlenu(warnings); i++) {
        OTF2_StringRef name = ct_otf2_define_format(definer, "commtrace::problem_%zu", i + 1);
        OTF2_AttributeValue text = {.stringRef = ct_otf2_define_string(definer, warnings[i])};
        OTF2_GlobalDefWriter_WriteSystemTreeNodeProperty(definer->out, MACHINE, name, OTF2_TYPE_STRING, text);
    }
    /* The description is what viewers show without being asked. */
    OTF2_Archive_SetDescription(definer->conversion->archive,
                                warnings ? "This trace has problems: see the properties of its machine." : "");
}

static void define_rank_text(struct ct_otf2_definer *definer, uint32_t rank, const char *name, const char *text)
{
    OTF2_AttributeValue value = {.stringRef = ct_otf2_define_string(definer, text)};
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(definer->out, rank, ct_otf2_define_string(definer, name),
                                                    OTF2_TYPE_STRING, value);
}

static void define_rank_time(struct ct_otf2_definer *definer, uint32_t rank, const char *name, int64_t time)
{
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(definer->out, rank, ct_otf2_define_string(definer, name),
                                                    OTF2_TYPE_UINT64, (OTF2_AttributeValue){.uint64 = (uint64_t)time});
}

static void define_rank(struct ct_otf2_definer *definer, uint32_t rank, OTF2_StringRef name,
                        OTF2_SystemTreeNodeRef node, const char *state)
{
    OTF2_GlobalDefWriter_WriteLocationGroup(definer->out, rank, name, OTF2_LOCATION_GROUP_TYPE_PROCESS, node,
                                            OTF2_UNDEFINED_LOCATION_GROUP);
    define_rank_text(definer, rank, "commtrace::state", state);
}

static void define_process(struct ct_otf2_definer *definer, const struct ct_process *process, const char *title)
{
    uint32_t rank = (uint32_t)process->rank;
    define_rank(definer, rank, ct_otf2_define_format(definer, "%s %u", title, rank), host_node(process->host),
                state_names[process->state]);
    define_rank_text(definer, rank, "commtrace::command", process->command);
    define_rank_text(definer, rank, "commtrace::program", process->program);
    define_rank_time(definer, rank, "commtrace::begin", process->begin);
    define_rank_time(definer, rank, "commtrace::end", process->end);
    char job[CT_SLURM_NAME_SIZE];
    if (ct_slurm_name(&process->slurm, job))
        define_rank_text(definer, rank, "commtrace::slurm_job", job);
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(definer->out, rank,
                                                    ct_otf2_define_string(definer, "commtrace::pid"), OTF2_TYPE_UINT32,
                                                    (OTF2_AttributeValue){.uint32 = process->pid});
}

static const char *rank_title(const struct ct_trace_info *info)
{
    for (size_t i = 0; i < info->comm_count; i++)
        if (info->comms[i].library == CT_LIBRARY_MPI)
            return "MPI Rank";
    return "Rank";
}

/* Returns the node of each rank, in an stb_ds array. */
static OTF2_SystemTreeNodeRef *define_ranks(struct ct_otf2_definer *definer)
{
    const struct ct_trace_info *info = definer->conversion->info;
    const char *title = rank_title(info);
    OTF2_SystemTreeNodeRef nowhere = MACHINE + 1 + (uint32_t)info->host_count;
    if (info->process_count < definer->conversion->rank_count)
        define_node(definer, nowhere, "unknown host");

    OTF2_SystemTreeNodeRef *nodes = NULL;
    size_t next = 0;
    for (uint32_t rank = 0; rank < definer->conversion->rank_count; rank++) {
        bool present = next < info->process_count && (uint32_t)info->processes[next].rank == rank;
        arrput(nodes, present ? host_node(info->processes[next].host) : nowhere);
        if (present)
            define_process(definer, &info->processes[next++], title);
        else if (rank < (uint32_t)info->rank_count)
            define_rank(definer, rank, ct_otf2_define_format(definer, "%s %u (absent)", title, rank), nowhere,
                        "absent");
        else
            define_rank(definer, rank, ct_otf2_define_format(definer, "Unknown process %u", rank), nowhere, "unknown");
    }
    return nodes;
}

static int compare_locations(const void *left, const void *right)
{
    OTF2_LocationRef a = ((const struct ct_otf2_location *)left)->id;
    OTF2_LocationRef b = ((const struct ct_otf2_location *)right)->id;
    return (uint32_t)a != (uint32_t)b ? ((uint32_t)a > (uint32_t)b ? 1 : -1) : (a > b) - (a < b);
}

/* A process may not hold streams, so each CUDA context is a group of its own that names the process as its creator. */
static void define_locations(struct ct_otf2_definer *definer, const OTF2_SystemTreeNodeRef *nodes)
{
    struct ct_otf2_conversion *conversion = definer->conversion;
    struct ct_map contexts = {0};

    qsort(conversion->locations, arrlenu(conversion->locations), sizeof *conversion->locations, compare_locations);
    for (size_t i = 0; i < arrlenu(conversion->locations); i++) {
        const struct ct_otf2_location *location = &conversion->locations[i];
        uint32_t rank = (uint32_t)location->id;
        bool is_stream = location->kind == CT_LOCATION_STREAM;
        size_t known = contexts.count;
        struct ct_key context = {rank, ct_word_pair(location->device, location->context)};
        OTF2_LocationGroupRef group = is_stream ? conversion->rank_count + ct_map_number(&contexts, context) : rank;
        if (contexts.count > known) {
            OTF2_StringRef name = ct_otf2_define_format(definer, "CUDA Context %u of Rank %u", location->context, rank);
            OTF2_GlobalDefWriter_WriteLocationGroup(definer->out, group, name, OTF2_LOCATION_GROUP_TYPE_ACCELERATOR,
                                                    nodes[rank], rank);
        }
        OTF2_LocationType type = is_stream ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM : OTF2_LOCATION_TYPE_CPU_THREAD;
        OTF2_GlobalDefWriter_WriteLocation(definer->out, location->id, location->name,
                                           ct_otf2_is_instrument(location) ? OTF2_LOCATION_TYPE_METRIC : type,
                                           location->event_count, group);
    }
    ct_map_free(&contexts);
}

void ct_otf2_define_system(struct ct_otf2_definer *definer, char *const *warnings)
{
    define_node(definer, MACHINE, "machine");
    define_warnings(definer, warnings);
    define_hosts(definer);
    OTF2_SystemTreeNodeRef *nodes = define_ranks(definer);
    if (nodes)
        define_locations(definer, nodes);
    arrfree(nodes);
}
