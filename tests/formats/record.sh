#!/usr/bin/env bash
# Records the MPI runs of a new journal format. Those of a released format are never recorded again.
#
# usage: tests/formats/record.sh PREFIX FOLDER    (the installed commtrace, and a folder such as tests/formats/v2)
set -euo pipefail
commtrace=$(realpath "$1/bin/commtrace")
sources=$(realpath "$(dirname "$0")")
mkdir -p "$2"
folder=$(realpath "$2")

# Journals hold the program's path, so it is built in a place that says nothing, and is gone afterwards.
work=$(mktemp -d /tmp/formats.XXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"
mpicc -O1 -o job "$sources/job.c"
mpicc -O1 -o looper "$sources/loops.c"

# record NAME [SETTING...] -- COMMAND...
record() {
    "$commtrace" run -o "$1" "${@:2}" || [[ $1 == killed || $1 == loops ]]
    rm -rf "$1/journal/.claims"
    mkdir "$folder/$1"
    cp -r "$1/journal" "$folder/$1"
}

record finished -- mpirun -n 2 ./job 6
record killed -- mpirun -n 2 ./job 6 kill
record loops -- mpirun -n 1 ./looper
record kept --keep 16K --spool 512K -- mpirun -n 2 ./job 30000
