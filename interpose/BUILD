load("//tools/rules:cc.bzl", "ct_cc_binary")

ct_cc_binary(
    name = "libcommtrace.so",
    additional_linker_inputs = ["exports.map"],
    linkopts = [
        "-Wl,--version-script=$(location exports.map)",
        "-Wl,-soname,libcommtrace.so",
        "-Wl,-z,nodelete",  # NCCL and NVTX close what they open
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "//interpose/core:dlsym",
        "//interpose/cublas",
        "//interpose/cuda",
        "//interpose/mpi",
        "//interpose/nccl",
        "//interpose/nvshmem",
        "//interpose/phases",
        "//lib/record",
    ],
)
