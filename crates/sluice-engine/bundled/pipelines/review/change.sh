#!/bin/sh
# Writes the diff to review: from where this branch left the base, to the files as they are now, new ones included.
set -eu
: "${base:?}"

if ! start=$(git merge-base --end-of-options "$base" HEAD); then
    echo "cannot compare with \`$base\`; name a branch or commit with -p base=..." >&2
    exit 1
fi

# A copy of the index lets git show untracked files without touching what the user has staged.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -p "$(git rev-parse --git-path index)" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index"
git add --intent-to-add .
git diff --no-color --no-ext-diff --relative "$start" -- . ':!.sluice/runs' >"$SLUICE_OUTPUT"

if [ ! -s "$SLUICE_OUTPUT" ]; then
    echo "nothing differs from \`$base\`, so there is nothing to review" >&2
    exit 1
fi
