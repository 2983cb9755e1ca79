#!/bin/sh
# Runs the project's command and records whether it passed. Only a command that cannot start fails this node.
: "${test:?}"
log=$(sh -c "$test" 2>&1)
status=$?

case $status in
    0) printf '%s\n' --- 'passed: true' --- ;;
    126 | 127) printf '%s\n' "$log" >&2 && exit "$status" ;;
    *)
        printf '%s\n' --- 'passed: false' --- "It exited with status $status. The end of its output:" ''
        printf '%s\n' "$log" | tail -n 400
        ;;
esac >"$SLUICE_OUTPUT"
