load("//tools/rules:settings.bzl", "ct_if_present")
load(":tarball.bzl", "ct_tarball")

package(default_visibility = ["//visibility:public"])

exports_files(["help_text.py"])

# The installed tree. The .deb and tools/install both unpack this.
ct_tarball(
    name = "tarball",
    out = "commtrace.tar.gz",
    folders = {
        ":licenses": "share/doc/commtrace/licenses",
        ":modulefile": "share/modulefiles/commtrace",
        ":programs": "bin",
        "//:about": "share/doc/commtrace",
        "//:manual": "share/doc/commtrace/docs",
        "//bench:modules": "lib/commtrace",
        "//interpose:libcommtrace.so": "lib",
        "//interpose/nvshmem:headers": "include/commtrace",
        "//interpose/phases:headers": "include/commtrace",
        "//tools/prometheus:rules": "share/commtrace",
    },
)

genrule(
    name = "deb",
    srcs = [
        ":tarball",
        "control",
        "@dpkg",
    ],
    outs = ["commtrace.deb"],
    cmd = "$(location deb.sh) $(SRCS) $@",
    tools = ["deb.sh"],
)

filegroup(
    name = "programs",
    srcs = ["//tools/commtrace"] + ct_if_present(
        "mpi",
        [
            "//bench:commtrace-bench",
            "//tools/commtrace:commtrace-convert-mpi",
            "//tools/commtrace:commtrace-hang-mpi",
            "//tools/commtrace:commtrace-report-mpi",
        ],
    ),
)

filegroup(
    name = "licenses",
    srcs = glob(["licenses/*"]),
)

filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
)
