#!/bin/sh
# Makes the feature's folders, its OWNER and a skeleton of each first document. It replaces nothing, and leaves
# spec.md alone, so that one that exists is always someone's work.
set -eu
: "${feature:?}" "${platforms:?}" "${design:?}" "${specs:?}"

if [ ! -s "$design/$feature/brief.md" ]; then
    echo "write what the feature is for, in a few sentences, into $design/$feature/brief.md" >&2
    exit 1
fi

[ -s "$specs/$feature/OWNER" ] || git config user.name >"$specs/$feature/OWNER" || id -un >"$specs/$feature/OWNER"

printf '%s\n' "$platforms" | while read -r platform; do
    mkdir -p -- "$specs/$feature/$platform"
    for document in visual-spec interaction-spec knowledge; do
        file=$specs/$feature/$platform/$document.md
        [ -e "$file" ] || printf '%s\n' --- 'status: skeleton' 'completion: 0' --- "# $document" >"$file"
    done
done
