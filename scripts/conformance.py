#!/usr/bin/env python3
"""Runs CEL conformance cases through `sluice workflows eval`.

Each line of CASES is {"case": NAME, "expr": TEXT} with either "value" or "error": true.
The binary is $SLUICE, by default the debug build.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SLUICE = os.environ.get("SLUICE", str(Path(__file__).resolve().parent.parent / "target/debug/sluice"))
EVALUATION_ERROR = 1


def mismatch(case: dict[str, Any], home: str) -> str | None:
    command = [SLUICE, "workflows", "eval", "--", case["expr"]]
    ran = subprocess.run(command, env={"SLUICE_HOME": home}, capture_output=True, encoding="utf-8", check=False)
    if "error" in case:
        wanted, agrees = "an evaluation error", ran.returncode == EVALUATION_ERROR
    else:
        # Compared as JSON text, since Python holds that True == 1.
        wanted = json.dumps(case["value"])
        agrees = ran.returncode == 0 and json.dumps(json.loads(ran.stdout)) == wanted
    found = f"exit {ran.returncode}: {(ran.stdout + ran.stderr).strip()}"
    return None if agrees else f"{case['case']}: {case['expr']}\n  wanted {wanted}\n  found {found}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES")
    lines = parser.parse_args().cases.read_text(encoding="utf-8-sig").split("\n")
    cases = [json.loads(line) for line in lines if line.strip()]
    with tempfile.TemporaryDirectory() as home:
        wrong = [report for case in cases if (report := mismatch(case, home))]
    print(*wrong, f"{len(cases) - len(wrong)} of {len(cases)} cases agree", sep="\n")
    return 0 if cases and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
