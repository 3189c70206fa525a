# Code inside the traced program and offline code share the journal format, and never depend on each other.
package_group(
    name = "in_process",
    packages = [
        "//interpose/...",
        "//lib/gpu/...",
        "//lib/journal",
        "//lib/record",
        "//tests/...",
    ],
)

package_group(
    name = "offline",
    packages = [
        "//bench/...",
        "//lib/analysis/...",
        "//lib/doctor",
        "//lib/journal",
        "//lib/otf2/...",
        "//lib/report/...",
        "//lib/trace/...",
        "//tests/...",
        "//tools/...",
    ],
)
