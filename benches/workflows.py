#!/usr/bin/env python3
"""What workflows cost: a sweep with nothing to do, the way from a verb to its step, and an idle daemon.

    SLUICE=target/release/sluice python3 benches/workflows.py

Fifty workflows run beside the bundled ones. A tenth of the tasks each match one of them, and have had their run, so
an idle sweep also looks up spent keys. Linux only. Exits 1 if a figure misses its bound.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SLUICE = str(Path(os.environ.get("SLUICE", Path(__file__).resolve().parent.parent / "target/release/sluice")).resolve())
WORKFLOWS = 50
PAIRS = 9
VERBS = 30
SHAPES = [
    'task.prop.area == "area-{n}" && task.state == "inbox"',
    'task.title.contains("topic {n}.") && !(task.state in ["waiting", "someday"])',
    'task.prop.priority != "" && task.prop.area == "area-{n}" && task.gates_open == 0',
    'task.prop.contexts.exists(c, c == "@place-{n}") && task.since_movement < duration("30d")',
    'task.state == "inbox" && task.title.matches(" topic {n}[.]$")',
]


class Home:
    """A store with some number of tasks, on which every workflow has done its work."""

    def __init__(self, folder: Path, tasks: int) -> None:
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "SLUICE_HOME": str(folder)}
        self.folder = folder
        for n in range(WORKFLOWS - 1):
            self.workflow(f"rule-{n}", f"when = '{SHAPES[n % len(SHAPES)].format(n=n)}'")
        self.workflow("on-focus", "when = 'true'\nkey = ['trigger.event.id']\ntrigger.on = ['verb_focus']")
        (folder / "config.toml").write_text("notify.desktop = false\n")
        lines = []
        for number in range(tasks):
            n = number % (WORKFLOWS * 10)
            props = {
                "area": f"area-{n}",
                "priority": ["low", "normal", "high"][number % 3],
                "contexts": [f"@place-{n}"],
            }
            lines.append(json.dumps({"title": f"Task {number} about topic {n}.", "props": props}))
        (folder / "tasks.jsonl").write_text("\n".join(lines))
        self.sluice("task", "import", str(folder / "tasks.jsonl"))
        ran = len(json.loads(self.sluice("sweep", "--json"))["outcomes"])
        if not 0.09 < ran / tasks < 0.11 or json.loads(self.sluice("sweep", "--json"))["outcomes"]:
            sys.exit(f"the first sweep ran {ran} items, or the second was not idle")

    def workflow(self, name: str, rest: str) -> None:
        folder = self.folder / "profile/workflows" / name
        folder.mkdir(parents=True)
        (folder / "workflow.toml").write_text(
            f"summary = 'x'\nprovider = 'task'\n{rest}\n[[step]]\nuse = 'notify.self'\n"
        )
        (folder / "text.md.tmpl").write_text("{{.Unit}}")

    def sluice(self, *words: str) -> str:
        return subprocess.run([SLUICE, *words], env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def seconds(self, *words: str) -> float:
        start = time.perf_counter()
        subprocess.run([SLUICE, *words], env=self.env, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    @contextmanager
    def daemon(self) -> Iterator["subprocess.Popen[str]"]:
        command = [SLUICE, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as it:
            try:
                yield it
            finally:
                it.terminate()


def latencies(home: Home, daemon: "subprocess.Popen[str]") -> list[float]:
    """From starting `sluice task focus` until the daemon says that the step has run."""
    assert daemon.stderr is not None
    tasks, chance, times = json.loads(home.sluice("task", "list", "--json")), random.Random(0), []
    for task in tasks[WORKFLOWS : WORKFLOWS + VERBS]:
        time.sleep(chance.uniform(0.1, 0.7))
        start = time.perf_counter()
        with subprocess.Popen([SLUICE, "task", "focus", task["id"]], env=home.env, stdout=subprocess.DEVNULL):
            next(line for line in daemon.stderr if "ran on-focus" in line)
            times.append(time.perf_counter() - start)
    return sorted(times)


def idle(pid: int, seconds: float) -> tuple[float, float]:
    """The share of a core that a process uses, and then its resident megabytes."""

    def cpu() -> float:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    time.sleep(8)
    before = cpu()
    time.sleep(seconds)
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return (cpu() - before) / seconds, pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=20_000)
    parser.add_argument("--idle", type=float, default=125, help="seconds to watch; the default spans one timed sweep")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Home(Path(scratch, "small"), args.tasks // 10), Home(Path(scratch, "large"), args.tasks)
        rounds = [
            (large.seconds("sweep"), large.seconds("task", "list", "--json"), small.seconds("sweep"))
            for _ in range(PAIRS)
        ]
        sweep, listing, tenth = (statistics.median(column) for column in zip(*rounds, strict=True))
        with large.daemon() as daemon:
            times = latencies(large, daemon)
            share, megabytes = idle(daemon.pid, args.idle)

    print(f"{WORKFLOWS} workflows, {args.tasks} tasks: idle sweep {sweep * 1e3:.0f} ms, ", end="")
    print(f"task list --json {listing * 1e3:.0f} ms, a tenth of the tasks {tenth * 1e3:.0f} ms")
    figures = [
        ("idle sweep / task list --json", sweep / listing, 3),
        ("ten times the tasks / one", sweep / tenth, 11),
        ("verb to step, median, ms", statistics.median(times) * 1e3, 100),
        ("verb to step, 90th percentile, ms", times[len(times) * 9 // 10] * 1e3, 100),
        ("idle daemon, % of a core", share * 100, 0.2),
        ("idle daemon, resident MB", megabytes, 40),
    ]
    for name, figure, bound in figures:
        print(f"{name:36}{figure:8.2f}   at most {bound}{'' if figure <= bound else '   MISSED'}")
    return int(any(figure > bound for _, figure, bound in figures))


if __name__ == "__main__":
    sys.exit(main())
