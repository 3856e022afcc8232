"""Gathers the clauses of a merge."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar, Unpack

from keylake import _arguments
from keylake._arguments import Params, WriteOptions
from keylake._core import Action, MergeClause, Statement, When
from keylake._errors import InvalidArgument

Result = TypeVar("Result")
Values = Mapping[str, str]


class Merge(Generic[Result]):
    """Get one from `merge`. Each row follows the first clause whose predicate is true of it.

    Expressions name the table's row `target`, and the input's `source`. The `_all` clauses take
    every column from the source.
    """

    def __init__(
        self,
        statement: Callable[[list[MergeClause], Params], Statement],
        write: Callable[[Callable[[], Statement], WriteOptions], Result],
        params: Params,
        options: WriteOptions,
    ) -> None:
        self._statement = statement
        self._write = write
        self._params = [params]
        self._options = options
        self._clauses: list[tuple[When, Action, str | None, Values]] = []
        self._executed = False

    def when_matched_update(
        self, updates: Values, predicate: str | None = None, params: Params = None
    ) -> Self:
        return self._add(When.MATCHED, Action.SET, predicate, params, updates)

    def when_matched_update_all(self, predicate: str | None = None, params: Params = None) -> Self:
        return self._add(When.MATCHED, Action.COPY, predicate, params, {})

    def when_matched_delete(self, predicate: str | None = None, params: Params = None) -> Self:
        return self._add(When.MATCHED, Action.DELETE, predicate, params, {})

    def when_not_matched_insert(
        self, updates: Values, predicate: str | None = None, params: Params = None
    ) -> Self:
        """Columns that are not given a value are null."""
        return self._add(When.NOT_MATCHED, Action.SET, predicate, params, updates)

    def when_not_matched_insert_all(
        self, predicate: str | None = None, params: Params = None
    ) -> Self:
        return self._add(When.NOT_MATCHED, Action.COPY, predicate, params, {})

    def when_not_matched_by_source_update(
        self, updates: Values, predicate: str | None = None, params: Params = None
    ) -> Self:
        return self._add(When.NOT_MATCHED_BY_SOURCE, Action.SET, predicate, params, updates)

    def when_not_matched_by_source_delete(
        self, predicate: str | None = None, params: Params = None
    ) -> Self:
        return self._add(When.NOT_MATCHED_BY_SOURCE, Action.DELETE, predicate, params, {})

    def execute(self, **options: Unpack[WriteOptions]) -> Result:
        return self._write(self._finish, self._options | options)

    def _add(
        self, when: When, action: Action, predicate: str | None, params: Params, values: Values
    ) -> Self:
        self._clauses.append((when, action, predicate, values))
        self._params.append(params)
        return self

    def _finish(self) -> Statement:
        # A stream that has been read would pass for an empty source, and match nothing.
        if self._executed:
            raise InvalidArgument("a merge can be executed only once; begin another")
        self._executed = True
        params: dict[str, Any] = {}
        for some in self._params:
            for name, value in (some or {}).items():
                if params.setdefault(name, value) is not value and params[name] != value:
                    raise InvalidArgument(f"the parameter '{name}' is given two values")
        clauses = [
            MergeClause(
                when,
                action,
                _arguments.predicate("predicate", test),
                _arguments.assignments(values),
            )
            for when, action, test, values in self._clauses
        ]
        return self._statement(clauses, params)
