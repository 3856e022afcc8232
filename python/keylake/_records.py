"""What calls report."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict


@dataclass(frozen=True, slots=True)
class Receipt:
    """What a write did.

    A write that changed nothing makes no version: `version` is then the one it ran on, and
    `commit_id` is empty. `skipped` counts the input rows that had no effect.
    """

    version: int
    inserted: int
    updated: int
    deleted: int
    skipped: int
    replayed: bool
    attempts: int
    commit_id: str


class FileDetails(TypedDict):
    path: str
    size_bytes: int
    physical_rows: int
    live_rows: int
    index_bytes: int
    partition_values: dict[str, str | None]


class StatementRecord(TypedDict):
    operation: str
    parameters: dict[str, str]
    inserted: int
    updated: int
    deleted: int
    skipped: int
    attempts: int
    commit_id: str


class Commit(TypedDict):
    version: int
    timestamp: datetime
    operation: str
    parameters: dict[str, str]
    engine: str
    statements: list[StatementRecord]
