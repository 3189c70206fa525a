exports_files([
    ".bazelversion",
    ".clang-tidy",
    "pyproject.toml",
])

filegroup(
    name = "about",
    srcs = [
        "LICENSE",
        "NOTICE",
    ] + glob(["*.md"]),
    visibility = ["//tools/package:__pkg__"],
)

filegroup(
    name = "manual",
    srcs = glob([
        "docs/*.md",
        "docs/*.png",
    ]),
    visibility = [
        "//tests/sqlite:__pkg__",
        "//tools/package:__pkg__",
        "//tools/reference:__pkg__",
    ],
)
