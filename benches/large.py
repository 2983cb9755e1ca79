#!/usr/bin/env python3
"""Large and awkward pipelines, through the command line and MCP: time and peak memory, at a size and at ten times it.

The binary is $SLUICE, by default the release build.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SLUICE = os.environ.get("SLUICE", str(Path(__file__).resolve().parent.parent / "target/release/sluice"))
# sluice trusts a file's stamp only once the file is this old.
SETTLING_SECONDS = 2.1


def nodes(count: int, _: Path) -> str:
    return "".join(
        f"[[node]]\nid = 'n{n}'\nrun = 'true'\ndepends_on = {[f'n{(n - 1) // 3}'] if n else []}\n" for n in range(count)
    )


def fan_in(count: int, _: Path) -> str:
    return (
        f"[[node]]\nid = 'n{{{{.n}}}}'\nmatrix = {{ n = {list(range(count))} }}\nrun = 'echo $n > $SLUICE_OUTPUT'\n"
        "outputs = ['out/{{.n}}']\n[[node]]\nid = 'all'\ndepends_on = ['n*']\nrun = 'true'\n"
    )


def tree(files: int, project: Path) -> str:
    for number in range(files):
        path = project / f"src/{number % 50}/{number % 997}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line of file {number}\n" * 200)
    return f"[[node]]\nid = 'n{{{{.n}}}}'\nmatrix = {{ n = {list(range(16))} }}\nrun = 'true'\ninputs = ['src/**']\n"


def artifact(megabytes: int, _: Path) -> str:
    script = f"(echo ---; echo status: done; echo ---; yes some text | head -c {megabytes}000000) > $SLUICE_OUTPUT"
    return (
        f"agents.x = {{ kind = 'command', command = ['sh', '-c', '{script}'] }}\n"
        "[[node]]\nid = 'a'\nagent = 'x'\nprompt = 'p'\noutputs = ['a.md']\n"
    )


CASES: dict[str, tuple[Callable[[int, Path], str], int]] = {
    "nodes": (nodes, 100_000),
    "fan-in": (fan_in, 20_000),
    "input-files": (tree, 50_000),
    "artifact-mb": (artifact, 100),
}


def measure(project: Path, *arguments: str, tool: dict[str, object] | None = None) -> tuple[float, float]:
    """Seconds and peak MB of one command. With `tool`, the command is an MCP server that gets that one call."""
    env = {"PATH": os.environ["PATH"], "HOME": str(project), "SLUICE_HOME": str(project / "home")}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": tool},
    ]
    began = time.perf_counter()
    process = subprocess.Popen(
        [SLUICE, *arguments],
        cwd=project,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE if tool else subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    assert process.stdin
    with process.stdin:
        if process.stdout:
            process.stdin.writelines(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
            process.stdin.flush()
            answer = next(line for line in process.stdout if json.loads(line).get("id") == 2)
            if "nothing ran" not in answer:
                raise SystemExit(f"unexpected answer: {answer}")
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"sluice {' '.join(arguments)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"of: {', '.join(CASES)}")
    print(
        f"{'case':<12} {'size':>7} {'run s':>8} {'MB':>5} {'no-op s':>8} {'MB':>5} {'status s':>9} {'MCP no-op s':>12}"
    )
    for name in parser.parse_args().cases:
        write, largest = CASES[name]
        for size in largest // 10, largest:
            with tempfile.TemporaryDirectory() as folder:
                project = Path(folder)
                (project / "p").mkdir()
                (project / "p/pipeline.toml").write_text(write(size, project))
                time.sleep(SETTLING_SECONDS)
                run, run_mb = measure(project, "run", "p")
                time.sleep(SETTLING_SECONDS)
                again, again_mb = sorted(measure(project, "run", "p") for _ in range(3))[1]
                status, _ = measure(project, "status", "p")
                mcp, _ = measure(project, "mcp", tool={"name": "run", "arguments": {"pipeline": "p"}})
            figures = f"{run:>8.3f} {run_mb:>5.0f} {again:>8.3f} {again_mb:>5.0f} {status:>9.3f} {mcp:>12.3f}"
            print(f"{name:<12} {size:>7} {figures}", flush=True)


if __name__ == "__main__":
    main()
