load("//tools/rules:cc.bzl", "ct_cc_binary")

sh_binary(
    name = "links_cost",
    srcs = ["cost.py"],
    data = [":files"],
)

filegroup(
    name = "files",
    srcs = [
        "cost.py",
        "libcommtrace.so.timer",
        "//interpose:libcommtrace.so",
    ],
    visibility = ["//tests/gpu:__pkg__"],
)

ct_cc_binary(
    name = "libtimer.so",
    srcs = ["timer.c"],
    linkopts = ["-ldl"],
    linkshared = True,
    deps = ["//interpose/nccl:abi"],
)

genrule(
    name = "timer",
    srcs = [":libtimer.so"],
    outs = ["libcommtrace.so.timer"],
    cmd = "cp $< $@",
)
