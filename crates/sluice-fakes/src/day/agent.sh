#!/bin/sh
# Stands in for a model during the example day. It recognises each piece of work and gives a prepared answer.
set -eu
prompt=$(cat)

asks() {
  case $prompt in *"$1"*) ;; *) return 1 ;; esac
}

# The front matter comes on standard input.
report() {
  { echo '---'; echo 'status: complete'; cat; echo '---'; echo; echo 'A script wrote this, not a model.'; } > "$SLUICE_OUTPUT"
}

commit() {
  git add --all
  git diff --cached --quiet || git commit --quiet --message "$1"
}

replace() {
  sed "$1" "$2" > "$2.new" && mv "$2.new" "$2"
}

# A thread's one ask is its first message. Arguments: the summary, whom it waits on, and the words that answer it.
extract() {
  first=$(printf '%s' "$prompt" | grep -o '"ts":"[0-9.]*"' | head -n 1 | cut -d '"' -f 4)
  if asks "$3"; then status=answered; else status=open; fi
  printf '{"items": [{"key": "", "message": "%s", "summary": "%s", "assignees": ["%s"], "waits_on": ["%s"], ' "$first" "$1" "$2" "$2"
  printf '"targets": [], "status": "%s"}], "closed": false, "language": "en"}\n' "$status"
}

if asks 'List the asks in this Slack'; then
  if asks refunds; then
    extract 'Say whether refunds include shipping' me 'whole order'
  else
    extract 'Confirm the date of the database upgrade' slack:U0BACKEND 'the 14th'
  fi
  exit
elif asks 'Answer with one JSON value'; then
  echo '{"task": "", "confidence": "high", "reason": "They are different pieces of work."}'
  exit
fi

echo '{"usage": {"tokens": 18400, "cost": 0.14}}'
if asks 'Review the pull request' && grep -qs record_use shop/coupons.py; then
  report <<'END'
summary: "Request changes: a coupon can be used past its limit, and can make a total negative."
drafts:
  - verdict: request_changes
    text: The shape is right, but two cases lose money. Both are small to fix.
    comments:
      - path: shop/coupons.py
        line: 5
        text: Two checkouts at once both pass this test before either records its use. Can the store check and count in one step?
      - path: shop/coupons.py
        line: 8
        text: A coupon of 20 on a cart of 15 gives -5, which is then paid out as a refund. Stop at zero.
    why: I read the change and its one caller. No test covers either case.
END
elif asks 'Review the pull request'; then
  report <<'END'
summary: "Approve: nothing is left that should hold it up."
drafts:
  - verdict: approve
    text: Looks good to me. Thanks!
    why: I read the whole diff, and the checks pass.
END
elif asks 'towards being merged' && [ -f shop/webhooks.py ]; then
  replace 's/range(tries - 1)/range(tries)/' shop/webhooks.py
  commit 'Make the fifth try'
  echo 'summary: The loop stopped one try early. It now makes all five.' | report
elif asks 'towards being merged' && [ -f shop/search.py ]; then
  replace 's/500/50/' shop/search.py
  commit 'Fetch one screen of results at a time'
  thread=$(printf '%s' "$prompt" | grep -o 'line/[0-9][0-9]*' | head -n 1)
  report <<END
summary: The page size was a typo. It is now 50.
drafts:
  - reply_to: $thread
    text: Good catch, that was a typo. It is 50 now.
    why: The results page does show 50 at a time.
END
elif asks 'Show the VAT on receipts' && [ -d shop ]; then
  printf 'VAT = 0.2\n\n\ndef vat_line(total):\n    return f"Includes VAT: {total * VAT / (1 + VAT):.2f}"\n' > shop/receipts.py
  commit 'Show the VAT on receipts'
  echo 'summary: Receipts gain a line with the VAT that the total includes.' | report
elif asks refunds; then
  report <<'END'
summary: Answered from the refund policy.
drafts:
  - text: Yes when the whole order is returned. A partial refund leaves shipping out.
    why: That is what the policy page says.
END
else
  echo 'summary: The script that plays the agent has nothing prepared for this.' | report
fi
