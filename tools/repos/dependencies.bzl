"""Everything that the build takes from the machine. tools/setup.d/packages.txt says how each is installed."""

load(":mpi.bzl", "mpi_repository")
load(":nvidia.bzl", "cuda_repository", "nccl_repository", "nvshmem_repository")
load(":perfetto.bzl", "perfetto_repository")
load(":program.bzl", "system_programs")
load(":system.bzl", "system_library")

def _declare(rule, name, **attributes):
    if not native.existing_rule(name):
        rule(name = name, **attributes)

# buildifier: disable=unnamed-macro
def commtrace_dependencies():
    """Declares each dependency that the workspace has not declared itself."""
    _declare(system_library, "cmocka", header = "cmocka.h", libraries = ["cmocka"], pkg_config = "cmocka")
    _declare(
        system_library,
        "jansson",
        header = "jansson.h",
        libraries = ["jansson"],
        more_headers = ["jansson_config.h"],
        pkg_config = "jansson",
    )
    _declare(
        system_library,
        "libdw",
        header = "elfutils/libdwfl.h",
        libraries = ["dl"],
        more_headers = ["dwarf.h", "gelf.h", "libelf.h"],
        pkg_config = "libdw",
    )
    _declare(
        system_library,
        "libevent",
        header = "event2/http.h",
        libraries = ["event_extra", "event_core"],
        pkg_config = "libevent_extra",
    )
    _declare(system_library, "libiberty", header = "libiberty/demangle.h", libraries = ["iberty"])
    _declare(
        system_library,
        "otf2",
        config_program = "otf2-config",
        config_variable = "OTF2_CONFIG",
        header = "otf2/otf2.h",
        libraries = ["otf2", "m"],
    )
    _declare(
        system_library,
        "protobuf_c",
        header = "protobuf-c/protobuf-c.h",
        libraries = ["protobuf-c"],
        pkg_config = "libprotobuf-c",
        programs = ["protoc-c"],
    )
    _declare(system_library, "sqlite", header = "sqlite3.h", libraries = ["sqlite3", "m", "dl"], pkg_config = "sqlite3")
    _declare(system_library, "stb", header = "stb/stb_ds.h", implementation = "STB_DS_IMPLEMENTATION", target = "ds")
    _declare(system_library, "uthash", header = "uthash.h", more_headers = ["utlist.h"])
    _declare(system_library, "xxhash", defines = ["XXH_INLINE_ALL"], header = "xxhash.h")

    _declare(mpi_repository, "mpi")
    _declare(mpi_repository, "mpich", flavour = "mpich")
    _declare(mpi_repository, "openmpi", flavour = "openmpi")

    _declare(cuda_repository, "cuda")
    _declare(nccl_repository, "nccl")
    _declare(nvshmem_repository, "nvshmem")

    _declare(perfetto_repository, "perfetto")
    _declare(system_programs, "dpkg", programs = ["dpkg-deb", "dpkg-shlibdeps"])
