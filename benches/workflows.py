#!/usr/bin/env python3
"""What workflows cost, and how the command line, the API and MCP grow with the units and a year of history.

    SLUICE=target/release/sluice python3 benches/workflows.py

Fifty workflows run beside the bundled ones. A tenth of the tasks each match one of them, and have had their run, so
an idle sweep also looks up spent keys. A hundredth stay in the plan. There are 20 events for each task and a run for
every 20 tasks. A second store has a tenth of everything. Exits 1 if a figure misses its bound.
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
from pathlib import Path

from scratch import SLUICE, Home, medians, report

WORKFLOWS = 50
ROUNDS = 5
VERBS = 30
GROWTH = 11
SHAPES = [
    'task.prop.area == "area-{n}" && task.state == "inbox"',
    'task.title.contains("topic {n}.") && !(task.state in ["waiting", "someday"])',
    'task.prop.priority != "" && task.prop.area == "area-{n}" && task.gates_open == 0',
    'task.prop.contexts.exists(c, c == "@place-{n}") && task.since_movement < duration("30d")',
    'task.state == "inbox" && task.title.matches(" topic {n}[.]$")',
]
COMMANDS = [
    "sweep",
    "task list --json",
    "plan",
    "units",
    "events",
    "events --workflow task-wake -n 20",
    "cost",
    "gc --keep 90d --dry-run",
]
ROUTES = ["/api/tasks", "/api/plan", "/api/runs", "/api/gates", "/metrics"]
TOOLS = [("status", {}), ("status", {"run": "small"}), ("gates", {})]


def add_workflow(home: Home, name: str, rest: str) -> None:
    manifest = f"summary = 'x'\nprovider = 'task'\n{rest}\n[[step]]\nuse = 'notify.self'\n"
    home.write(f"home/profile/workflows/{name}/workflow.toml", manifest)
    home.write(f"home/profile/workflows/{name}/text.md.tmpl", "{{.Unit}}")


def settled(folder: Path, tasks: int) -> Home:
    """A store with some number of tasks, on which every workflow has done its work."""
    home, lines = Home(folder), []
    for n in range(WORKFLOWS - 2):
        add_workflow(home, f"rule-{n}", f"when = '{SHAPES[n % len(SHAPES)].format(n=n)}'")
    add_workflow(home, "planned", "when = 'task.title.endsWith(\"99.\")'\nobserve = true")
    add_workflow(home, "on-focus", "when = 'true'\nkey = ['trigger.event.id']\ntrigger.on = ['verb_focus']")
    for number in range(tasks):
        n = number % (WORKFLOWS * 10)
        props = {"area": f"area-{n}", "priority": ["low", "normal", "high"][number % 3], "contexts": [f"@place-{n}"]}
        lines.append(json.dumps({"title": f"Task {number} about topic {n}.", "props": props}))
    home.write("tasks.jsonl", "\n".join(lines))
    home.sluice("task", "import", "tasks.jsonl")
    ran = len(json.loads(home.sluice("sweep", "--json"))["outcomes"])
    home.add_a_year(runs=tasks // 20, events=tasks * 20)
    if not 0.09 < ran / tasks < 0.11 or json.loads(home.sluice("sweep", "--json"))["outcomes"]:
        sys.exit(f"the first sweep ran {ran} items, or a later one was not idle")
    return home


def growth(name: str, figures: list[float]) -> bool:
    """`figures` are the milliseconds in the small store and in the large one, and may go on with their peak MB."""
    pairs = list(zip(figures[::2], figures[1::2], strict=True))
    columns = "".join(f"{few:9.1f}{many:9.1f}{many / few:6.1f}x" for few, many in pairs)
    return report(name, columns, all(many <= GROWTH * few for few, many in pairs))


def command(homes: list[Home], line: str, rounds: int = ROUNDS) -> list[float]:
    def once() -> list[float]:
        times, peaks = zip(*(home.command(*line.split()) for home in homes), strict=True)
        return [*times, *peaks]

    return medians([once() for _ in range(rounds)])


def latencies(home: Home, daemon: "subprocess.Popen[str]") -> list[float]:
    """Milliseconds from starting `sluice task focus` until the daemon says that the step has run."""
    assert daemon.stderr is not None
    tasks, chance, times = json.loads(home.sluice("task", "list", "--json")), random.Random(0), []
    for task in tasks[WORKFLOWS : WORKFLOWS + VERBS]:
        time.sleep(chance.uniform(0.1, 0.5))
        start = time.perf_counter()
        with subprocess.Popen([SLUICE, "task", "focus", task["id"]], env=home.env, stdout=subprocess.DEVNULL):
            next(line for line in daemon.stderr if "ran on-focus" in line)
            times.append((time.perf_counter() - start) * 1000)
    return sorted(times)


def idle(pid: int, seconds: float) -> tuple[float, float]:
    """The percentage of a core that a process uses, and then its resident megabytes."""

    def cpu() -> float:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    # A sweep of everything follows the last change within four seconds.
    time.sleep(6)
    before = cpu()
    time.sleep(seconds)
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return (cpu() - before) / seconds * 100, pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=20_000, help="a multiple of 5,000")
    parser.add_argument("--idle", type=float, default=10, help="seconds to watch the daemon; 125 spans a timed sweep")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        homes = small, large = [settled(Path(scratch, str(tasks)), tasks) for tasks in (args.tasks // 10, args.tasks)]
        print(f"{f'{args.tasks // 10:,} and {args.tasks:,} tasks':38}{'ms':>9}{'ms':>9}{'MB':>16}{'MB':>9}")
        measured = {line: command(homes, line) for line in COMMANDS}
        results = [growth(f"sluice {line}", figures) for line, figures in measured.items()]
        with small.chat() as few, large.chat() as many:
            for tool, arguments in TOOLS:
                times = medians([[call(tool, arguments) for call in (few, many)] for _ in range(ROUNDS * 4)])
                results.append(growth(" ".join(["MCP", tool, *arguments.values()]), times))
        with large.serving(log=subprocess.PIPE) as daemon:
            delays, (share, megabytes) = latencies(large, daemon), idle(daemon.pid, args.idle)
            with small.serving():
                for route in ROUTES:
                    times = medians([[home.get(route) for home in homes] for _ in range(ROUNDS * 3)])
                    results.append(growth(f"GET {route}", times))
        # Last and only once, since it takes the history away.
        results.append(growth("sluice gc --keep 90d", command(homes, "gc --keep 90d", rounds=1)))

    print()
    for name, figure, bound in [
        ("idle sweep / task list --json", measured["sweep"][1] / measured["task list --json"][1], 3),
        ("verb to step, median, ms", statistics.median(delays), 100),
        ("verb to step, 90th percentile, ms", delays[len(delays) * 9 // 10], 100),
        ("idle daemon, % of a core", share, 0.2),
        ("idle daemon, resident MB", megabytes, 40),
    ]:
        results.append(report(name, f"{figure:9.2f}   at most {bound}", figure <= bound))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
