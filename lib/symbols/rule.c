#include "lib/symbols/rule.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* Binaries, by the name of their file. */
static const char framework_binaries[] =
    /* Languages */
    "libc.so*,libc-2*,ld-linux*,ld-2*,libpthread*,libm.so*,libdl*,libstdc++*,libc++*,libgcc_s*,libgfortran*,libifcore*,"
    "libgomp*,libomp*,libiomp*,libtbb*,libffi*,libpython*,python[0-9]*,python,libcommtrace.so,"
    /* MPI and its bindings */
    "libmpi.*,libmpi_*,libmpich*,libmpifort*,libmpicxx*,libfmpich*,libopen-pal*,libopen-rte*,libpmix*,mca_*,libuc[pstm]"
    ".*,"
    "libfabric*,libboost_mpi*,libcaf_*,libPstream*,"
    /* GPUs and frameworks */
    "libcuda.*,libcudart*,libcupti*,libcublas*,libcudnn*,libcusolver*,libcusparse*,libcufft*,libnccl*,libnvshmem*,"
    "libtorch*,libc10*,libtensorflow*,libjax*,xla_*,libkokkos*,libpetsc*,libHYPRE*,libscalapack*,libblacs*,libmkl_*,"
    "libhdf5*,libnetcdf*,libpnetcdf*,libfftw3*";

/* The Python packages of frameworks, wherever they are installed. */
static const char framework_packages[] =
    "mpi4py,torch,functorch,triton,jax,jaxlib,flax,tensorflow,keras,cupy,cupyx,numpy,numba,horovod,deepspeed,apex,"
    "transformer_engine,accelerate,lightning,lightning_fabric,pytorch_lightning,petsc4py,h5py,nvtx";

static const char framework_sources[] = "*/include/c++/*,*/include/boost/*,*/openmpi/*/cxx/*,*/mpicxx.h,"
                                        "*/include/torch/*,*/include/ATen/*,*/include/c10/*,*/include/pybind11/*";

/* OpenFOAM's and AMReX's wrappers of MPI are templates, which end up in the binaries that use them. */
static const char framework_functions[] =
    "std::*,__gnu_cxx::*,boost::*,MPI::*,Kokkos::*,thrust::*,mpi_*_f08*,amrex::Parallel*,Foam::*Pstream::*,"
    "Foam::PstreamBuffers::*,Foam::PstreamDetail::*,Foam::reduce,Foam::*Reduce,Foam::gSum*,Foam::gMax*,Foam::gMin*,"
    "Foam::gAverage";

static const char installed_binaries[] = "/usr/lib*,/lib/*,/lib64/*,/usr/bin/*,/usr/local/lib*,*conda*/lib/lib*";
static const char package_folders[] = "*/site-packages/*,*/dist-packages/*";

/* Gives the patterns of a list in turn, without the spaces around them. */
static bool next_pattern(const char **list, char pattern[static 512])
{
    *list += strspn(*list, ", ");
    size_t length = strcspn(*list, ",");
    const char *begin = *list;
    *list += length;
    while (length > 0 && begin[length - 1] == ' ')
        length--;
    snprintf(pattern, 512, "%.*s", (int)length, begin);
    return length > 0;
}

static bool matches(const char *list, const char *text)
{
    for (char pattern[512]; text[0] != '\0' && next_pattern(&list, pattern);) {
        if (fnmatch(pattern, text, 0) == 0)
            return true;
    }
    return false;
}

/* Whether a pattern matches one or more whole parts of a path. So "megatron", "megatron/", "core/map*" and "/src" all
 * match /src/megatron/core/mappings.py. */
static bool matches_part(const char *list, const char *path)
{
    for (char pattern[512]; path[0] != '\0' && next_pattern(&list, pattern);) {
        size_t length = strlen(pattern);
        if (length > 1 && pattern[length - 1] == '/')
            pattern[length - 1] = '\0';
        const char *wanted = strncmp(pattern, "./", 2) == 0 ? pattern + 2 : pattern;
        for (const char *at = path; at != NULL; at = strchr(at, '/') != NULL ? strchr(at, '/') + 1 : NULL) {
            if (fnmatch(wanted, at, FNM_LEADING_DIR) == 0)
                return true;
        }
    }
    return false;
}

static bool is_listed(const char *list, const struct ct_frame *frame, const char *binary)
{
    return matches(list, frame->function) || matches_part(list, frame->file) || matches_part(list, binary);
}

/* Whether a file lies in one of the frameworks' Python packages. */
static bool is_in_framework_package(const char *path)
{
    static const char folder[] = "-packages/";
    char package[64];
    const char *name = strstr(path, folder);
    if (name == NULL)
        return false;
    name += strlen(folder);
    snprintf(package, sizeof(package), "%.*s", (int)strcspn(name, "/."), name);
    return matches(framework_packages, package);
}

static enum ct_code_kind classify_python(const char *file)
{
    if (matches(package_folders, file))
        return is_in_framework_package(file) ? CT_CODE_FRAMEWORK : CT_CODE_INSTALLED;
    /* The last three are a PyTorch that was built in place, and the code that its compiler writes. */
    if (matches("<frozen *>,*/lib/python3.*/*,*/lib64/python3.*/*,*/pytorch/torch/*,*/torchinductor_*,<eval_with_key>*",
                file))
        return CT_CODE_FRAMEWORK;
    /* A package's command, such as venv/bin/train, only calls the package. */
    return matches("*/bin/*", file) && !matches("*.py", file) ? CT_CODE_INSTALLED : CT_CODE_OWN;
}

static enum ct_code_kind classify_native(const struct ct_frame *frame, const char *binary)
{
    if (matches(framework_functions, frame->function) || matches(framework_sources, frame->file) ||
        matches(framework_binaries, basename(binary)) || is_in_framework_package(binary))
        return CT_CODE_FRAMEWORK;
    bool is_installed = matches(installed_binaries, binary) || matches(package_folders, binary) ||
                        matches("/usr/include/*", frame->file);
    return is_installed || binary[0] == '\0' ? CT_CODE_INSTALLED : CT_CODE_OWN;
}

enum ct_code_kind ct_rule_classify(const struct ct_site_rule *rule, const struct ct_frame *frame, const char *binary)
{
    if (is_listed(rule->library_code, frame, binary))
        return CT_CODE_FRAMEWORK;
    if (is_listed(rule->own_code, frame, binary))
        return CT_CODE_OWN;
    return frame->is_python ? classify_python(frame->file) : classify_native(frame, binary);
}

/* Lower is better. A bare offset in the user's stripped program says less than the name of an installed library's
 * function, but more than a framework's, which is the same for every call. */
static int standing(const struct ct_frame *frame)
{
    bool has_name = frame->line != 0 || frame->function[0] != '\0';
    if (frame->kind == CT_CODE_FRAMEWORK)
        return frame->line != 0 && frame->is_python ? 4 : has_name ? 5 : 6;
    return (has_name ? 0 : 2) + (frame->kind == CT_CODE_INSTALLED);
}

size_t ct_rule_choose(const struct ct_frame *frames, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        if (standing(&frames[i]) < standing(&frames[best]))
            best = i;
    }
    return best;
}
