"""The benchmark's rows: five columns, with seeded keys that any process can make again."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Numbers = npt.NDArray[np.int64]

KEY_KINDS = ["integer", "text"]
_TEXT_PREFIX = "tenant-0001/eu-west/orders/key-"  # With 19 digits, 50 bytes.
_STATUSES = pa.array(["new", "paid", "packed", "sent", "returned"])


def keys(kind: str, numbers: Numbers) -> pa.Array:
    """A distinct, random-looking 63-bit key for each number."""
    word, mask = numbers.astype(np.uint64), np.uint64(2**63 - 1)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        word = (word * np.uint64(factor)) & mask
        word ^= word >> np.uint64(31)
    integers = pa.array(word.astype(np.int64))
    if kind == "integer":
        return integers
    digits = pc.utf8_lpad(integers.cast(pa.string()), 19, "0")
    return pc.binary_join_element_wise(_TEXT_PREFIX, digits, "")


def rows(kind: str, numbers: Numbers, seed: int) -> pa.Table:
    random, count = np.random.default_rng(seed), len(numbers)
    micros = 1_760_000_000_000_000 + random.integers(0, 10**13, count)
    table = pa.table(
        {
            "id": keys(kind, numbers),
            "amount": random.random(count) * 1000,
            "quantity": random.integers(0, 100, count),
            "status": _STATUSES.take(random.integers(0, len(_STATUSES), count)),
            "at": pa.array(micros, pa.timestamp("us", "UTC")),
        }
    )
    return table.cast(table.schema.set(0, table.schema.field(0).with_nullable(False)))


def changes(kind: str, table_rows: int, count: int, step: int) -> pa.Table:
    """Half to keys of the first `table_rows`, and half to keys that no other step has."""
    present = np.random.default_rng(step).choice(table_rows, count // 2, replace=False)
    new = table_rows + step * count + np.arange(count - count // 2)
    return rows(kind, np.concatenate([present, new]), step)


def contended(kind: str, table_rows: int, writer: int) -> list[pa.Table]:
    """25 batches of 100 keys, from 1,000 that all writers share. The table has half of those."""
    random = np.random.default_rng(writer)
    return [
        rows(kind, table_rows - 500 + random.choice(1000, 100, replace=False), writer)
        for _ in range(25)
    ]
