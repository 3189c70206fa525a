load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

exports_files(["watching.py"])

ct_mpi_program(
    name = "job",
    srcs = ["job.c"],
    visibility = ["//bench/watch:__pkg__"],
)

[ct_pytest(
    name = name + "_test",
    srcs = [name + "_test.py"],
    data = [
        "rules_test.yml",
        "watching.py",
        ":job",
        "//bench/offline:workload",
        "//bench/watch:simulator",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
        "//tools/prometheus:rules",
    ],
) for name in [
    "alarms",
    "outputs",
]]
