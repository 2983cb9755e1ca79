"""A scratch project and home for a benchmark, and ways to time sluice in it. Linux only.

The binary is $SLUICE, by default the release build.
"""

import ctypes
import json
import os
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parent.parent
SLUICE = str(Path(os.environ.get("SLUICE", ROOT / "target/release/sluice")).resolve())
YEAR_MS = 365 * 86_400_000
PR_SET_CHILD_SUBREAPER = 36

SMALL = """node = [
    { id = "spec", run = "echo '# Spec' > spec.md", outputs = ["spec.md"] },
    { id = "part-{{.n}}", matrix.n = ["a", "b", "c"], depends_on = ["spec"], run = "true" },
]"""
# Counts from 0 to :count - 1, and spreads those over the past year.
YEAR = f"""WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < :count),
    year AS (SELECT n, :now - {YEAR_MS} + n * ({YEAR_MS} / :count) AS at FROM counted)"""
RUNS = f"""INSERT INTO runs (project, name, folder, identity, invocation, writer, status, stopping, spending, summary,
    started_at, ended_at) {YEAR} SELECT project, 'run-' || n, folder || '-' || n, identity, invocation, writer, status,
    0, spending, summary, at, at FROM year, runs WHERE id = 1"""
CHARGES = f"""INSERT INTO ledger (at, run, node, model, tokens, cost, automatic) {YEAR}
    SELECT at, 2 + n * :runs / :count, 'node-' || (n % 5), 'model-' || (n % 3), 1000, 0.01, 0 FROM year"""
EVENTS = f"""INSERT INTO events (kind, key, unit, data, chain, at) {YEAR}
    SELECT CASE n % 3 WHEN 0 THEN 'workflow_step_ran' WHEN 1 THEN 'workflow_planned' ELSE 'comment' END,
    CASE n % 3 WHEN 0 THEN 'task-wake' WHEN 1 THEN 'task-check-on' ELSE n END,
    (SELECT 'task:' || id FROM tasks WHERE rowid = 1 + n * (SELECT max(rowid) FROM tasks) / :count), 'text', '[]', at
    FROM year"""


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "SLUICE_HOME": str(folder / "home")}
        self.url = ""
        # A daemon forgets old events, which would shrink the store while it is measured.
        self.write("home/config.toml", "notify.desktop = false\nhistory.keep = '400d'\n")

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def sluice(self, *words: str, status: int = 0) -> str:
        done = subprocess.run([SLUICE, *words], cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode != status:
            sys.exit(f"sluice {' '.join(words)} exited {done.returncode}:\n{done.stderr}")
        return done.stdout.strip()

    @contextmanager
    def store(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.folder / "home/state/sluice.db")) as store, store:
            yield store

    def add_a_year(self, runs: int, events: int) -> None:
        """One real run, `small`, then copies of its row with 50 charges each, and events on the tasks that exist."""
        self.write("small/pipeline.toml", SMALL)
        self.sluice("run", "small")
        with self.store() as store:
            store.execute("PRAGMA cache_size = -200000")
            for sql, count in (RUNS, runs - 1), (CHARGES, 50 * runs), (EVENTS, events):
                store.execute(sql, {"count": count, "runs": runs - 1, "now": int(time.time() * 1000)})
        self.sluice("sweep")

    def command(self, *words: str) -> tuple[float, float]:
        """Milliseconds and peak MB. A child's peak starts at its parent's, so a shell starts it and we adopt it."""
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        began = time.perf_counter()
        start = ["sh", "-c", '"$@" > /dev/null 2> errors & exec echo $!', "sh", SLUICE, *words]
        _, status, usage = os.wait4(int(subprocess.check_output(start, cwd=self.folder, env=self.env)), 0)
        if status:
            sys.exit(f"sluice {' '.join(words)} failed:\n{(self.folder / 'errors').read_text()[-1000:]}")
        return (time.perf_counter() - began) * 1000, usage.ru_maxrss / 1024

    @contextmanager
    def serving(self, log: int | None = subprocess.DEVNULL) -> Iterator["subprocess.Popen[str]"]:
        command, pipe = [SLUICE, "serve", "--listen", "127.0.0.1:0"], subprocess.PIPE
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=pipe, stderr=log, text=True) as daemon:
            assert daemon.stdout
            self.url = daemon.stdout.readline().strip()
            assert self.url, "the daemon did not start"
            try:
                yield daemon
            finally:
                daemon.terminate()

    def get(self, path: str) -> float:
        """Milliseconds from sending a request to its last byte, on a bare socket so that no client dilutes a ratio."""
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

    @contextmanager
    def chat(self) -> Iterator[Callable[[str, dict[str, str]], float]]:
        """Gives a function that calls an MCP tool, and returns the milliseconds that it took."""
        pipe = subprocess.PIPE
        with subprocess.Popen([SLUICE, "mcp"], cwd=self.folder, env=self.env, stdin=pipe, stdout=pipe, text=True) as it:

            def ask(method: str, params: dict[str, object]) -> float:
                assert it.stdout
                request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
                began = time.perf_counter()
                print(request, file=it.stdin, flush=True)
                answer = json.loads(it.stdout.readline())
                assert "result" in answer and not answer["result"].get("isError"), answer
                return (time.perf_counter() - began) * 1000

            client = {"name": "bench", "version": "1"}
            ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
            yield lambda tool, arguments: ask("tools/call", {"name": tool, "arguments": arguments})


def medians(rounds: Iterable[Iterable[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report(name: str, figure: str, within: bool) -> bool:
    print(f"{name:38}{figure}{'' if within else '   MISSED'}", flush=True)
    return within
