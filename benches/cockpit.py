"""Measures the cockpit: pages over a small store and a large one, how soon a change shows, and what an open tab costs.

    SLUICE=target/release/sluice python3 benches/cockpit.py

Needs Node.js and `chromium` on PATH. Exits 1 if a figure misses its bound.
"""

import os
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parent.parent
SLUICE = str(Path(os.environ.get("SLUICE", ROOT / "target/release/sluice")).resolve())
REQUESTS = 200
CHANGES = 20
PAIRS = 15


def matrix(count: int, command: str) -> str:
    values = [str(n) for n in range(count)]
    return f'node = [{{ id = "part-{{{{.n}}}}", matrix.n = {values}, run = "{command}" }}]\n'


PIPELINES = {
    "small": """node = [
        { id = "spec", run = "echo '# Spec' > spec.md", outputs = ["spec.md"] },
        { id = "part-{{.n}}", matrix.n = ["a", "b", "c"], depends_on = ["spec"], run = "true" },
    ]""",
    "asks": 'node = [{ id = "ship", approval = "Ship it?", run = "true" }]',
    "steps": matrix(CHANGES + 1, "read _ < next") + "concurrency = 1",
    "wide-1000": matrix(1_000, "true") + "params.round = { default = 0 }",
    "wide-10000": matrix(10_000, "true"),
}


class Home:
    """A project with a store of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "SLUICE_HOME": str(folder / "home")}
        self.url = ""
        for name, text in PIPELINES.items():
            (folder / name).mkdir(parents=True)
            (folder / name / "pipeline.toml").write_text(text)

    def sluice(self, *words: str, status: int = 0) -> str:
        done = subprocess.run([SLUICE, *words], cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode != status:
            sys.exit(f"sluice {' '.join(words)} exited {done.returncode}:\n{done.stderr}")
        return done.stdout.strip()

    def fill(self, runs: int, events: int) -> str:
        """Returns the task that the events are on, so that the pages which are measured have to find theirs."""
        for number in range(runs - 1):
            self.sluice("run", "small", "--name", f"run-{number}")
        self.sluice("run", "asks", status=3)
        task = self.sluice("task", "new", "--title", "A busy task")
        kinds = [("workflow_step_ran", "task-wake"), ("workflow_planned", "task-check-on"), ("comment", "1")]
        with closing(sqlite3.connect(self.folder / "home/state/sluice.db")) as store, store:
            store.executemany(
                "INSERT INTO events (kind, key, unit, data, chain, at) VALUES (?, ?, ?, 'text', '[]', ?)",
                ((*kinds[n % 3], task, int(time.time() * 1000)) for n in range(events)),
            )
        self.sluice("sweep")
        return task

    @contextmanager
    def serving(self) -> Iterator[None]:
        command = [SLUICE, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True) as daemon:
            assert daemon.stdout
            self.url = daemon.stdout.readline().strip()
            try:
                yield
            finally:
                daemon.terminate()

    def address(self, path: str) -> str:
        return self.url.replace("/?", f"{path}?")

    def milliseconds(self, path: str) -> float:
        """From sending a request to its last byte, on a bare socket so that a client's own time dilutes no ratio."""
        url = urlsplit(self.url)
        token = url.query.removeprefix("token=")
        request = f"GET {path} HTTP/1.0\r\nHost: {url.netloc}\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
        with socket.create_connection((url.hostname, url.port or 0)) as connection, connection.makefile("rb") as reply:
            began = time.perf_counter()
            connection.sendall(request)
            answer = reply.read()
            took = time.perf_counter() - began
        assert answer.startswith(b"HTTP/1.0 200"), f"{path}: {answer[:200]!r}"
        return took * 1000

    def latest_run(self) -> int:
        with closing(sqlite3.connect(self.folder / "home/state/sluice.db")) as store:
            return int(store.execute("SELECT max(id) FROM runs").fetchone()[0])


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


def report(name: str, figure: str, within: bool) -> bool:
    print(f"{name:34}{figure}{'' if within else '   MISSED'}", flush=True)
    return within


def pages(homes: list[Home], tasks: list[str]) -> list[bool]:
    paths = ["/", "/runs", "/runs?state=failed", "/runs/1", "/runs/new", "/outbox", "/workflows"]
    paths += ["/workflows/task-wake", "/units/TASK", "/tasks", "/tasks/TASK", "/metrics"]
    print(f"{'Median of ' + str(REQUESTS):34}10 runs   1,000 runs, 1M events")
    results = []
    for path in paths:
        own = [(home, path.replace("TASK", task)) for home, task in zip(homes, tasks, strict=True)]
        turns = [[home.milliseconds(address) for home, address in own] for _ in range(REQUESTS)]
        few, many = (statistics.median(times) for times in zip(*turns, strict=True))
        results.append(report(path, f"{few:.2f} ms   {many:.2f} ms   {many / few:.2f}x", many <= min(3 * few, 50)))
    return results


def widest_run(home: Home) -> bool:
    home.sluice("run", "wide-10000")
    path = f"/runs/{home.latest_run()}"
    took = statistics.median(home.milliseconds(path) for _ in range(20))
    return report("A run of 10,000 nodes", f"{took:.1f} ms", took <= 50)


def delay(home: Home, tab: Tab) -> bool:
    """From letting a command of a run in another process end, to the page having drawn that."""
    os.mkfifo(home.folder / "next")
    command = [SLUICE, "run", "steps"]
    with subprocess.Popen(command, cwd=home.folder, env=home.env, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
        (home.folder / "next").write_text("\n")
        tab.tell(f"open {home.address(f'/runs/{home.latest_run()}')}")
        delays = []
        for done in range(2, CHANGES + 2):
            time.sleep(1.5)
            tab.tell(f"expect {done} of {CHANGES + 1} done")
            began = time.perf_counter()
            (home.folder / "next").write_text("\n")
            tab.hear()
            delays.append((time.perf_counter() - began) * 1000)
    figure = f"median {statistics.median(delays):.0f} ms, slowest {max(delays):.0f} ms"
    return report("A change shows after", figure, max(delays) <= 200)


def slowdown(home: Home, tab: Tab) -> bool:
    home.sluice("run", "wide-1000")
    watched, rounds = home.address(f"/runs/{home.latest_run()}"), iter(range(1, 1000))

    def seconds(address: str) -> float:
        tab.tell(f"open {address}")
        time.sleep(1.5)
        began = time.perf_counter()
        home.sluice("run", "wide-1000", "-p", f"round={next(rounds)}")
        return time.perf_counter() - began

    pairs = [(seconds("about:blank"), seconds(watched)) for _ in range(PAIRS)]
    alone = statistics.median(alone for alone, _ in pairs)
    ratio = statistics.median(with_tab / alone for alone, with_tab in pairs)
    return report("A tab on a run of 1,000 nodes", f"{ratio:.3f}x of {alone:.2f} s", ratio < 1.1)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Home(Path(folder, "small")), Home(Path(folder, "large"))
        tasks = [small.fill(10, 100), large.fill(1_000, 1_000_000)]
        with small.serving(), large.serving():
            results = [*pages([small, large], tasks), widest_run(large)]
            with closing(Tab()) as tab:
                results += [delay(large, tab), slowdown(large, tab)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
