"""Short ways to write and read the rows of small tables."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa

import keylake

PAIRS = pa.schema([("id", pa.int64()), ("v", pa.string())])
REPOSITORY = Path(__file__).parents[2]
# Built beside the package under test.
COMMAND = Path(keylake.__file__).parents[2] / "cli" / "keylake"


def pairs(*rows):
    return pa.Table.from_pylist([{"id": key, "v": value} for key, value in rows], PAIRS)


def tuples(arrow):
    return [tuple(row.values()) for row in arrow.to_pylist()]


def content(reader, *arguments, **options):
    return sorted(tuples(reader.to_arrow(*arguments, **options)), key=_nulls_first)


def _nulls_first(row):
    return [(value is not None, value) for value in row]


def counts(receipt):
    return receipt.inserted, receipt.updated, receipt.deleted, receipt.skipped


def stream(*tables):
    batches = [batch for table in tables for batch in table.to_batches()]
    return pa.RecordBatchReader.from_batches(tables[0].schema, iter(batches))


def actions(table, version, kind):
    lines = Path(table.uri, "_delta_log", f"{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def stored_files(table):
    """Every file under the table but its log."""
    return {
        path
        for path in Path(table.uri).rglob("*")
        if path.is_file() and "_delta_log" not in path.parts
    }


def in_processes(count, work, *arguments):
    """Gives work(number, *arguments) from each of `count` processes, which start together."""
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(count, context, context.Barrier(count).wait) as pool:
        futures = [pool.submit(work, number, *arguments) for number in range(count)]
        return [future.result(timeout=300) for future in futures]


def in_both_orders(make_table, first, second):
    """Gives (table, receipts in the order written) for each commit order of two writes that both
    start from one version."""
    for order in ((0, 1), (1, 0)):
        table = make_table()
        racers = [table.transaction(), table.transaction()]
        first(racers[0])
        second(racers[1])
        receipts = {number: racers[number].commit() for number in order}
        yield table, (receipts[0], receipts[1])


def spoil_rows(table, **partition_values):
    """Damages the first page of these files, so that any read of their first column fails."""
    for file in table.files():
        if partition_values.items() <= file["partition_values"].items():
            with Path(table.uri, file["path"]).open("r+b") as data:
                data.seek(4)
                data.write(b"\xff" * 8)
