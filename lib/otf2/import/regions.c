/* A journal describes its own functions. An archive only names them, so here the names are given a meaning. */
#include "lib/otf2/import/regions.h"

#include <fnmatch.h>

#include "lib/model/rules.h"
#include "lib/model/state.h"

#define LATER CT_FLAG_NONBLOCKING
#define JOINT CT_FLAG_COLLECTIVE

/* The first pattern that fits counts. They are those of fnmatch with FNM_EXTMATCH, in any case. */
struct rule {
    const char *pattern;
    enum ct_op op;
    uint32_t flags;
};

/* clang-format off */
static const struct rule mpi_rules[] = {
    {"?(Session_)Init?(_thread)", CT_OP_INIT, 0},         {"?(Session_)Finalize", CT_OP_FINALIZE, 0},
    {"Abort", CT_OP_ABORT, 0},                            {"Request_free", CT_OP_REQUEST_FREE, 0},
    {"Wait?(all|any|some)", CT_OP_WAIT, 0},               {"@(Test?(all|any|some)|Request_get_status)", CT_OP_TEST, 0},
    {"Start?(all)", CT_OP_START, 0},                      {"Cancel", CT_OP_CANCEL, 0},
    {"?(I)probe", CT_OP_PROBE, 0},                        {"?(I)mprobe", CT_OP_MATCH, 0},
    {"?(I)mrecv*", CT_OP_RECV_MATCHED, 0},                {"?(I|P)recv*", CT_OP_RECV, 0},
    {"?(I)ssend*", CT_OP_SEND, CT_FLAG_SYNCHRONOUS},      {"?(I)bsend*", CT_OP_SEND, CT_FLAG_BUFFERED},
    {"?(I|P)?(r)send*", CT_OP_SEND, 0},                   {"?(I)barrier*", CT_OP_BARRIER, 0},
    {"?(I)bcast*", CT_OP_BROADCAST, 0},                   {"?(I)gather*", CT_OP_GATHER, 0},
    {"?(I)scatter*", CT_OP_SCATTER, 0},                   {"?(I)allgather*", CT_OP_ALL_GATHER, 0},
    {"?(I)alltoall*", CT_OP_ALL_TO_ALL, 0},               {"Reduce_local*", CT_OP_OTHER, 0},
    {"?(I)reduce_scatter*", CT_OP_REDUCE_SCATTER, 0},     {"?(I)reduce*", CT_OP_REDUCE, 0},
    {"?(I)allreduce*", CT_OP_ALL_REDUCE, 0},              {"?(I)scan*", CT_OP_SCAN, 0},
    {"?(I)exscan*", CT_OP_EXSCAN, 0},                     {"?(I)neighbor_allgather*", CT_OP_NEIGHBOR_ALL_GATHER, 0},
    {"?(I)neighbor_alltoall*", CT_OP_NEIGHBOR_ALL_TO_ALL, 0},
    {"?(R)put?(_c)", CT_OP_PUT, LATER},                   {"?(R)get?(_c)", CT_OP_GET, LATER},
    {"?(R)accumulate*", CT_OP_ACCUMULATE, LATER},         {"@(?(R)get_accumulate*|Fetch_and_op)", CT_OP_FETCH, LATER},
    {"Compare_and_swap", CT_OP_COMPARE_SWAP, LATER},      {"Win_fence", CT_OP_FENCE, JOINT},
    {"Win_lock*", CT_OP_LOCK, 0},                         {"Win_unlock*", CT_OP_UNLOCK, 0},
    {"Win_flush*", CT_OP_FLUSH, 0},                       {"Win_sync", CT_OP_ORDER, 0},
    {"Win_start", CT_OP_ACCESS_BEGIN, 0},                 {"Win_complete", CT_OP_ACCESS_END, 0},
    {"Win_post", CT_OP_EXPOSE_BEGIN, 0},                  {"Win_@(wait|test)", CT_OP_EXPOSE_END, 0},
    {"File_open", CT_OP_FILE_OPEN, JOINT},                {"File_close", CT_OP_FILE_CLOSE, JOINT},
    {"File_?(i)read*", CT_OP_FILE_READ, 0},               {"File_?(i)write*", CT_OP_FILE_WRITE, 0},
    {"File_sync", CT_OP_FILE_SYNC, JOINT},                {"File_@(set_@(view|size|info|atomicity)|preallocate|seek*)", CT_OP_FILE_CONTROL, 0},
    {"@(Comm_@(free|disconnect)|Win_free)", CT_OP_DESTROY, JOINT},
    {"@(Comm_@(?(i)dup|split|create?(_group|_from_group))*(_with_info|_type)|Cart_@(create|sub)|*graph_create*|Intercomm_*|"
     "Win_@(create?(_dynamic|_c)|allocate*))", CT_OP_CREATE, JOINT},
    {0},
};

