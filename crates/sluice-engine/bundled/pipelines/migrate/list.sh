#!/bin/sh
# Lists the files to migrate, as front matter.
set -eu

set --
while read -r glob; do
    [ -z "$glob" ] || set -- "$@" ":(glob)$glob"
done <<GLOBS
${files-}
GLOBS
if [ $# -eq 0 ]; then
    echo "name the files to migrate, as in -p 'files=src/**/*.py'" >&2
    exit 1
fi
git ls-files --error-unmatch -- "$@" >/dev/null

# git grep exits 1 when no file matches, as when every one is migrated.
found=$(git -c core.quotePath=false grep --no-color --no-full-name -I -l -E -e "${matching:-^}" -- "$@") || [ $? -eq 1 ]

{
    printf '%s\n' --- 'files: ['
    # git quotes an unusual name in a way that YAML reads too; the others are quoted here.
    [ -z "$found" ] || printf '%s\n' "$found" | sed -e '/^"/!s/.*/"&"/' -e 's/.*/  &,/'
    printf '%s\n' '  ]' ---
} >"$SLUICE_OUTPUT"
