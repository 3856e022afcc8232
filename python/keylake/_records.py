"""What calls report."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict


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


@dataclass(frozen=True, slots=True)
class Refresh(Receipt):
    """What a refresh of a view did.

    `recomputed` has the values of the groups or partitions that were replaced, unless all were.
    `whole_reason` says why the query had to read all of its sources, and is empty if it did not.
    `stale` has the partitions that are known to be left behind.
    """

    recomputed: list[dict[str, Any]]
    whole_reason: str
    is_fresh: bool
    stale: list[dict[str, Any]]

    @property
    def full(self) -> bool:
        return bool(self.whole_reason)


class ViewStatus(TypedDict):
    is_fresh: bool
    stale: list[dict[str, Any]]


class Offset(TypedDict):
    source: str | None
    epoch: int
    position: int | None
    loaded_rows: int | None
    lag: int | None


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
