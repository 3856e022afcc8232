"""The writes that a table and a transaction both offer."""

from abc import ABC, abstractmethod
from typing import Generic, Literal, TypeVar, Unpack

from keylake import _data
from keylake._arguments import WriteOptions, choice
from keylake._core import Statement
from keylake._data import Data
from keylake._reader import Reader

Result = TypeVar("Result")


class Writer(Reader, ABC, Generic[Result]):
    """`data` is anything that exports an Arrow stream, or a list of dicts.

    It is read once, in bounded memory, and its columns are matched to the table's by name.
    Every write takes `timeout=` in seconds and `cancel=`; Ctrl-C cancels too.
    """

    def insert(
        self,
        data: Data,
        on_conflict: Literal["error", "ignore"] = "error",
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Add rows. A key that the table has raises DuplicateKey, or its row is ignored."""
        ignore = choice("on_conflict", on_conflict, "error", "ignore") == "ignore"
        return self._write(Statement.insert(self._rows(data), ignore), options)

    def upsert(
        self,
        data: Data,
        *,
        on_duplicate: Literal["error", "last"] = "error",
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Replace the row that has each key, or add it.

        A key that `data` repeats raises DuplicateKey, or its last row wins.
        """
        last = choice("on_duplicate", on_duplicate, "error", "last") == "last"
        return self._write(Statement.upsert(self._rows(data), last), options)

    def delete(self, *, keys: _data.Keys, **options: Unpack[WriteOptions]) -> Result:
        """Delete the rows with these keys, given as for `get`. An absent key is skipped."""
        return self._write(Statement.delete_keys(self._keys(keys)), options)

    def _rows(self, data: Data) -> _data.ArrowStream:
        return _data.rows(data, self._native.schema)

    @abstractmethod
    def _write(self, statement: Statement, options: WriteOptions) -> Result: ...
