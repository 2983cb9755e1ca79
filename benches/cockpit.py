"""Measures the cockpit: pages over a small store and a large one, how soon a change shows, and what an open tab costs.

    SLUICE=target/release/sluice python3 benches/cockpit.py

Needs Node.js and `chromium` on PATH. Exits 1 if a figure misses its bound.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from scratch import ROOT, SLUICE, Home, medians, report

REQUESTS = 100
CHANGES = 12
PAIRS = 9
# A page rests for up to a second after it has drawn itself.
REST_SECONDS = 1.3
# A browser is busy for a while after it has opened a page.
CALM_SECONDS = 0.6


def matrix(count: int, command: str) -> str:
    values = [str(n) for n in range(count)]
    return f'node = [{{ id = "part-{{{{.n}}}}", matrix.n = {values}, run = "{command}" }}]\n'


PIPELINES = {
    "asks": 'node = [{ id = "ship", approval = "Ship it?", run = "true" }]',
    "steps": matrix(CHANGES + 1, "read _ < next") + "concurrency = 1",
    "wide-1000": matrix(1_000, "true") + "params.round = { default = 0 }",
    "wide-10000": matrix(10_000, "true"),
}


def filled(folder: Path, runs: int, events: int) -> tuple[Home, str]:
    """With the task that the events are on, so that the pages which are measured have to find theirs."""
    home = Home(folder)
    for name, text in PIPELINES.items():
        home.write(f"{name}/pipeline.toml", text)
    task = home.sluice("task", "new", "--title", "A busy task")
    home.add_a_year(runs - 1, events)
    home.sluice("run", "asks", status=3)
    return home, task


def latest_run(home: Home) -> str:
    with home.store() as store:
        return f"/runs/{store.execute('SELECT max(id) FROM runs').fetchone()[0]}"


def address(home: Home, path: str) -> str:
    return home.url.replace("/?", f"{path}?")


class Tab:
    """A page in Chromium, which `tab.js` drives."""

    def __init__(self) -> None:
        tools = subprocess.check_output([ROOT / "scripts/install-tools", "browser"], text=True).strip()
        env = {**os.environ, "NODE_PATH": f"{tools}/browser/node_modules"}
        pipe = subprocess.PIPE
        self.node = subprocess.Popen(["node", ROOT / "benches/tab.js"], env=env, stdin=pipe, stdout=pipe, text=True)

    def tell(self, order: str) -> None:
        print(order, file=self.node.stdin, flush=True)
        self.hear()

    def hear(self) -> None:
        assert self.node.stdout and self.node.stdout.readline(), "the browser ended"

    def close(self) -> None:
        self.node.communicate()


def pages(homes: list[tuple[Home, str]]) -> list[bool]:
    paths = ["/", "/runs", "/runs?state=failed", "/runs/1", "/runs/new", "/outbox", "/workflows"]
    paths += ["/workflows/task-wake", "/units/TASK", "/tasks", "/tasks/TASK", "/metrics"]
    print(f"{'Median of ' + str(REQUESTS):38}10 runs   1,000 runs, 1M events")
    results = []
    for path in paths:
        own = [(home, path.replace("TASK", task)) for home, task in homes]
        turns = [[home.get(its) for home, its in own] for _ in range(REQUESTS)]
        few, many = medians(turns)
        results.append(report(path, f"{few:.2f} ms   {many:.2f} ms   {many / few:.2f}x", many <= min(3 * few, 50)))
    return results


def widest_run(home: Home) -> bool:
    home.sluice("run", "wide-10000")
    path = latest_run(home)
    took = statistics.median(home.get(path) for _ in range(20))
    return report("A run of 10,000 nodes", f"{took:.1f} ms", took <= 50)


def delay(home: Home, tab: Tab) -> bool:
    """From letting a command of a run in another process end, to the page having drawn that."""
    fifo, command, quiet = home.folder / "next", [SLUICE, "run", "steps"], subprocess.DEVNULL
    os.mkfifo(fifo)
    # Both ends stay open, so that no node reads the end of a write that was meant for the one before it.
    with (
        subprocess.Popen(command, cwd=home.folder, env=home.env, stderr=quiet, stdout=quiet),
        fifo.open("wb", buffering=0) as release,
        fifo.open("rb"),
    ):
        release.write(b"\n")
        tab.tell(f"open {address(home, latest_run(home))}")
        delays = []
        for done in range(2, CHANGES + 2):
            time.sleep(REST_SECONDS)
            tab.tell(f"expect {done} of {CHANGES + 1} done")
            began = time.perf_counter()
            release.write(b"\n")
            tab.hear()
            delays.append((time.perf_counter() - began) * 1000)
    figure = f"median {statistics.median(delays):.0f} ms, slowest {max(delays):.0f} ms"
    return report("A change shows after", figure, max(delays) <= 200)


def slowdown(home: Home, tab: Tab) -> bool:
    home.sluice("run", "wide-1000")
    watched, rounds = address(home, latest_run(home)), iter(range(1, 1000))

    def seconds(url: str) -> float:
        tab.tell(f"open {url}")
        time.sleep(CALM_SECONDS)
        began = time.perf_counter()
        home.sluice("run", "wide-1000", "-p", f"round={next(rounds)}")
        return time.perf_counter() - began

    pairs = [(seconds("about:blank"), seconds(watched)) for _ in range(PAIRS)]
    alone = statistics.median(alone for alone, _ in pairs)
    ratio = statistics.median(with_tab / alone for alone, with_tab in pairs)
    return report("A tab on a run of 1,000 nodes", f"{ratio:.3f}x of {alone:.2f} s", ratio < 1.1)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        homes = [filled(Path(folder, "small"), 10, 100), filled(Path(folder, "large"), 1_000, 1_000_000)]
        (small, _), (large, _) = homes
        with small.serving(), large.serving():
            results = [*pages(homes), widest_run(large)]
            with closing(Tab()) as tab:
                results += [delay(large, tab), slowdown(large, tab)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
