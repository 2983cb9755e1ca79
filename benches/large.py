#!/usr/bin/env python3
"""Large and awkward pipelines, through the command line and MCP: time and peak memory, at a size and at ten times it.

The binary is $SLUICE, by default the release build.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from scratch import Home, medians

COLUMNS = ["run ms", "MB", "no-op ms", "MB", "status ms", "MCP no-op ms"]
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


def measure(write: Callable[[int, Path], str], size: int) -> list[float]:
    """The figures of `COLUMNS` in a new folder, with times in milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.write("p/pipeline.toml", write(size, home.folder))
        time.sleep(SETTLING_SECONDS)
        run = home.command("run", "p")
        time.sleep(SETTLING_SECONDS)
        again = sorted(home.command("run", "p") for _ in range(3))[1]
        with home.chat() as call:
            return [*run, *again, home.command("status", "p")[0], call("run", {"pipeline": "p"})]


def row(name: str, size: str, cells: Iterable[str]) -> None:
    print(f"{name:12}{size:>8}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"of: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3, help="the sizes take turns, and figures are medians")
    args = parser.parse_args()
    row("case", "size", COLUMNS)
    for name in args.cases:
        write, largest = CASES[name]
        sizes = largest // 10, largest
        rounds = [[measure(write, size) for size in sizes] for _ in range(args.rounds)]
        small, large = (medians(of_size) for of_size in zip(*rounds, strict=True))
        for size, figures in zip(sizes, (small, large), strict=True):
            row(name, str(size), (f"{figure:.0f}" for figure in figures))
        row("", "growth", (f"{many / few:.1f}x" for few, many in zip(small, large, strict=True)))


if __name__ == "__main__":
    main()
