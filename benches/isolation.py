#!/usr/bin/env python3
"""What isolation costs a node, beside a plain `git worktree add`, commit and remove.

Both sides change one file for each node, one node at a time, in a repository of 10,000 files. sluice's time is that
of the whole run, its start and its clean-up included. The binary is $SLUICE, by default the release build.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from scratch import SLUICE, medians


class Repository:
    def __init__(self, root: Path, files: int, nodes: int) -> None:
        self.root, self.project, self.nodes = root, root / "project", nodes
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "SLUICE_HOME": str(root / "home")}
        (root / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        for number in range(files):
            path = self.project / f"src/{number % 200}/{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"line of file {number}\n" * 100)
        numbers = [str(number) for number in range(nodes)]
        (self.project / "pipeline.toml").write_text(
            f"isolation = 'worktree'\n[[node]]\nid = 'edit-{{{{.n}}}}'\nmatrix = {{ n = {numbers} }}\n"
            "edits = ['src/{{.n}}/**']\nrun = 'echo changed >> src/$n/$n.txt'\n"
        )
        self.run("sh", "-c", "git init -q && git add -A && git commit -qm first && git repack -adq")

    def run(self, *command: str) -> str:
        return subprocess.run(
            command, cwd=self.project, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def with_sluice(self, name: str) -> None:
        self.run(SLUICE, "run", "./pipeline.toml", "--name", name, "-j", "1")
        changed = self.run("git", "diff", "--name-only", "HEAD", f"sluice/{name}").splitlines()
        if len(changed) != self.nodes:
            raise SystemExit(f"the branch changes {len(changed)} files, not {self.nodes}")

    def with_git(self, name: str) -> None:
        worktree = str(self.root / "plain")
        for n in range(self.nodes):
            self.run("git", "worktree", "add", "-q", "-b", f"{name}-{n}", worktree)
            self.run(
                "sh", "-c", f'cd "$0" && echo changed >> src/{n}/{n}.txt && git add -A && git commit -qm edit', worktree
            )
            self.run("git", "worktree", "remove", worktree)


def seconds(work: Callable[[str], None], name: str) -> float:
    start = time.perf_counter()
    work(name)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--nodes", type=int, default=40, choices=range(1, 201), metavar="1..200")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        repository = Repository(Path(root), args.files, args.nodes)
        rounds = [
            (seconds(repository.with_sluice, f"round{number}"), seconds(repository.with_git, f"round{number}"))
            for number in range(args.rounds)
        ]
    ours, plain = (side / args.nodes * 1000 for side in medians(rounds))
    print(f"{args.files} files, {args.nodes} nodes, median of {args.rounds}")
    print(f"sluice {ours:.0f} ms a node, plain git {plain:.0f} ms a node: {plain / ours:.1f} times less")


if __name__ == "__main__":
    main()
