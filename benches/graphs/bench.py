#!/usr/bin/env python3
"""Times sluice and its peers on the same graphs. docs/performance.md has the method."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

sys.dont_write_bytecode = True
from engines import ENGINES, Engine  # noqa: E402
from shapes import SHAPES, Node, output  # noqa: E402


class Failure(Exception):
    """A run that crashed, timed out or did the wrong work."""


def status(pid: int) -> dict[str, str]:
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
        return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    return {}


def family(root: int) -> set[int]:
    """A process and its descendants, without the nodes' own shells."""
    table = {int(p.name): status(int(p.name)) for p in Path("/proc").glob("[0-9]*")}
    found = [root]
    for parent in found:
        found += [pid for pid, s in table.items() if s.get("PPid") == str(parent)]
    return {pid for pid in found if table.get(pid, {}).get("Name") not in ("sh", "sleep")} | {root}


def timed(command: list[str], folder: Path, timeout: float) -> tuple[float, float]:
    """Runs a command to its end. Returns seconds and peak MB (0 where it could not be sampled)."""
    # A bare environment: no tracing key, proxy or engine setting of the user's applies.
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "DO_NOT_TRACK": "1",
        "SLUICE_HOME": str(folder / "home"),
    }
    done, peak_kb = threading.Event(), 0

    def end() -> None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)

    def watch() -> None:
        nonlocal peak_kb
        delay, counted, seen = 0.002, {process.pid}, {process.pid}
        while not done.wait(delay):
            if delay > 0.05:  # a child counts once seen twice: before its exec it mirrors its parent
                before, seen = seen, family(process.pid)
                counted = before & seen
            sizes = (s.get("VmHWM") or s.get("VmRSS") or "0" for s in map(status, counted))
            peak_kb, delay = max(peak_kb, sum(int(size.split()[0]) for size in sizes)), min(delay * 2, 0.2)
            if time.perf_counter() - start > timeout:
                end()

    with (folder / "engine.txt").open("wb") as sink:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, start_new_session=True
        )
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        code = process.wait()
        seconds = time.perf_counter() - start
    finally:
        end()
        done.set()
        watcher.join()
    if seconds > timeout:
        raise Failure(f"over {timeout:g} s")
    if code:
        raise Failure(f"exit {code}: {(folder / 'engine.txt').read_text(errors='replace')[-1000:].strip()}")
    return seconds, peak_kb / 1024


def check(nodes: list[Node], folder: Path) -> None:
    """Every node ran exactly once, after its upstream nodes, and left its file."""
    log = (folder / "log").read_text().split() if (folder / "log").exists() else []
    counts, place = Counter(log), {node_id: i for i, node_id in enumerate(log)}
    for n in nodes:
        if counts[n.id] != 1:
            raise Failure(f"{n.id} ran {counts[n.id]} times")
        if early := [up for up in n.upstream if place[up] > place[n.id]]:
            raise Failure(f"{n.id} ran before {early[0]}")
        if not (folder / output(n.id)).exists():
            raise Failure(f"{n.id} left no file")
    if len(log) != len(nodes):
        raise Failure("the log names nodes that the shape does not have")


def trial(engine: Engine, nodes: list[Node], timeout: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="sluice-bench-") as name:
        folder = Path(name)
        (folder / "out").mkdir()
        command = engine.prepare(nodes, folder)
        seconds, peak = timed(command, folder, timeout)
        check(nodes, folder)
        result = {"seconds": seconds, "peak_mb": peak}
        if engine.has_noop:
            result["noop_seconds"] = timed(command, folder, timeout)[0]
            check(nodes, folder)
        return result


def measure(shape: str, names: list[str], runs: int, timeout: float) -> list[dict[str, Any]]:
    nodes = SHAPES[shape]()
    rows: dict[str, dict[str, Any]] = {n: {"shape": shape, "engine": n, "runs": [], "error": None} for n in names}
    for turn in range(runs):
        first = turn % len(names)  # each round starts with a different engine
        for name in names[first:] + names[:first]:
            try:
                if not rows[name]["error"]:
                    rows[name]["runs"].append(trial(ENGINES[name], nodes, timeout))
            except (Failure, OSError) as failure:
                rows[name]["error"] = str(failure)
    for row in rows.values():
        for key, combine in (("seconds", median), ("noop_seconds", median), ("peak_mb", max)):
            values = [run[key] for run in row["runs"] if run.get(key) and not row["error"]]
            row[key] = combine(values) if values else None
    base = rows.get("sluice", {}).get("seconds")
    return [row | {"ratio": row["seconds"] / base if base and row["seconds"] else None} for row in rows.values()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", default=",".join(ENGINES), help="default: %(default)s")
    parser.add_argument("--shapes", default="single,chain,layers-1000,skew", help=f"of: {', '.join(SHAPES)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one run (default: %(default)s)")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    wanted, shapes = list(dict.fromkeys(args.engines.split(","))), args.shapes.split(",")
    for given, known in ((wanted, ENGINES), (shapes, SHAPES)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"unknown name {unknown[0]!r}; choose from {', '.join(known)}")
    names, skipped = [n for n in wanted if ENGINES[n].installed], [n for n in wanted if not ENGINES[n].installed]
    for name in skipped:
        print(f"skipped {name}: not installed", file=sys.stderr)
    if not names or args.runs < 1:
        parser.error("nothing to run")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwind, so that the engine and its folder go too
    results, line = [], "{:<13} {:<16} {:>9} {:>9} {:>8} {:>9}"
    columns = {"seconds": ".3f", "noop_seconds": ".3f", "peak_mb": ".0f", "ratio": ".2f"}
    if not args.json:
        print(line.format("shape", "engine", "wall s", "no-op s", "peak MB", "x sluice"))
    for shape in shapes:
        for row in measure(shape, names, args.runs, args.timeout):
            results.append(row)
            if not args.json:
                cells = (format(row[key], spec) if row[key] else "-" for key, spec in columns.items())
                error = f"  FAILED: {row['error']}" if row["error"] else ""
                print(line.format(shape, row["engine"], *cells) + error, flush=True)
    if args.json:
        print(json.dumps({"results": results, "skipped": skipped}, indent=1))
    return int(any(row["error"] for row in results))


if __name__ == "__main__":
    sys.exit(main())