static const struct rule nccl_rules[] = {
    {"Send", CT_OP_SEND, CT_FLAG_ON_STREAM},              {"Recv", CT_OP_RECV, CT_FLAG_ON_STREAM},
    {"AllReduce", CT_OP_ALL_REDUCE, CT_FLAG_ON_STREAM},   {"@(Broadcast|Bcast)", CT_OP_BROADCAST, CT_FLAG_ON_STREAM},
    {"Reduce", CT_OP_REDUCE, CT_FLAG_ON_STREAM},          {"ReduceScatter", CT_OP_REDUCE_SCATTER, CT_FLAG_ON_STREAM},
    {"AllGather", CT_OP_ALL_GATHER, CT_FLAG_ON_STREAM},   {"AlltoAll", CT_OP_ALL_TO_ALL, CT_FLAG_ON_STREAM},
    {"Gather", CT_OP_GATHER, CT_FLAG_ON_STREAM},          {"Scatter", CT_OP_SCATTER, CT_FLAG_ON_STREAM},
    {"GroupStart", CT_OP_GROUP_START, 0},                 {"GroupEnd", CT_OP_GROUP_END, 0},
    {"CommInit*", CT_OP_CREATE, 0},                       {"Comm@(Split|Shrink)", CT_OP_CREATE, JOINT},
    {"Comm@(Destroy|Abort)", CT_OP_DESTROY, 0},
    {0},
};

static const struct rule shmem_rules[] = {
    {"*init?(_attr|_thread)", CT_OP_INIT, 0},             {"*finalize", CT_OP_FINALIZE, 0},
    {"*@(barrier|sync)*", CT_OP_BARRIER, 0},              {"*broadcast*", CT_OP_BROADCAST, 0},
    {"*collect*", CT_OP_ALL_GATHER, 0},                   {"*alltoall*", CT_OP_ALL_TO_ALL, 0},
    {"*reducescatter*", CT_OP_REDUCE_SCATTER, 0},         {"*@(reduce|to_all)*", CT_OP_ALL_REDUCE, 0},
    {"*wait*", CT_OP_WAIT_VALUE, 0},                      {"*quiet*", CT_OP_FLUSH, 0},
    {"*fence*", CT_OP_ORDER, 0},                          {"*atomic*", CT_OP_FETCH, 0},
    {"*@(put*|_p?(_on_stream))", CT_OP_PUT, 0},           {"*@(get*|_g?(_on_stream))", CT_OP_GET, 0},
    {"*signal_op*", CT_OP_SIGNAL, 0},                     {"*@(alloc|align)", CT_OP_ALLOCATE, 0},
    {"*free", CT_OP_FREE, 0},                             {"*team_split*", CT_OP_CREATE, JOINT},
    {0},
};

static const struct rule blas_rules[] = {
    {"*@(Create|Destroy|Set|Get)*", CT_OP_OTHER, 0},      {"*", CT_OP_BLAS, CT_FLAG_ON_STREAM},
    {0},
};

static const struct rule cuda_rules[] = {
    {"*Synchronize*", CT_OP_SYNCHRONIZE, 0},              {"*@(Free|Unregister|Release|Reset)*", CT_OP_FREE, 0},
    {"*@(alloc|Register|MemCreate)*", CT_OP_ALLOCATE, 0}, {"*Memcpy*", CT_OP_COPY, 0},
    {0},
};
/* clang-format on */

