#!/usr/bin/env python3
"""How a run scales over workers, what a worker adds to a node, and how soon a dead one is noticed.

Everything runs on this machine: Temporal's development server, a bare git remote, the workers and the run. The
programs are $SLUICE and $SLUICE_WORKER, by default the release builds, and $TEMPORAL, by default the one on PATH.
"""

import argparse
import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
SLUICE = os.environ.get("SLUICE", str(REPOSITORY / "target/release/sluice"))
WORKER = Path(os.environ.get("SLUICE_WORKER", REPOSITORY / "crates/sluice-worker/target/release/sluice-worker"))
TEMPORAL = os.environ.get("TEMPORAL", "temporal")

Process = subprocess.Popen[str]


def await_line(process: Process, text: str) -> None:
    if process.stdout is None or not any(text in line for line in process.stdout):
        raise SystemExit(f"{process.args!r} ended before it said {text!r}")


class Fleet:
    def __init__(self, root: Path, files: int) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = str(probe.getsockname()[1])
        self.root, self.project, self.runs = root, root / "project", 0
        self.env = {
            "PATH": f"{WORKER.parent}:{os.environ['PATH']}",
            "HOME": str(root),
            "SLUICE_HOME": str(root / "home"),
            "TEMPORAL_ADDRESS": f"127.0.0.1:{self.port}",
            "TEMPORAL_VERSION_CHECK_DISABLED": "1",
        }
        (self.project / "src").mkdir(parents=True)
        for number in range(files):
            (self.project / f"src/{number}.txt").write_text(f"line of file {number}\n" * 100)
        setup = (
            "git init -q && git add -A && git -c user.name=bench -c user.email=bench@example.com commit -qm first"
            " && git repack -adq && git clone -q --bare . ../remote.git"
        )
        subprocess.run(["sh", "-c", setup], cwd=self.project, env=self.env, check=True)

    @contextmanager
    def start(self, *command: str, **env: str) -> Iterator[Process]:
        with subprocess.Popen(
            command, cwd=self.project, env=self.env | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def workers(self, count: int, jobs: int = 1, first: int = 0) -> Iterator[list[Process]]:
        with ExitStack() as stack:
            homes = [str(self.root / f"worker-{number}") for number in range(first, first + count)]
            workers = [
                stack.enter_context(self.start(str(WORKER), "-j", str(jobs), SLUICE_HOME=home)) for home in homes
            ]
            for worker in workers:
                await_line(worker, "takes up to")
            yield workers

    def command(self, nodes: int, script: str, *flags: str) -> list[str]:
        """Each use is a new run, with a folder of outputs to itself."""
        self.runs += 1
        (self.root / "pipeline.toml").write_text(
            f"[[node]]\nid = 'n{{{{.n}}}}'\nmatrix = {{ n = {[str(number) for number in range(nodes)]} }}\n"
            f"run = '{script}; echo $n > $SLUICE_OUTPUT'\noutputs = ['out/{self.runs}/{{{{.n}}}}']\n"
        )
        return [SLUICE, "run", "../pipeline.toml", "--name", f"run-{self.runs}", *flags]

    def seconds(self, nodes: int, script: str, *flags: str) -> float:
        command, start = self.command(nodes, script, *flags), time.perf_counter()
        subprocess.run(command, cwd=self.project, env=self.env, check=True, capture_output=True)
        return time.perf_counter() - start


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(fleet: Fleet, nodes: int, wait: float) -> None:
    remote, script = ("--git-remote", "../remote.git"), f"sleep {wait}"
    local = fleet.seconds(nodes, script, "-j", "1")
    print(f"{nodes} nodes of {wait} s, one at a time on this machine: {local:.1f} s", flush=True)
    times = {}
    for count in (1, 4):
        with fleet.workers(count):
            times[count] = fleet.seconds(nodes, script, "-j", str(count), *remote)
        print(f"{count} worker(s) of one slot: {times[count]:.1f} s", flush=True)
    print(f"4 workers are {times[1] / times[4]:.2f} times as fast as 1")
    print(f"a worker adds {(times[1] - local) / nodes * 1000:.0f} ms to a node")

    with fleet.workers(4, jobs=2):
        burst, before = 200, cpu_of_children()
        elapsed = fleet.seconds(burst, "true", "-j", "8", *remote)
        cpu = (cpu_of_children() - before) / burst * 1000
    print(f"{burst} empty nodes: {burst / elapsed:.1f} a second, and {cpu:.0f} ms of CPU each for the run and its git")

    with fleet.workers(1) as [doomed], fleet.start(*fleet.command(1, "sleep 3", *remote)):
        await_line(doomed, "took")
        with fleet.workers(1, first=1) as [heir]:
            time.sleep(1.2)  # Just past a heartbeat, which is the worst moment.
            doomed.kill()
            killed = time.perf_counter()
            await_line(heir, "took")
            print(f"another worker has a killed one's attempt after {time.perf_counter() - killed:.1f} s")
            await_line(heir, "finished")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--wait", type=float, default=5, help="how long each node sleeps")
    parser.add_argument("--files", type=int, default=200, help="the size of the repository")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        fleet = Fleet(Path(root), args.files)
        flags = ("--headless", "--log-level", "never", "--ip", "127.0.0.1", "--port", fleet.port)
        with fleet.start(TEMPORAL, "server", "start-dev", *flags) as server:
            await_line(server, "Server:")
            measure(fleet, args.nodes, args.wait)


if __name__ == "__main__":
    main()
