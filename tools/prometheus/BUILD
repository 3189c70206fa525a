filegroup(
    name = "rules",
    srcs = ["commtrace.rules.yml"],
    visibility = ["//visibility:public"],
)
