"""Finds the CUDA toolkit, NCCL and NVSHMEM.

Their shared libraries are linked by name with a run path, not copied into Bazel's tree, so that a program still runs
once it is installed or sent to another node.
"""

load(
    ":find.bzl",
    "SEARCH_VARIABLES",
    "cache_folder",
    "first_folder_with",
    "folder_linkopts",
    "header_folder",
    "header_library",
    "library_folder",
    "link_archive",
    "link_headers",
    "target",
    "variable",
    "write_absent",
    "write_found",
)

_VARIABLES = SEARCH_VARIABLES + ["CUDA_HOME", "CUDA_PATH", "HOME", "NCCL_HOME", "NVSHMEM_HOME", "XDG_CACHE_HOME"]

# What host code includes. nvcc finds the rest itself, and every header named here costs each sandbox a link.
_CUDA_HEADERS = [
    "builtin_types",
    "channel_descriptor",
    "crt",
    "cuComplex",
    "cublas",
    "cuda",
    "cupti",
    "device_",
    "driver_",
    "generated_",
    "library_types",
    "nvtx3",
    "surface_",
    "texture_",
    "vector_",
]

def _cuda_home(ctx):
    named = variable(ctx, "CUDA_HOME") or variable(ctx, "CUDA_PATH")
    nvcc = ctx.which("nvcc")
    homes = [named] if named else ([str(nvcc.realpath.dirname.dirname)] if nvcc else []) + ["/usr/local/cuda"]
    return first_folder_with(ctx, homes, "bin/nvcc")

def _under(homes, *folders):
    return [home + "/" + folder for home in homes if home for folder in folders]

def _shared(ctx, file, homes):
    folder = library_folder(ctx, file, _under(homes, "lib64", "lib"))
    return folder_linkopts(ctx, folder) + ["-l:" + file] if folder else None

def _cuda_impl(ctx):
    home = _cuda_home(ctx)
    headers = home and header_folder(ctx, "cuda_runtime.h", _under([home], "include"))
    libraries = headers and library_folder(ctx, "libcudart_static.a", _under([home], "lib64", "lib"))
    ctx.file("defs.bzl", "NVCC = %r\n" % (home + "/bin/nvcc" if libraries else ""))
    if not libraries:
        targets = ["cublas", "cublas_header", "cudart", "cudart_static", "cupti", "driver", "headers", "nvcc"]
        write_absent(ctx, targets, "set CUDA_HOME to a CUDA toolkit")
        return

    homes = [home, home + "/extras/CUPTI"]
    for folder in [headers] + [folder for folder in _under(homes, "include") if ctx.path(folder).exists]:
        link_headers(ctx, folder, _CUDA_HEADERS)

    # nvcc finds its parts through the path that it was started by, so a link to it would not work.
    ctx.file("bin/nvcc", '#!/bin/sh\nexec "%s/bin/nvcc" "$@"\n' % home, executable = True)
    write_found(ctx, [
        header_library("headers"),
        target("filegroup", name = "cublas_header", srcs = ["include/cublas_api.h"]),
        target("filegroup", name = "nvcc", srcs = ["bin/nvcc"]),
        target("cc_library", name = "driver", linkopts = ["-L%s/stubs" % libraries, "-lcuda"], deps = [":headers"]),
        target(
            "cc_library",
            name = "cudart_static",
            srcs = [link_archive(ctx, libraries, "libcudart_static.a")],
            linkopts = ["-ldl", "-lpthread", "-lrt"],
            deps = [":headers"],
        ),
    ] + [
        target("cc_library", name = name, linkopts = _shared(ctx, "lib%s.so" % name, homes) or ["-l" + name], deps = [":headers"])
        for name in ["cublas", "cudart", "cupti"]
    ])

def _nccl_impl(ctx):
    homes = [variable(ctx, "NCCL_HOME"), _cuda_home(ctx)]
    headers = header_folder(ctx, "nccl.h", _under(homes, "include"))
    linkopts = _shared(ctx, "libnccl.so.2", homes)
    if not _cuda_home(ctx) or not headers or not linkopts:
        write_absent(ctx, ["headers", "nccl"], "set CUDA_HOME and NCCL_HOME")
        return

    link_headers(ctx, headers, ["nccl.h"])
    write_found(ctx, [
        header_library("headers", deps = ["@cuda//:headers"]),
        target("cc_library", name = "nccl", linkopts = linkopts, deps = [":headers"]),
    ])

def _nvshmem_impl(ctx):
    homes = [variable(ctx, "NVSHMEM_HOME") or cache_folder(ctx) + "/nvshmem/nvidia/nvshmem"]
    headers = first_folder_with(ctx, _under(homes, "include"), "nvshmem.h")
    device = first_folder_with(ctx, _under(homes, "lib64", "lib"), "libnvshmem_device.a")
    linkopts = _shared(ctx, "libnvshmem_host.so.3", homes)
    if not _cuda_home(ctx) or not headers or not device or not linkopts:
        write_absent(ctx, ["headers", "host", "nvshmem"], "set CUDA_HOME, then run tools/setup or set NVSHMEM_HOME")
        return

    link_headers(ctx, headers, [""])
    archive = link_archive(ctx, device, "libnvshmem_device.a")
    write_found(ctx, [
        header_library("headers", deps = ["@cuda//:headers"]),
        target("cc_library", name = "host", linkopts = linkopts, deps = [":headers"]),
        target("cc_library", name = "nvshmem", srcs = [archive], deps = [":host", "@cuda//:cudart_static"]),
    ])

cuda_repository = repository_rule(implementation = _cuda_impl, configure = True, environ = _VARIABLES, local = True)
nccl_repository = repository_rule(implementation = _nccl_impl, configure = True, environ = _VARIABLES, local = True)
nvshmem_repository = repository_rule(implementation = _nvshmem_impl, configure = True, environ = _VARIABLES, local = True)
