"""A view of daily totals over 365 partitions, refreshed after upserts that touch two of them."""

import shutil
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import report
import rows
import timing
from processes import Subject
from report import duration

DAYS = 365
QUERY = "SELECT day, sum(amount) AS total, count(*) AS orders FROM orders GROUP BY day"


def _orders(numbers: rows.Numbers, count: int, seed: int) -> pa.Table:
    days = pa.array((numbers * DAYS // count).astype(np.int32)).cast(pa.date32())
    return rows.rows("integer", numbers, seed).append_column("day", days)


def refresh_view(engine: Any, count: int) -> None:
    import keylake

    schema = _orders(np.arange(1), count, 0).schema
    orders = keylake.create(f"{engine.path}/orders", schema, "id", "day", durable=engine.durable)
    for days in np.array_split(np.arange(DAYS), 10):
        first, end = (-(-day * count // DAYS) for day in (days[0], days[-1] + 1))
        orders.insert(_orders(np.arange(first, end), count, 0))
    view = keylake.create_view(
        f"{engine.path}/view", QUERY, {"orders": orders}, "day", "day", durable=engine.durable
    )
    in_part, whole = [], []
    for step in range(9):
        random = np.random.default_rng(step)
        start = (20 * step + 1) * count // DAYS + 1
        orders.upsert(
            _orders(start + random.choice(2 * count // DAYS - 2, 1000, False), count, step)
        )
        in_part.append(timing.seconds(view.refresh))
        assert view.history(1)[0]["statements"][-1]["inserted"] == 2
        whole.append(timing.seconds(view.refresh, None, True))
    timing.report(refresh=statistics.median(in_part), recompute=statistics.median(whole))


def run(engines: list[str], folder: Path, count: int) -> None:
    results = {}
    for engine in (name for name in engines if name.startswith("keylake")):
        results[engine] = Subject(engine, folder / engine).run("refresh_view", count)
        shutil.rmtree(folder / engine)
    report.table(
        "A view",
        results,
        {"Refresh": ("refresh", duration), "Full refresh": ("recompute", duration)},
    )
    if ours := results.get("keylake"):
        report.target(
            "refresh, times as fast as a full one", ours["recompute"] / ours["refresh"], at_least=20
        )
