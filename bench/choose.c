/* Finds and loads the back end that every rank can use. */
#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/job.h"
#include "bench/workloads/workload.h"

const char *const ct_backend_names[] = {"nvshmem", "nccl", "mpi", NULL};

static bool find_module(const char *name, char path[PATH_MAX], struct ct_error *error)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return ct_error_set(error, errno, "cannot find this program's own folder");
    const char *folder = dirname(program);

    /* As installed, and as built. */
    static const char *const places[] = {"../lib/commtrace", "."};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (snprintf(path, PATH_MAX, "%s/%s/bench-%s.so", folder, places[i], name) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    return ct_error_set(error, 0, "there is no bench-%s.so, which is built only where CUDA and %s are installed", name,
                        name);
}

static bool load(enum ct_backend_kind kind, struct ct_bench_job *job, struct ct_error *error)
{
    job->kind = kind;
    job->backend = &ct_backend_mpi;
    if (kind == CT_BACKEND_MPI)
        return true;

    char path[PATH_MAX];
    if (!find_module(ct_backend_names[kind], path, error))
        return false;
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    job->backend = module ? dlsym(module, "ct_backend_module") : NULL;
    if (!job->backend)
        return ct_error_set(error, 0, "%s (LD_LIBRARY_PATH can name its folder)", dlerror());

    int devices = 0;
    return job->backend->count_devices(&devices, error);
}

static bool load_named(struct ct_bench_job *job, struct ct_error *error)
{
    struct ct_error cause;
    return ct_bench_job_agree(job, load(job->options.backend, job, &cause), &cause) ||
           ct_error_set(error, 0, "cannot use --backend %s: %s; --backend mpi runs on CPUs",
                        ct_backend_names[job->options.backend], cause.message);
}

bool ct_bench_job_choose_backend(struct ct_bench_job *job, struct ct_error *error)
{
    if (job->options.backend != CT_BENCH_UNSET)
        return load_named(job, error);

    int best = job->options.workload->traits & CT_WORKLOAD_NVSHMEM ? CT_BACKEND_NVSHMEM : CT_BACKEND_NCCL;
    for (int kind = best; kind < CT_BACKEND_MPI; kind++)
        if (ct_bench_job_agree(job, load(kind, job, &job->no_gpu), &job->no_gpu))
            return true;
    return load(CT_BACKEND_MPI, job, error);
}
