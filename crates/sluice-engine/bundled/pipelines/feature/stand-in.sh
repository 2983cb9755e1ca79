#!/bin/sh
# A STAND-IN FOR A MODEL. It ignores its prompt and writes placeholder documents, so that the pipeline can be tried
# with no account. Its first knowledge.md for Android falls short on purpose, to show a resume.
set -eu
: "${feature:?}" "${platform:?}" "${design:?}"
cat >/dev/null

status=complete completion=100 visual_status=
designs=$(find "$design/$feature/$platform" -type f ! -name '.*' 2>/dev/null | sort)
case $SLUICE_NODE:$SLUICE_ATTEMPT in
    A02-*) if [ -n "$designs" ]; then visual_status=complete; else visual_status=stub status=partial completion=20; fi ;;
    A03-android:1) status=partial completion=60 ;;
esac

printf '%s\n' "$SLUICE_OUTPUTS" | while read -r output; do
    {
        printf '%s\n' --- "status: $status" "completion: $completion" 'blocking_gaps: []'
        [ -z "$visual_status" ] || echo "visual_status: $visual_status"
        printf '%s\n' --- "# ${output##*/}: $feature on $platform" ''
        printf '%s\n' 'A script wrote this placeholder as a stand-in for a model. Do not rely on it.' ''
        printf '%s\n' 'Design files:' "${designs:-none}"
    } >"$output"
    echo "stand-in for a model: wrote $output ($completion%)"
done
