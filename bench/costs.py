"""What large jobs and tables cost in memory, requests and bytes. Only keylake is measured."""

import os
import pickle
import time
from pathlib import Path
from typing import Any

import numpy as np

import minio_server
import report
import rows
from processes import Figures, Subject
from report import duration, number
from timing import LOAD_ROWS, peak_megabytes
from timing import report as tell

JOB_MILLIONS = [4, 16, 64]
TABLE_ROWS = 10_000_000


def stage_job(engine: Any, millions: int) -> None:
    """A step: what the tasks of a job do."""
    engine.create(rows.rows("integer", np.arange(1), 0).schema)
    batches = (np.arange(LOAD_ROWS) + task * LOAD_ROWS for task in range(millions))
    parts = [engine.table.stage(rows.rows("integer", numbers, 0)) for numbers in batches]
    Path(f"{engine.path}.parts").write_bytes(pickle.dumps(parts))


def commit_job(engine: Any) -> None:
    """A step: what its driver does."""
    engine.open()
    parts, start = pickle.loads(Path(f"{engine.path}.parts").read_bytes()), time.perf_counter()
    engine.table.commit(parts)
    tell(commit=time.perf_counter() - start, peak=peak_megabytes())
    tell(megabytes_read=engine.table.io_stats()["bytes_read"] / 1e6)


def sizes(engine: Any) -> None:
    engine.open()
    engine.table.compact()
    files = engine.table.files()
    tell(
        row_bytes=sum(file["size_bytes"] for file in files) / TABLE_ROWS,
        index_bytes=engine.index_bytes() / TABLE_ROWS,
        file_rows=max(file["physical_rows"] for file in files),
        files=len(files),
    )


def cold_upsert(engine: Any, count: int) -> None:
    engine.open()
    before = engine.table.io_stats()
    numbers = np.random.default_rng(count).choice(TABLE_ROWS, count, replace=False)
    engine.upsert(rows.rows("integer", numbers, 1))
    spent = {name: value - before[name] for name, value in engine.table.io_stats().items()}
    tell(gets=spent["get_requests"], puts=spent["put_requests"])
    tell(read=spent["bytes_read"] / 1000, written=spent["bytes_written"] / 1000)


def job(folder: Path, millions: int) -> Figures:
    subject = Subject("keylake", folder / f"job{millions}")
    subject.run("stage_job", millions, limit=600)
    return subject.run("commit_job", limit=600)


def run(engines: list[str], folder: Path, _: int) -> None:
    report.table(
        "The driver of a job",
        {f"{millions} million rows": job(folder, millions) for millions in JOB_MILLIONS},
        {
            "Commit": ("commit", duration),
            "Peak MB": ("peak", number),
            "MB read": ("megabytes_read", number),
        },
    )
    with minio_server.running(folder) as server:
        os.environ.update(server.options(), no_proxy="127.0.0.1")
        subject = Subject("keylake", f"s3://{minio_server.BUCKET}/costs")
        subject.run("load", "integer", TABLE_ROWS)
        table = subject.run("sizes")
        upserts = {f"{count} keys": subject.run("cold_upsert", count) for count in (1, 1000)}
    lines: report.Lines = {
        "Bytes for each row": ("row_bytes", number),
        "Of which its index": ("index_bytes", number),
        "Rows in a full file": ("file_rows", number),
        "Files": ("files", number),
    }
    report.table("Ten million rows, compacted", {"keylake": table}, lines)
    lines = {
        "GETs": ("gets", number),
        "PUTs": ("puts", number),
        "kB read": ("read", number),
        "kB written": ("written", number),
    }
    report.table("A new process's upsert into them", upserts, lines)
