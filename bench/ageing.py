"""A table after many small commits, and one of many rows. Each engine has its default settings."""

import os
import re
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

import report
import rows
import timing
from engines import OURS, Engine
from processes import Subject
from report import duration, number

ENGINES = ["keylake", "keylake_durable", "lance", "delta_rs"]
COMMITS = 20_000
PEER_SECONDS = 60
WINDOW = 1000
LONG = 3600


def _resident_megabytes() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def age(engine: Engine, count: int, patience: float) -> None:
    """The commits follow each other with no pause, so upkeep in the background slows them."""
    engine.open()
    random, memory = np.random.default_rng(0), []
    spent: list[float] = []
    end = time.monotonic() + patience
    while len(spent) < COMMITS and time.monotonic() < end:
        batches = rows.rows(
            "integer",
            np.concatenate([random.choice(count, 100, False) for _ in range(20)]),
            len(spent),
        )
        spent += [timing.seconds(engine.upsert, batches.slice(100 * n, 100)) for n in range(20)]
        memory.append(_resident_megabytes())
    window, quarter = min(WINDOW, len(spent) // 4), max(len(memory) // 4, 1)
    timing.report(
        commits=len(spent),
        early=statistics.mean(spent[:window]),
        late=statistics.mean(spent[-window:]),
        early_megabytes=max(memory[:quarter]),
        late_megabytes=max(memory[-quarter:]),
    )


def open_table(engine: Engine) -> None:
    timing.report(open=timing.seconds(engine.open))


def load_in_files(engine: Any, count: int, files: int) -> None:
    import keylake

    schema = rows.rows("integer", np.arange(1), 0).schema
    table = keylake.create(
        engine.path, schema, "id", properties={"keylake.autoCompact": "false"}, durable=False
    )
    for first in range(0, count, count // files):
        table.insert(rows.rows("integer", np.arange(first, first + count // files), first))


def compact(engine: Any) -> None:
    engine.open()
    timing.report(compact=timing.seconds(engine.table.compact))
    timing.report(compact_megabytes=timing.peak_megabytes(), files=len(engine.table.files()))
    engine.table.vacuum(0, enforce_retention_duration=False)


def run(engines: list[str], folder: Path, count: int) -> None:
    count //= 10
    results = {}
    for engine in (name for name in engines if name in ENGINES):
        subject = Subject(engine, folder / engine)
        subject.run("load", "integer", count)
        figures = {"fresh_scan": subject.run("scan", count)["scan"]}
        patience = LONG if engine.startswith("keylake") else PEER_SECONDS
        figures |= subject.run("age", count, patience, limit=LONG) | subject.run("scan", count)
        figures["open"] = statistics.median(subject.run("open_table")["open"] for _ in range(5))
        if engine in OURS:
            figures["listing"] = timing.seconds(os.listdir, folder / engine / "_delta_log")
        results[engine] = figures
        shutil.rmtree(folder / engine)
    lines: report.Lines = {
        "Commits made": ("commits", number),
        "Mean commit, at the start": ("early", duration),
        "Mean commit, at the end": ("late", duration),
        "Most MB resident, first quarter": ("early_megabytes", number),
        "Most MB resident, last quarter": ("late_megabytes", number),
        "Scan, fresh": ("fresh_scan", duration),
        "Scan, at the end": ("scan", duration),
        "Open in a new process": ("open", duration),
        "Listing the log's folder": ("listing", duration),
    }
    report.table(f"Commits of 100 upserts to {count:,} rows", results, lines)
    if ours := results.get("keylake"):
        report.target("last commits, times the first", ours["late"] / ours["early"], at_most=1.5)
        report.target("scan, times a fresh one", ours["scan"] / ours["fresh_scan"], at_most=1.5)
        report.faster(results, "open", 1)


def _cold_upsert(subject: Subject, count: int, first_step: int) -> float:
    runs = (subject.run("upsert", "integer", count, first_step + n, 1) for n in range(3))
    return statistics.median(figures["first_upsert"] for figures in runs)


def run_at_scale(engines: list[str], folder: Path, count: int) -> None:
    if "keylake" not in engines:
        return
    subject, results = Subject("keylake", folder / "large"), {}
    for size in (count, 10 * count):
        subject.run("load", "integer", size, limit=LONG)
        os.sync()
        results[f"{size:,} rows"] = subject.run("upsert", "integer", size, 0, 30)
        shutil.rmtree(subject.path)
    lines: report.Lines = {
        "Warm upsert": ("warm_upsert", duration),
        "First upsert of a process": ("first_upsert", duration),
        "Peak MB": ("upsert_megabytes", number),
    }
    report.table("Upserts of 1,000 rows", results, lines)
    small, large = results.values()
    report.target(
        "warm upsert, times as long", large["warm_upsert"] / small["warm_upsert"], at_most=3
    )
    report.target("megabytes", large["upsert_megabytes"], at_most=1000)

    subject.run("load_in_files", 10 * count, 1000, limit=LONG)
    os.sync()
    figures = {"before": _cold_upsert(subject, 10 * count, 0)} | subject.run("compact", limit=LONG)
    os.sync()
    figures["after"] = _cold_upsert(subject, 10 * count, 3)
    shutil.rmtree(subject.path)
    lines = {
        "First upsert of a process": ("before", duration),
        "Compaction": ("compact", duration),
        "Its peak MB": ("compact_megabytes", number),
        "Files that it leaves": ("files", number),
        "First upsert of a process, after it": ("after", duration),
    }
    report.table(f"{10 * count:,} rows in 1,000 files of random keys", {"keylake": figures}, lines)
