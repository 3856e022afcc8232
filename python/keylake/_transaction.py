"""Writes that commit together or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self, Unpack

import pyarrow as pa

from keylake import _arguments, _core
from keylake._arguments import WriteOptions, integer, write_options
from keylake._errors import InvalidArgument
from keylake._reader import Reader, batches
from keylake._records import Receipt
from keylake._writer import Writer

if TYPE_CHECKING:
    from keylake._table import Table


class Transaction(Writer[None]):
    """Has a table's reads and writes, and sees its own. Get one from `Table.transaction`.

    Its writes are planned again at commit, so they return nothing. A refused one ends it.
    As a context manager, it commits unless the block raises.
    """

    _native: _core.Transaction

    def __init__(self, native: _core.Transaction, table: Reader) -> None:
        self._native = native
        self._table = table
        self._ended_by_caller = False
        self.receipt: Receipt | None = None

    @property
    def replayed(self) -> bool:
        """Whether its `txn` had been reached when it began, so that its writes do nothing."""
        return self._native.is_replay()

    def consume(
        self,
        source: "Table",
        name: str,
        max_rows: int | None = None,
        max_versions: int | None = None,
        allow_empty: bool = False,
    ) -> pa.Table:
        """The source's changes since this table last consumed the stream `name`, as `changes` gives
        them; the first time, its rows as inserts. The offset moves with the commit.

        A batch has whole commits, and at least one. If every consume finds no change, the
        transaction's overwrites do nothing, unless `allow_empty`.
        """
        with self._ending_on_error():
            return self._consume(source, name, max_rows, max_versions, allow_empty).rest()

    def scan_consume(
        self,
        source: "Table",
        name: str,
        max_rows: int | None = None,
        max_versions: int | None = None,
        allow_empty: bool = False,
    ) -> pa.RecordBatchReader:
        """As `consume`, in bounded memory. The whole batch counts as consumed, read or not."""
        with self._ending_on_error():
            return batches(self._consume(source, name, max_rows, max_versions, allow_empty))

    def advance(self, name: str, expected: int | None, to: int) -> None:
        """Move an offset in an outside system with the commit. `expected` is None at first."""
        with self._ending_on_error():
            position = _arguments.required_integer("to", to)
            self._native.advance(_arguments.stream(name), integer("expected", expected), position)

    def commit(self, **options: Unpack[WriteOptions]) -> Receipt:
        """Raises Conflict only if something that the transaction read has changed."""
        native_options = write_options(options)
        self._ended_by_caller = True
        self.receipt = Receipt(**self._native.commit(native_options))
        return self.receipt

    def rollback(self) -> None:
        """Drop its writes."""
        self._ended_by_caller = True
        self._native.rollback()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised is not None:
            self.rollback()
        elif not self._ended_by_caller:
            # This raises if the block swallowed a refusal, which must not pass for success.
            self.commit()

    def _type_of(self, column: str) -> pa.DataType | None:
        """Reading its own schema would make any new column a conflict."""
        return self._table._type_of(column) or super()._type_of(column)

    def _write(self, statement: Callable[[], _core.Statement], options: WriteOptions) -> None:
        with self._ending_on_error():
            self._native.write(statement(), write_options(options))

    def _consume(
        self, source: "Table", name: str, rows: int | None, versions: int | None, allow_empty: bool
    ) -> _core.Scan:
        if not isinstance(getattr(source, "_native", None), _core.Table):
            raise InvalidArgument(f"the source must be a keylake.Table, not {source!r}")
        limits = integer("max_rows", rows), integer("max_versions", versions)
        stream = _arguments.stream(name)
        return self._native.consume(source._native, stream, *limits, bool(allow_empty))

    @contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._native.rollback()
            raise
