"""Writes that commit together or not at all."""

from collections.abc import Callable
from typing import Self, Unpack

import pyarrow as pa

from keylake import _core
from keylake._arguments import WriteOptions, write_options
from keylake._reader import Reader
from keylake._records import Receipt
from keylake._writer import Writer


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
        try:
            self._native.write(statement(), write_options(options))
        except BaseException:
            self._native.rollback()
            raise
