"""The calls that look after a table."""

import threading
from contextlib import suppress
from numbers import Real
from typing import Unpack

from keylake import _arguments, _core
from keylake._arguments import Names, WriteOptions, write_options
from keylake._errors import InvalidArgument
from keylake._records import Receipt
from keylake._writer import Writer

_FOREVER_HOURS = 1e6

# A child of multiprocessing ends without exit(), and runs only these hooks.
with suppress(AttributeError, RuntimeError):
    threading._register_atexit(_core.wait_for_upkeep)  # type: ignore[attr-defined]


class Maintained(Writer[Receipt]):
    _native: _core.Table

    def compact(self, purge: bool = False, **options: Unpack[WriteOptions]) -> Receipt:
        """Merge small files, drop dead rows, order rows by key and rebuild damaged indexes.

        With `purge=True` no deleted row stays in a live file, so that `vacuum` can erase it.
        """
        return Receipt(**self._native.compact(bool(purge), write_options(options)))

    def checkpoint(self, **options: Unpack[WriteOptions]) -> int:
        """Write one of the newest version, which it gives, and clean the log of what expired."""
        return self._native.checkpoint(write_options(options))

    def vacuum(
        self,
        retention_hours: float | None = None,
        dry_run: bool = False,
        enforce_retention_duration: bool = True,
        **options: Unpack[WriteOptions],
    ) -> list[str]:
        """Remove the files that no version of the last `retention_hours` needs, and list them.

        The default is the table's, which is 168 unless it is set. Less is refused unless
        `enforce_retention_duration=False`.
        """
        millis = None
        if retention_hours is not None:
            if not isinstance(retention_hours, Real) or not retention_hours >= 0:
                raise InvalidArgument(f"retention_hours must be 0 or more, not {retention_hours!r}")
            millis = int(min(float(retention_hours), _FOREVER_HOURS) * 3_600_000)
        enforce = bool(enforce_retention_duration)
        return self._native.vacuum(millis, enforce, bool(dry_run), write_options(options))

    def verify(self, **options: Unpack[WriteOptions]) -> None:
        """Read the log, files, vectors and indexes afresh. Raises Corrupt, naming each fault."""
        self._native.verify(write_options(options))

    def set_primary_key(
        self, columns: Names, sequence_by: str | None = None, **options: Unpack[WriteOptions]
    ) -> Receipt:
        """Give the table a key without rewriting its data. Raises DuplicateKey, listing some."""
        key, sequence = (
            _arguments.names("columns", columns),
            _arguments.one_name("sequence_by", sequence_by),
        )
        return self._write(lambda: _core.Statement.set_primary_key(key, sequence), options)

    def drop_primary_key(self, **options: Unpack[WriteOptions]) -> Receipt:
        """Drop the key, the sequence and the unique constraints, so other engines can write."""
        return self._write(_core.Statement.drop_primary_key, options)

    def deduplicate(
        self,
        on: Names,
        keep_highest: str | None = None,
        dry_run: bool = False,
        **options: Unpack[WriteOptions],
    ) -> Receipt:
        """Of the rows that share `on`, keep the highest in a column, or else the newest file's."""
        statement = _core.Statement.deduplicate(
            _arguments.names("on", on), _arguments.one_name("keep_highest", keep_highest)
        )
        if dry_run:
            return Receipt(**self._native.dry_run(statement, write_options(options)))
        return self._write(lambda: statement, options)
