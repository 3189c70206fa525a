/* The proxy tells of all that leaves a host, and of nothing that NVLink or shared memory carries. So the estimate stays
 * for ranks on one host, unless NCCL takes those for different hosts, as it may in containers. */
#include "lib/analysis/links/traffic.h"

#include "lib/base/memory.h"

/* The host of each block of ranks; NULL if it has several, or no journal. */
static const struct ct_host **hosts_of_blocks(const struct ct_trace_info *info, const struct ct_matrix *matrix)
{
    const struct ct_host **hosts = ct_memory_allocate((size_t)matrix->side, sizeof(void *));
    for (size_t i = 0; i < info->process_count; i++) {
        const struct ct_process *process = &info->processes[i];
        const struct ct_host **host = &hosts[process->rank / matrix->block];
        bool is_first = i == 0 || process[-1].rank / matrix->block != process->rank / matrix->block;
        *host = is_first || *host == process->host ? process->host : NULL;
    }
    return hosts;
}

void ct_traffic_correct(const struct ct_links *links, struct ct_matrix *matrix)
{
    size_t side = (size_t)matrix->side;
    double *measured = NULL;
    bool uses_network_within_hosts = false;
    for (const struct ct_link_row *row = links->rows; row != links->rows + arrlen(links->rows); row++) {
        if (row->collective_bytes == 0 || row->collective_bytes > INT64_MAX)
            continue;
        measured = measured != NULL ? measured : ct_memory_allocate(side * side, sizeof *measured);
        measured[(size_t)(row->from / matrix->block) * side + (size_t)(row->to / matrix->block)] +=
            (double)row->collective_bytes;
        uses_network_within_hosts |= row->from_host == row->to_host;
    }
    if (measured == NULL)
        return;
    const struct ct_host **hosts = hosts_of_blocks(links->scope->info, matrix);
    for (size_t from = 0; from < side; from++) {
        for (size_t to = 0; to < side; to++) {
            bool shares_host = from == to || (hosts[from] != NULL && hosts[from] == hosts[to]);
            if (uses_network_within_hosts || !shares_host)
                matrix->nccl_bytes[from * side + to] = measured[from * side + to];
        }
    }
    ct_matrix_list_collectives(matrix);
    free(hosts);
    free(measured);
}
