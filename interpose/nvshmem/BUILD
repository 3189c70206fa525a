load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["nvshmem*.def"]))

genrule(
    name = "count_calls",
    srcs = [
        "count_calls.def",
        "nvshmem_types.def",
    ],
    outs = ["include/commtrace/nvshmem_count_calls.h"],
    cmd = """{
        echo '/* Generated for nvshmem_count.h: a counting form of each device function, and a macro that selects it. */'
        $(CC) -E -P -x c -I. $(location count_calls.def) |
            sed -e 's/ *NEW_LINE /\\n/g' -e 's/DEFINE/#define/g' -e 's/ARGUMENTS/__VA_ARGS__/g'
    } >$@""",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

# What is installed in include/commtrace/.
filegroup(
    name = "headers",
    srcs = glob(["include/commtrace/*.h"]) + [":count_calls"],
)

ct_cc_library(
    name = "count",
    hdrs = [":headers"],
    includes = [
        "include",
        "include/commtrace",  # the generated header is not beside the others until they are installed
    ],
    linkopts = ["-ldl"],
)

ct_cc_library(
    name = "nvshmem",
    srcs = [
        "counters.c",
        "counters.h",
        "lifetime.c",
        "teams.c",
        "teams.h",
        "wrappers.c",
    ],
    textual_hdrs = glob(["nvshmem*.def"]),
    visibility = ["//lib:in_process"],
    deps = [
        ":count",
        "//interpose/core",
        "//interpose/mpi:objects",
        "//lib/gpu",
        "@uthash",
        "@xxhash",
    ],
    alwayslink = True,
)
