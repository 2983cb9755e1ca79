#!/bin/sh
# Records the spec.md that was there before the pipeline wrote any. A later one may be the pipeline's own.
set -eu
spec=${SLUICE_OUTPUT%/*}/spec.md

if [ ! -s "$spec" ]; then
    printf '%s\n' --- 'status: skeleton' --- 'No spec.md was here, so the pipeline writes it.' >"$SLUICE_OUTPUT"
elif [ ! -s "$SLUICE_OUTPUT" ]; then
    cp -- "$spec" "$SLUICE_OUTPUT"
fi
