"""DBOS on SQLite in WAL mode: one workflow with a step per node, so no queue is polled."""

import asyncio
import os
import sqlite3
import subprocess
from contextlib import closing

from dbos import DBOS, SetWorkflowID
from shapes import JOBS, load, script

NODES = load()
steps: dict[str, asyncio.Future[None]] = {}
slots = asyncio.Semaphore(JOBS)


@DBOS.step()
async def step(index: int) -> None:
    node = NODES[index]
    for up in node.upstream:
        await steps[up]  # done only once that step's result is stored
    async with slots:
        await asyncio.to_thread(subprocess.run, ["sh", "-c", script(node.id, node.sleep)], check=True)


@DBOS.workflow()
async def run() -> None:
    for index, node in enumerate(NODES):  # a fixed order, as recovery requires
        steps[node.id] = asyncio.ensure_future(step(index))
    await asyncio.gather(*steps.values())


async def main() -> None:
    with SetWorkflowID("bench"):
        await run()


with closing(sqlite3.connect("dbos.sqlite")) as database:
    database.execute("PRAGMA journal_mode=WAL")
DBOS(
    config={
        "name": "bench",
        "system_database_url": "sqlite:///dbos.sqlite",
        "log_level": "ERROR",
        "enable_otlp": False,
        "max_executor_threads": 2 * JOBS,
    }
)
DBOS.launch()
asyncio.run(main())
os._exit(0)  # everything is stored; an orderly shutdown would only wait for polling threads
