# Code inside the traced program and offline code share the journal format, and never depend on each other.
package_group(
    name = "in_process",
    packages = [
        "//interpose/...",
        "//lib/gpu/...",
        "//lib/journal",
        "//lib/record",
        "//lib/stack",
        "//tests/...",
    ],
)

package_group(
    name = "offline",
    packages = [
        "//bench/...",
        "//lib/agent",
        "//lib/analysis/...",
        "//lib/attribute",
        "//lib/base",
        "//lib/clock",
        "//lib/doctor",
        "//lib/export/...",
        "//lib/journal",
        "//lib/match",
        "//lib/model",
        "//lib/otf2/...",
        "//lib/resolve/...",
        "//lib/summary",
        "//lib/symbols",
        "//lib/table",
        "//lib/team",
        "//lib/trace/...",
        "//lib/watch",
        "//tests/...",
        "//tools/...",
    ],
)
