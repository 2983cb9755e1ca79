"""One adapter per engine: it writes the definition into a scratch folder and returns the command to time."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from shapes import JOBS, Node, output, script

SLUICE = shutil.which(os.environ.get("SLUICE", "sluice"))
NINJA = shutil.which("ninja", path=f"{sys.prefix}/bin") or shutil.which("ninja")
RESTATE = next(Path(sys.prefix).glob("node/node_modules/@restatedev/restate-server-*/bin/restate-server"), None)


class Engine(NamedTuple):
    installed: bool
    prepare: Callable[[list[Node], Path], list[str]]
    has_noop: bool = True


def sluice(nodes: list[Node], folder: Path, agent: bool = False) -> list[str]:
    lines = []  # JSON strings and lists of them are also valid TOML
    agents = {sleep: f"worker{i}" for i, sleep in enumerate(sorted({n.sleep for n in nodes}))} if agent else {}
    for sleep, name in agents.items():
        command = json.dumps(["sh", "-c", script("$SLUICE_NODE", sleep)])
        lines += [f"[agents.{name}]", 'kind = "command"', f"command = {command}", ""]
    for n in nodes:
        lines += ["[[node]]", f'id = "{n.id}"', f"depends_on = {json.dumps(n.upstream)}"]
        if agent:
            lines += [f'agent = "{agents[n.sleep]}"', f'prompt = "Write {output(n.id)}."']
        else:
            lines += [f"run = {json.dumps(script(n.id, n.sleep))}"]
        lines += [f'outputs = ["{output(n.id)}"]', ""]
    (folder / "bench").mkdir()
    (folder / "bench/pipeline.toml").write_text("\n".join(lines))
    return [str(Path(str(SLUICE)).absolute()), "run", str(folder / "bench"), "-j", str(JOBS)]


def ninja(nodes: list[Node], folder: Path) -> list[str]:
    lines = ["rule node", "  command = $script"]  # ninja hands the command to `sh -c` itself
    for n in nodes:
        lines += [f"build {output(n.id)}: node {' '.join(map(output, n.upstream))}"]
        lines += [f"  script = {script(n.id, n.sleep)}"]
    (folder / "build.ninja").write_text("\n".join(lines) + "\n")
    return [str(Path(str(NINJA)).absolute()), "--quiet", "-j", str(JOBS)]


def program(name: str, *args: str) -> Callable[[list[Node], Path], list[str]]:
    """An engine that is a library: the program `name` beside this file drives it."""

    def prepare(nodes: list[Node], folder: Path) -> list[str]:
        (folder / "graph.json").write_text(json.dumps(nodes))
        return [sys.executable, "-B", str(Path(__file__).resolve().with_name(name)), *args]

    return prepare


def have(*packages: str) -> bool:
    return all(any(True for _ in distributions(name=p)) for p in packages)


LANGGRAPH = have("langgraph", "langgraph-checkpoint-sqlite")
ENGINES: dict[str, Engine] = {
    "sluice": Engine(bool(SLUICE), sluice),
    "sluice-agent": Engine(bool(SLUICE), partial(sluice, agent=True)),
    "ninja": Engine(bool(NINJA), ninja),
    "langgraph": Engine(LANGGRAPH, program("peer_langgraph.py", "graph")),
    "langgraph-tasks": Engine(LANGGRAPH, program("peer_langgraph.py", "tasks")),
    "dbos": Engine(have("dbos"), program("peer_dbos.py")),
    "restate": Engine(
        bool(RESTATE) and have("restate-sdk", "hypercorn"), program("peer_restate.py", str(RESTATE)), False
    ),
}
