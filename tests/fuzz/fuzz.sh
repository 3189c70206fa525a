#!/bin/bash
# Fuzzes the journal reader, starting from the recorded runs of the tests. Arguments go to libFuzzer.
set -euo pipefail

corpus=$(mktemp -d)
trap 'rm -r "$corpus"' EXIT
separator=$'\n=====\n'
seed=0
while read -r folder; do
    mapfile -t journals < <(find "$folder" -name '*.ctj' ! -name '*.*.ctj' | sort)
    second=${journals[1]:-${journals[0]}}
    numbered=("${second%.ctj}".[0-9]*.ctj)
    readings=("$folder"/*/*.readings)
    for file in "${journals[0]}" "$second" "${journals[0]%.ctj}.tail.ctj" "${numbered[0]}" \
        "${second%.ctj}.summary.ctj" "${readings[0]}"; do
        [[ ! -f $file ]] || cat "$file"
        printf %s "$separator"
    done >"$corpus/$((seed++))"
done < <(find "$BUILD_WORKSPACE_DIRECTORY/tests" -type d -name journal)

tests/fuzz/journal_fuzzer -max_len=32768 -artifact_prefix="$BUILD_WORKING_DIRECTORY/" "$@" "$corpus"
