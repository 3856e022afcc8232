"""2 and then 32 processes upsert keys that overlap, for as long as they are given."""

import itertools
import shutil
import statistics
import time
from pathlib import Path

import report
import rows
import timing
from contention import ROWS
from engines import OURS, Engine
from processes import Figures, Subject
from report import number

FEW, MANY = 2, 32
SECONDS = 10


def crowd_in(engine: Engine, writer: int) -> None:
    batches = itertools.cycle(rows.contended("integer", ROWS, writer))
    engine.open()
    timing.report(ready=1)
    input()
    end, commits = time.monotonic() + SECONDS, -1
    while time.monotonic() < end:
        engine.upsert(next(batches))
        commits += 1  # The last one ends too late.
    timing.report(commits=commits)


def measure(subject: Subject, writers: int) -> Figures:
    subject.run("load", "integer", ROWS)
    _, reports = subject.race("crowd_in", writers, limit=6 * SECONDS)
    commits = [each["commits"] for each in reports]
    assert len(commits) == writers
    assert subject.run("duplicates") == {"duplicates": 0}
    shutil.rmtree(subject.path)
    return {"rate": sum(commits) / SECONDS, "least_share": min(commits) / statistics.mean(commits)}


def run(engines: list[str], folder: Path, _: int) -> None:
    for engine in (name for name in engines if name in OURS):
        subject = Subject(engine, folder / engine)
        # A machine's speed drifts, so the few run both before and after the many.
        before, many, after = (measure(subject, writers) for writers in (FEW, MANY, FEW))
        few = {name: (before[name] + after[name]) / 2 for name in before}
        results = {f"{FEW} processes": few, f"{MANY} processes": many}
        lines: report.Lines = {
            "Commits a second": ("rate", number),
            "The slowest writer's share, of the mean": ("least_share", number),
        }
        report.table(f"A crowd, {engine}", results, lines)
        report.target("commits of many, against few", many["rate"] / few["rate"], at_least=0.8)
        report.target("the slowest writer's share", many["least_share"], at_least=0.5)
