#!/usr/bin/env python3
"""Short nodes through sluice's shared OpenCode daemon, beside one `opencode run` process for each node.

    SLUICE=target/release/sluice benches/opencode.py [--nodes 16] [--jobs 8] [--runs 3]

Each node is two calls to the scripted model and one shell command that writes a file. Time is from launch to exit,
with the daemon's start. Memory is the peak of the summed proportional set size of the whole process tree (Linux).
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DONE = "---\nstatus: complete\n---\n"
SAMPLE_SECONDS = 0.25


@dataclass
class Figures:
    seconds: float
    megabytes: float


def environment(home: Path, port: int) -> dict[str, str]:
    """Nothing of the user's own: no configuration, no key, and no provider but the scripted model."""
    tools = Path(subprocess.check_output([ROOT / "scripts/install-tools", "agents"], text=True).strip())
    options = {"baseURL": f"http://127.0.0.1:{port}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"small": {}}}
    config = {"model": "fake/small", "enabled_providers": ["fake"], "provider": {"fake": provider}}
    (home / "fake.json").write_text(json.dumps(config))
    switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
    return {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches} | {
        "PATH": f"{tools}/agents/node_modules/.bin:/usr/bin:/bin",
        "HOME": str(home),
        "OPENCODE_CONFIG": str(home / "fake.json"),
        "npm_config_offline": "true",
    }


def through_sluice(project: Path, nodes: int, jobs: int) -> list[str]:
    node = '[[node]]\nid = "{0}"\nprompt = "@shell cp done.md {0}.md"\noutputs = ["{0}.md"]\n'
    (project / "pipeline.toml").write_text("".join(node.format(number) for number in range(nodes)))
    return [str(Path(os.environ["SLUICE"]).resolve()), "run", "pipeline.toml", "--agent", "opencode", "-j", str(jobs)]


def process_each(project: Path, nodes: int, jobs: int) -> list[str]:
    (project / "numbers").write_text("".join(f"{number}\n" for number in range(nodes)))
    # A title spares it the model call that would make one up, as sluice's sessions are spared.
    one = "echo '@shell cp done.md {}.md' | opencode run --title {}"
    return ["xargs", "-a", "numbers", "-P", str(jobs), "-I", "{}", "sh", "-c", one]


def tree_kilobytes(pid: int) -> int:
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        children = [
            child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
    except OSError:  # it has just exited
        return 0
    own = sum(int(line.split()[1]) for line in rollup if line.startswith("Pss:"))
    return own + sum(tree_kilobytes(int(child)) for child in children)


def measure(way: Callable[[Path, int, int], list[str]], env: dict[str, str], nodes: int, jobs: int) -> Figures:
    project = Path(tempfile.mkdtemp(dir=env["HOME"]))
    (project / "done.md").write_text(DONE)
    command, peak = way(project, nodes, jobs), 0
    with (project / "log").open("w") as log:
        began = time.monotonic()
        process = subprocess.Popen(command, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, tree_kilobytes(process.pid))
            try:
                process.wait(SAMPLE_SECONDS)
            except subprocess.TimeoutExpired:
                continue
        seconds = time.monotonic() - began
    if process.returncode != 0 or not all((project / f"{number}.md").exists() for number in range(nodes)):
        sys.exit(f"{way.__name__} did not finish every node:\n{(project / 'log').read_text()}")
    return Figures(seconds, peak / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--jobs", type=int, default=8)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if "SLUICE" not in os.environ:
        parser.error("set SLUICE to the path of the binary")

    ways = {"sluice": through_sluice, "opencode run": process_each}
    runs: dict[str, list[Figures]] = {name: [] for name in ways}
    serve = [sys.executable, str(ROOT / "scripts/scripted_model.py")]
    with tempfile.TemporaryDirectory() as home, subprocess.Popen(serve, stdout=subprocess.PIPE) as model:
        try:
            assert model.stdout
            env = environment(Path(home), int(model.stdout.readline()))
            measure(process_each, env, 1, 1)  # OpenCode's very first start creates its database
            for _ in range(options.runs):
                for name, way in ways.items():
                    runs[name].append(measure(way, env, options.nodes, options.jobs))
        finally:
            model.terminate()

    seconds = {name: statistics.median(run.seconds for run in runs[name]) for name in ways}
    megabytes = {name: statistics.median(run.megabytes for run in runs[name]) for name in ways}
    print(f"{options.nodes} nodes, {options.jobs} at a time, median of {options.runs}\n")
    print("| Way | Seconds | Peak MB | Time ratio | Memory ratio |\n|---|--:|--:|--:|--:|")
    for name in ways:
        ratios = f"{seconds[name] / seconds['sluice']:.1f} | {megabytes[name] / megabytes['sluice']:.1f}"
        print(f"| {name} | {seconds[name]:.1f} | {megabytes[name]:.0f} | {ratios} |")


if __name__ == "__main__":
    main()