/* A name that begins like this is a function of the library, whoever wrote the archive. */
static const struct library {
    const char *prefix;
    enum ct_library library;
    const struct rule *rules;
} libraries[] = {
    {"MPI_", CT_LIBRARY_MPI, mpi_rules},         {"MPIX_", CT_LIBRARY_MPI, mpi_rules},
    {"nccl", CT_LIBRARY_NCCL, nccl_rules},       {"nvshmem", CT_LIBRARY_NVSHMEM, shmem_rules},
    {"shmem_", CT_LIBRARY_NVSHMEM, shmem_rules}, {"cublas", CT_LIBRARY_CUBLAS, blas_rules},
    {"cuda", CT_LIBRARY_CUDA, cuda_rules},       {"cu", CT_LIBRARY_CUDA, cuda_rules},
};

static const struct {
    const char *description;
    enum ct_region_kind kind;
} own_kinds[] = {
    {"function", CT_REGION_FUNCTION}, {"kernel", CT_REGION_KERNEL},       {"copy", CT_REGION_COPY},
    {"memset", CT_REGION_MEMSET},     {"migration", CT_REGION_MIGRATION}, {"tracer", CT_REGION_TRACER},
};

static enum ct_region_kind kind_of(const struct ct_archive *archive, const struct ct_archive_region *region,
                                   bool is_on_stream)
{
    for (size_t i = 0; archive->is_ours && i < CT_LENGTH(own_kinds); i++)
        if (strcmp(ct_archive_string(archive, region->description), own_kinds[i].description) == 0)
            return own_kinds[i].kind;
    if (is_on_stream)
        return region->role == OTF2_REGION_ROLE_DATA_TRANSFER ? CT_REGION_COPY : CT_REGION_KERNEL;
    bool is_of_library = region->paradigm == OTF2_PARADIGM_CUDA || region->paradigm == OTF2_PARADIGM_SHMEM ||
                         strncasecmp(ct_archive_string(archive, region->name), "MPI_", 4) == 0;
    return is_of_library && !archive->is_ours ? CT_REGION_FUNCTION : CT_REGION_RANGE;
}

/* TAU writes "MPI_Send()", and a Fortran call may be "mpi_send_". Returns the length of the name without that. */
static size_t describe_function(struct ct_region *function)
{
    size_t length = strcspn(function->name, "( ");
    while (length > 0 && function->name[length - 1] == '_')
        length--;
    char *name = strndupa(function->name, length < 256 ? length : 256);
    const struct library *library = libraries;
    while (library != libraries + CT_LENGTH(libraries) - 1 &&
           strncasecmp(name, library->prefix, strlen(library->prefix)) != 0)
        library++;
    const char *rest = name + strnlen(name, strlen(library->prefix));
    const struct rule *rule = library->rules;
    while (rule->pattern != NULL && fnmatch(rule->pattern, rest, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
        rule++;
    function->library = library->library;
    function->op = rule->op;
    function->flags = rule->flags | (strstr(name, "_on_stream") != NULL ? CT_FLAG_ON_STREAM : 0);
    function->traits = ct_rule_traits(name, strlen(name));
    return length;
}

const struct ct_region *ct_import_region(struct ct_trace *trace, const struct ct_archive *archive, OTF2_RegionRef ref,
                                         bool is_on_stream)
{
    struct ct_archive_region *region = ct_archive_find(archive, CT_ARCHIVE_REGIONS, ref);
    if (region == NULL || region->imported[is_on_stream] != NULL)
        return region != NULL ? region->imported[is_on_stream] : NULL;
    struct ct_region wanted = {.kind = kind_of(archive, region, is_on_stream),
                               .name = ct_archive_string(archive, region->name)};
    wanted.library = wanted.kind == CT_REGION_RANGE    ? CT_LIBRARY_NVTX
                     : wanted.kind == CT_REGION_TRACER ? CT_LIBRARY_TRACER
                                                       : CT_LIBRARY_CUDA;
    size_t length = wanted.kind == CT_REGION_FUNCTION ? describe_function(&wanted) : strlen(wanted.name);
    return region->imported[is_on_stream] = ct_trace_region(trace, &wanted, length);
}
