/* Sets a job up and takes it down, so that a failure on any rank stops them all with one message. */
#include "bench/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/workloads/workload.h"

void ct_bench_job_join(struct ct_bench_job *job)
{
    MPI_Comm_rank(MPI_COMM_WORLD, &job->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job->ranks);
    MPI_Comm_dup(MPI_COMM_WORLD, &job->control);
    MPI_Comm_set_name(job->control, "control");

    MPI_Comm host;
    MPI_Comm_split_type(job->control, MPI_COMM_TYPE_SHARED, job->rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &job->host_rank);
    MPI_Comm_size(host, &job->host_ranks);
    MPI_Comm_free(&host);

    job->places = calloc((size_t)job->ranks, sizeof *job->places);
    job->rank_sums = calloc((size_t)job->ranks, sizeof *job->rank_sums);
    if (!job->places || !job->rank_sums)
        MPI_Abort(MPI_COMM_WORLD, CT_BENCH_FAILED);
}

/* The driver makes no MPI_Allreduce of its own, so that each one in a trace is the workload's. */
bool ct_bench_job_agree(const struct ct_bench_job *job, bool ok, struct ct_error *error)
{
    int mine = ok ? job->ranks : job->rank;
    int lowest = mine;
    MPI_Reduce(&mine, &lowest, 1, MPI_INT, MPI_MIN, 0, job->control);
    MPI_Bcast(&lowest, 1, MPI_INT, 0, job->control);
    if (lowest == job->ranks)
        return true;
    MPI_Bcast(error, sizeof *error, MPI_BYTE, lowest, job->control);
    return false;
}

void ct_bench_job_abort(const struct ct_bench_job *job, const struct ct_error *error)
{
    fprintf(stderr, "commtrace-bench: rank %d: %s\n", job->rank, error->message);
    MPI_Abort(MPI_COMM_WORLD, CT_BENCH_FAILED);
    exit(CT_BENCH_FAILED);
}

static bool use_device(const struct ct_bench_job *job, struct ct_bench_job_place *place, struct ct_error *error)
{
    int present = 0;
    if (!job->backend->count_devices(&present, error))
        return false;

    const struct ct_bench_devices *list = &job->options.devices;
    place->device_number = list->count > 0 ? list->numbers[job->host_rank % list->count] : job->host_rank % present;
    for (int i = 0; i < list->count; i++)
        if (list->numbers[i] >= present)
            return ct_error_set(error, 0, "--devices names GPU %d, but %s shows %d; choose from 0 to %d",
                                list->numbers[i], place->host, present, present - 1);
    return job->backend->use_device(place->device_number, &place->device, error);
}

static bool shares_a_device(const struct ct_bench_job *job)
{
    for (int i = 0; i < job->ranks; i++)
        for (int j = 0; j < i; j++)
            if (memcmp(job->places[i].device.uuid, job->places[j].device.uuid, sizeof job->places->device.uuid) == 0)
                return true;
    return false;
}

static bool take_place(struct ct_bench_job *job, struct ct_error *error)
{
    struct ct_bench_job_place place = {.device_number = -1};
    gethostname(place.host, sizeof place.host - 1);
    bool on_gpu = job->kind != CT_BACKEND_MPI;
    if (!ct_bench_job_agree(job, !on_gpu || use_device(job, &place, error), error))
        return false;

    MPI_Gather(&place, sizeof place, MPI_BYTE, job->places, sizeof place, MPI_BYTE, 0, job->control);
    MPI_Bcast(job->places, job->ranks * (int)sizeof place, MPI_BYTE, 0, job->control);
    job->shares_device = on_gpu && shares_a_device(job);
    return true;
}

/* Linux would grant the memory, and kill a rank once it is used. */
static bool check_host_memory(const struct ct_bench_job *job, struct ct_error *error)
{
    const double gib = 1024.0 * 1024 * 1024;
    int buffers = job->options.workload->host_buffers + (job->kind == CT_BACKEND_MPI || job->options.managed ? 2 : 0);
    double needed = (double)job->options.max_bytes * buffers * job->host_ranks;
    double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return needed <= present ||
           ct_error_set(error, 0, "the buffers need %.1f GiB of memory on %s, which has %.1f GiB; lower -e",
                        needed / gib, job->places[job->rank].host, present / gib);
}

static bool allocate_buffers(struct ct_bench_job *job, struct ct_error *error)
{
    size_t bytes = job->options.max_bytes;
    if (!job->backend->allocate(bytes, &job->send, error) || !job->backend->allocate(bytes, &job->receive, error))
        return false;
    for (int i = 0; i < job->options.workload->host_buffers; i++)
        if (!ct_backend_mpi.allocate(bytes, &job->host[i], error))
            return false;
    return true;
}

bool ct_bench_job_open(struct ct_bench_job *job, struct ct_error *error)
{
    if (!take_place(job, error) || !ct_bench_job_agree(job, check_host_memory(job, error), error))
        return false;

    struct ct_backend_setup setup = {
        .rank = job->rank,
        .ranks = job->ranks,
        .one_host = job->host_ranks == job->ranks,
        .shares_device = job->shares_device,
        .communicates = !(job->options.workload->traits & CT_WORKLOAD_COMPUTES),
        .default_stream = job->options.default_stream,
        .managed = job->options.managed,
        .buffer_bytes = 2 * job->options.max_bytes,
    };
    if (!job->backend->open(&setup, error))
        ct_bench_job_abort(job, error);
    if (ct_bench_job_agree(job, allocate_buffers(job, error), error))
        return true;
    ct_bench_job_close(job);
    return false;
}

void ct_bench_job_close(struct ct_bench_job *job)
{
    job->backend->release(job->send);
    job->backend->release(job->receive);
    for (int i = 0; i < CT_BENCH_MAX_HOST_BUFFERS; i++)
        free(job->host[i]);

    struct ct_error error;
    if (!job->backend->close(&error))
        ct_bench_job_abort(job, &error);
}

bool ct_bench_job_wait(const struct ct_bench_job *job, struct ct_error *error)
{
    return !job->backend->wait || job->backend->wait(error);
}
