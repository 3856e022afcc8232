"""Upserts on MinIO, through a proxy that gives its requests the latency of S3."""

import os
import statistics
from pathlib import Path

import minio_server
import report
from processes import Figures, Subject, finish_in
from proxy import S3_LATENCY, Proxy, round_trips
from report import duration, number

ENGINES = ["keylake", "lance", "delta_rs"]
ROWS = 100_000
WARM_UPSERTS = 15
ROUNDS = 3
WRITERS = 16


def upserts(subject: Subject, proxy: Proxy) -> Figures:
    """The writer makes an upsert whenever it is told to, so that its requests can be told apart."""
    proxy.latency = {}
    subject.run("load", "integer", ROWS)
    writer = subject.start("upsert_on_demand", ROWS)
    samples: dict[str, list[float]] = {}

    def measure(name: str) -> None:
        proxy.latency = S3_LATENCY
        proxy.take_log()
        spent = subject.ask(writer)["upsert"]
        log = proxy.take_log()
        lists = [each.verb for each in log].count("LIST")
        figures = {"": spent, "_trips": round_trips(log), "_requests": len(log), "_lists": lists}
        for suffix, value in figures.items():
            samples.setdefault(name + suffix, []).append(value)

    measure("first")
    for _ in range(WARM_UPSERTS):
        measure("warm_upsert")
    for step in range(2 * ROUNDS):
        overlapping = step % 2 == 1
        proxy.latency = {}
        subject.run("small_commits", ROWS, 1 + WARM_UPSERTS + step, overlapping, limit=300)
        measure("behind_overlapping" if overlapping else "behind")
    finish_in(writer, 10)
    return {name: statistics.median(values) for name, values in samples.items()}


def contention(subject: Subject, proxy: Proxy) -> Figures:
    proxy.latency = {}
    subject.run("load", "integer", 100)
    proxy.latency = S3_LATENCY
    start, reports = subject.race("contend_for", WRITERS, 30, limit=90)
    calls = [each for each in reports if "waited" in each]
    return {
        "commits_per_second": len(calls) / (max(each["committed_at"] for each in calls) - start),
        "longest_call": max(each["waited"] for each in calls),
        "failures": sum("failures" in each for each in reports),
    } | subject.run("duplicates")


def measure(engine: str, proxy: Proxy) -> Figures:
    def subject(name: str) -> Subject:
        return Subject(engine, f"s3://{minio_server.BUCKET}/{engine}/{name}")

    figures = upserts(subject("upserts"), proxy) | contention(subject("contention"), proxy)
    if engine == "keylake":
        figures |= subject("staged").run("staged_commits") | subject("threads").run("threads")
    return figures


def run(engines: list[str], folder: Path, _: int) -> None:
    with minio_server.running(folder) as server, Proxy(server.port) as proxy:
        os.environ.update(server.options(proxy.port), no_proxy="127.0.0.1")
        results = {engine: measure(engine, proxy) for engine in ENGINES if engine in engines}
    lines: report.Lines = {}
    for label, name in {
        "Warm upsert": "warm_upsert",
        "After 100 commits on other keys": "behind",
        "After 100 commits on its keys": "behind_overlapping",
    }.items():
        lines[label] = name, duration
        lines[f"{label}: round trips"] = f"{name}_trips", number
        lines[f"{label}: requests"] = f"{name}_requests", number
    lines |= {
        "16 processes: commits a second": ("commits_per_second", number),
        "16 processes: longest call": ("longest_call", duration),
        "16 processes: calls that failed": ("failures", number),
        "16 processes: duplicate rows": ("duplicates", number),
        "200 threads: upserts a second": ("upserts_per_second", number),
        "Staging 100 parts": ("staging", duration),
        "Commits of the first ten parts": ("first_commits", duration),
        "Commits of the last ten parts": ("last_commits", duration),
    }
    report.table("On S3", results, lines)
    report.faster(results, "warm_upsert", 2.5)
    report.faster(results, "behind", 1.5)
    if ours := results.get("keylake"):
        report.target("round trips of a warm upsert", ours["warm_upsert_trips"], at_most=2)
        report.target("LISTs", ours["warm_upsert_lists"] + ours["behind_lists"], at_most=0)
        more = ours["behind_trips"] - ours["warm_upsert_trips"]
        report.target("further round trips after 100 commits", more, at_most=4)
        ratio = ours["last_commits"] / ours["first_commits"]
        report.target("last staged commits, times as long as the first", ratio, at_most=1.1)
        report.target("entries read for staged commits", ours["entries_read"], at_most=0)
        report.target("commits a second", ours["commits_per_second"], at_least=5)
        report.target("longest call, in seconds", ours["longest_call"], at_most=30)
        report.target("failures and duplicates", ours["failures"] + ours["duplicates"], at_most=0)
        report.target("upserts a second from threads", ours["upserts_per_second"], at_least=500)
