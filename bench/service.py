"""400 callers in several processes, with and without the service, at the latency of S3."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import minio_server
import report
import rows
from engines import Engine
from processes import Figures, Subject
from proxy import S3_LATENCY, Proxy
from report import duration, number
from timing import report as tell

ROWS = 100_000
PROCESSES = 4
CALLERS = 100  # In each process.
WARM_UP_SECONDS = 5
SECONDS = 30


def callers(engine: Engine, address: str | None, writer: int) -> None:
    """A step. Each caller upserts one random row after another."""
    import keylake

    name = engine.path.rpartition("/")[2]
    table = keylake.connect(address, name) if address else keylake.open(engine.path)
    changes = rows.rows("integer", np.random.default_rng(writer).integers(0, ROWS, 50_000), writer)
    tell(ready=1)
    input()
    start = time.monotonic()

    def call(caller: int) -> list[tuple[float, float]]:
        calls = []
        for row in range(caller, len(changes), CALLERS):
            if (began := time.monotonic()) > start + WARM_UP_SECONDS + SECONDS:
                break
            table.upsert(changes.slice(row, 1))
            calls.append((time.monotonic(), time.monotonic() - began))
        return calls

    with ThreadPoolExecutor(CALLERS) as pool:
        for calls in list(pool.map(call, range(CALLERS))):
            for ended, waited in calls:
                tell(ended=ended, waited=waited)


def measure(subject: Subject, proxy: Proxy, address: str | None) -> Figures:
    proxy.latency = {}
    subject.run("load", "integer", ROWS)
    proxy.latency = S3_LATENCY
    proxy.take_log()
    start, calls = subject.race("callers", PROCESSES, address, limit=SECONDS + 90)
    log, begin = proxy.take_log(), start + WARM_UP_SECONDS
    waits = [call["waited"] for call in calls if begin <= call["ended"] < begin + SECONDS]
    figures = {
        "per_second": len(waits) / SECONDS,
        "median": statistics.median(waits),
        "p99": statistics.quantiles(waits, n=100)[-1],
        "entries": sum(each.is_claim and each.status == 200 for each in log),
        "gets": sum(each.verb in ("GET", "HEAD") for each in log),
        "puts": sum(each.verb in ("PUT", "POST", "LIST") for each in log),
        "kilobytes": sum(each.sent_bytes for each in log) / 1000,
    }
    for name in ("entries", "gets", "puts", "kilobytes"):
        figures[name] *= 1000 / len(calls)
    proxy.latency = {}
    return figures | subject.run("duplicates")


def run(engines: list[str], folder: Path, _: int) -> None:
    from commit_service import Service

    root = f"s3://{minio_server.BUCKET}"
    with minio_server.running(folder) as server, Proxy(server.port) as proxy:
        os.environ.update(server.options(proxy.port), no_proxy="127.0.0.1")
        with Service(root) as service:
            served = measure(Subject("keylake", f"{root}/served"), proxy, service.address)
        alone = measure(Subject("keylake", f"{root}/alone"), proxy, None)
    lines: report.Lines = {
        "Upserts a second": ("per_second", number),
        "Median call": ("median", duration),
        "99th percentile": ("p99", duration),
        "For 1,000 upserts: log entries": ("entries", number),
        "For 1,000 upserts: GETs": ("gets", number),
        "For 1,000 upserts: PUTs and LISTs": ("puts", number),
        "For 1,000 upserts: kB written": ("kilobytes", number),
        "Duplicate rows": ("duplicates", number),
    }
    report.table("400 callers on S3", {"with the service": served, "without": alone}, lines)
    report.target("upserts a second through the service", served["per_second"], at_least=1000)
