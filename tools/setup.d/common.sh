# shellcheck shell=bash
# What the scripts in tools/ share: where things are kept, and which Bazel to run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/commtrace
bazel_version=$(<"$root/.bazelversion")
bazel_launcher=$cache/bazel-$bazel_version/launch
buildifier_version=8.5.1
ruff_version=0.16.9
# shellcheck disable=SC2034
buildifier=$cache/buildifier-$buildifier_version/bin/buildifier ruff=$cache/ruff-$ruff_version/bin/ruff

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the running script, if asked to.
offer_help() {
    if [[ ${1-} == -h || ${1-} == --help ]]; then
        sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
        exit 0
    fi
}

has_program() {
    command -v "$1" >/dev/null
}

# The python3 that Bazel's tests get, and that apt installs modules for; not that of a virtual environment.
system_python() {
    PATH=/bin:/usr/bin:/usr/local/bin:$PATH python3 "$@"
}

# Prints the path of the pinned Bazel, or fails if there is none yet.
find_bazel() {
    if [[ -x $bazel_launcher ]]; then
        echo "$bazel_launcher"
    elif [[ $(cd "$root" && bazel --version 2>/dev/null) =~ ^bazel\ "$bazel_version"($|[^0-9]) ]]; then
        command -v bazel
    else
        return 1
    fi
}
