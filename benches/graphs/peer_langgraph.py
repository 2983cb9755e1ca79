"""LangGraph with its SQLite checkpointer, in its default mode: checkpoints are written in the background."""

import subprocess
import sys
import threading
from concurrent.futures import Future
from typing import Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from shapes import JOBS, Node, load, script

NODES = load()


class State(TypedDict):
    started: bool


def work(node: Node) -> None:
    subprocess.run(["sh", "-c", script(node.id, node.sleep)], check=True)


def graph(saver: SqliteSaver) -> tuple[Any, int]:
    """The Graph API, which has a barrier between steps. Returns the application and its thread count."""
    builder = StateGraph(State)
    for n in NODES:
        builder.add_node(n.id, lambda _, n=n: work(n))
        builder.add_edge(n.upstream if len(n.upstream) > 1 else (n.upstream or [START])[0], n.id)
    return builder.compile(checkpointer=saver), JOBS


def tasks(saver: SqliteSaver) -> tuple[Any, int]:
    """The Functional API, which has none. Tasks are created in a fixed order, as a resume requires."""
    futures: dict[str, Future[bool]] = {}
    slots = threading.Semaphore(JOBS)

    @task
    def step(index: int) -> bool:
        for up in NODES[index].upstream:
            futures[up].result()
        with slots:
            work(NODES[index])
        return True

    @entrypoint(checkpointer=saver)
    def run(_: State) -> State:
        for index, n in enumerate(NODES):
            futures[n.id] = step(index)
        return {"started": all(f.result() for f in futures.values())}

    return run, 8 * JOBS  # a waiting task holds a thread, but no slot


with SqliteSaver.from_conn_string("langgraph.sqlite") as checkpointer:
    app, threads = {"graph": graph, "tasks": tasks}[sys.argv[1]](checkpointer)
    config: Any = {
        "configurable": {"thread_id": "bench"},
        "max_concurrency": threads,
        "recursion_limit": len(NODES) + 2,
    }
    app.invoke(None if checkpointer.get_tuple(config) else {"started": True}, config)
