load("//tools/rules:pytest.bzl", "ct_pytest")

filegroup(
    name = "cluster",
    srcs = [
        "cluster.py",
        "cluster.sh",
    ],
    visibility = ["//tests:__subpackages__"],
)

ct_pytest(
    name = "slurm_test",
    srcs = ["slurm_test.py"],
    data = [
        ":cluster",
        "//interpose:libcommtrace.so",
        "//tests/agent:agents.py",
        "//tests/run:job",
        "//tests/run:jobs.py",
        "//tools/commtrace",
    ],
    # The cluster makes namespaces of its own, for which the sandbox's root has too few rights.
    tags = ["no-sandbox"],
)
