"""The steps that only the benchmark on S3 has."""

import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

import rows
from engines import Engine
from timing import UPSERT_ROWS, race, report, seconds


def upsert_on_demand(engine: Engine, count: int) -> None:
    """Half of its rows have even-numbered keys of the table, and half are new."""
    engine.open()
    for step, _ in enumerate(sys.stdin):
        report(upsert=seconds(engine.upsert, rows.rows("integer", _numbers(count, step), step)))


def _numbers(count: int, step: int) -> rows.Numbers:
    present = 2 * np.random.default_rng(step).choice(count // 2, UPSERT_ROWS // 2, replace=False)
    return np.concatenate([present, count + step * UPSERT_ROWS + np.arange(UPSERT_ROWS // 2)])


def small_commits(engine: Engine, count: int, step: int, overlapping: bool) -> None:
    """100 upserts of 10 rows: on keys of the other writer's next step, or on odd-numbered ones."""
    engine.open()
    others = 2 * np.random.default_rng(step).choice(count // 2, UPSERT_ROWS, replace=False) + 1
    for numbers in np.split(_numbers(count, step) if overlapping else others, 100):
        engine.upsert(rows.rows("integer", numbers, step))


def contend_for(engine: Engine, limit: float, writer: int) -> None:
    def batches() -> Iterator[pa.Table]:
        random, end = np.random.default_rng(writer), time.monotonic() + limit
        while time.monotonic() < end:
            yield rows.rows("integer", random.integers(0, 100, 1), writer)

    race(engine, engine.upsert, batches())


def staged_commits(engine: Any) -> None:
    import keylake

    part_rows = 10_240

    def part(number: int) -> pa.Table:
        vectors = np.random.default_rng(number).random((part_rows, 128), np.float32)
        ids = rows.keys("integer", number * part_rows + np.arange(part_rows))
        return pa.table({"id": ids, "vector": pa.FixedShapeTensorArray.from_numpy_ndarray(vectors)})

    # A checkpoint would read every entry in the background, and hide what the commits read.
    rarely = {"delta.checkpointInterval": "1000"}
    table = keylake.create(engine.path, part(0).schema, "id", properties=rarely)
    start = time.perf_counter()
    with ThreadPoolExecutor(10) as pool:
        parts = list(pool.map(lambda number: table.stage(part(number)), range(100)))
    report(staging=time.perf_counter() - start)
    spent = [seconds(table.commit, [each], "insert", 0) for each in parts]
    assert table.count() == 100 * part_rows
    report(
        first_commits=statistics.median(spent[:10]),
        last_commits=statistics.median(spent[-10:]),
        entries_read=table.io_stats()["entries_read"],
    )


def threads(engine: Engine) -> None:
    """200 threads each make 25 one-row upserts, on 10,000 keys."""
    engine.create(rows.rows("integer", np.arange(1), 0).schema)
    engine.load(rows.rows("integer", np.arange(10_000), 0))
    changes = rows.rows("integer", np.random.default_rng(0).integers(0, 10_000, 5000), 1)
    batches = [changes.slice(row, 1) for row in range(len(changes))]
    with ThreadPoolExecutor(200) as pool:
        spent = seconds(lambda: list(pool.map(engine.upsert, batches)))
    report(upserts_per_second=len(batches) / spent)
