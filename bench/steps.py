"""The measurements. Each runs in a process of its own, and prints one JSON object per figure.

Making the input and importing an engine are never timed.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import rows
from engines import Engine, engine_at

Input = TypeVar("Input")

LOAD_ROWS = 1_000_000
UPSERT_ROWS = 1000
# A slow engine stops repeating a call once it has spent this long on it.
PATIENCE_SECONDS = 8


def report(**figures: float | None) -> None:
    print(json.dumps(figures), flush=True)


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def times(call: Callable[[Input], object], inputs: Iterable[Input]) -> list[float]:
    spent: list[float] = []
    for each in inputs:
        spent.append(seconds(call, each))
        if sum(spent) > PATIENCE_SECONDS:
            break
    return spent


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def load(engine: Engine, kind: str, count: int) -> None:
    spent = seconds(engine.create, rows.rows(kind, np.arange(1), 0).schema)
    for first in range(0, count, LOAD_ROWS):
        numbers = np.arange(first, min(first + LOAD_ROWS, count))
        spent += seconds(engine.load, rows.rows(kind, numbers, first))
    report(load=spent + seconds(engine.finish_load))
    if (index_bytes := engine.index_bytes()) is not None:
        report(index_bytes_per_key=index_bytes / count)


def upsert(engine: Engine, kind: str, count: int, first_step: int, steps: int) -> None:
    """The first upsert includes opening the table."""
    batches = [rows.changes(kind, count, UPSERT_ROWS, first_step + step) for step in range(steps)]
    report(first_upsert=seconds(engine.open) + seconds(engine.upsert, batches[0]))
    warm = times(engine.upsert, batches[1:])
    report(upserts=1 + len(warm))
    if warm:
        report(warm_upsert=statistics.median(warm), upsert_megabytes=peak_megabytes())


def scan(engine: Engine, expected_rows: int) -> None:
    def check(_: int) -> None:
        assert len(engine.scan()) == expected_rows

    engine.open()
    report(scan=statistics.median(times(check, range(5))))


def get(engine: Engine, kind: str, count: int) -> None:
    def check(keys: pa.Array) -> None:
        assert len(engine.get(keys)) == len(keys)

    engine.open()
    random = np.random.default_rng(count)
    for size in (1, 1000):
        wanted = [rows.keys(kind, random.choice(count, size, replace=False)) for _ in range(15)]
        report(**{f"get_{size}": statistics.median(times(check, wanted))})


def contend(engine: Engine, kind: str, count: int, writer: int) -> None:
    """One of several writers. It begins when a line arrives, and retries whatever fails."""
    random = np.random.default_rng(writer)
    batches = [
        rows.rows(kind, count - 500 + random.choice(1000, 100, replace=False), writer)
        for _ in range(25)
    ]
    engine.open()
    report(ready=1)
    input()
    for batch in batches:
        while True:
            try:
                engine.upsert(batch)
                break
            except Exception:
                report(failures=1)
                engine.open()
        report(committed_at=time.monotonic())


def duplicates(engine: Engine) -> None:
    engine.open()
    keys = engine.scan()["id"]
    keys = keys.cast(pa.string())
    report(duplicates=len(keys) - len(pc.unique(keys)))


if __name__ == "__main__":
    step, name, path = sys.argv[1:4]
    arguments: list[Any] = json.loads(sys.argv[4])
    globals()[step](engine_at(name, path), *arguments)
