"""What steps measure with. Each figure is printed as one JSON object."""

import json
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from engines import Engine

Input = TypeVar("Input")

LOAD_ROWS = 1_000_000
UPSERT_ROWS = 1000
# A slow engine stops repeating a call once it has spent this long on it.
PATIENCE_SECONDS = 8


def report(**figures: float | None) -> None:
    print(json.dumps(figures), flush=True)


def seconds(call: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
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


def race(engine: Engine, write: Callable[[Input], None], inputs: Iterable[Input]) -> None:
    """One of several writers. It begins when a line arrives, and retries whatever fails."""
    engine.open()
    report(ready=1)
    input()
    for each in inputs:
        start = time.monotonic()
        while True:
            try:
                write(each)
                break
            except Exception:
                report(failures=1)
                engine.open()
        report(committed_at=time.monotonic(), waited=time.monotonic() - start)
