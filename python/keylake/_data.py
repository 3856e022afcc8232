"""Python's many ways of holding rows and keys, as Arrow streams.

Values keep the types that pyarrow infers for them. The library then casts them to the table's and
refuses any that would change, which pyarrow's own conversion to a given type does not.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import pyarrow as pa

from keylake._errors import InvalidArgument


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data = ArrowStream | Sequence[Mapping[str, Any]]
Keys = Data | Iterable[Any]
# Gives the table's schema, for the few values whose type cannot be inferred.
SchemaSource = Callable[[], pa.Schema]

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def rows(data: Data, schema: SchemaSource) -> ArrowStream:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return _from_pandas(data)
    if hasattr(data, "__arrow_c_stream__"):
        return data
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return _from_dicts(data, schema)
    raise InvalidArgument(
        "data must export an Arrow stream, as pyarrow, Polars, pandas and DuckDB tables do, "
        f"or be a list of dicts; this is a {type(data).__name__}"
    )


def keys(given: Any, columns: Callable[[], list[str]], schema: SchemaSource) -> ArrowStream:
    is_column = isinstance(given, pa.Array | pa.ChunkedArray) or hasattr(type(given), "dtype")
    if not is_column and hasattr(given, "__arrow_c_stream__"):
        return rows(given, schema)
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidArgument(f"keys must be a list, such as [{given!r}]")
    names = columns()
    if is_column and len(names) == 1 and hasattr(given, "__arrow_c_stream__"):
        return _table({names[0]: pa.chunked_array(given)})
    values = given.to_pylist() if hasattr(given, "to_pylist") else list(given)
    if not names or not values:
        return _table({})
    if isinstance(values[0], Mapping):
        return rows(values, schema)
    if len(names) == 1 and not isinstance(values[0], tuple):
        return _from_columns({names[0]: values}, schema)
    for key in values:
        if not isinstance(key, tuple | list) or len(key) != len(names):
            raise InvalidArgument(f"each key must be a tuple of {names}, and {key!r} is not")
    return _from_columns({name: [key[i] for key in values] for i, name in enumerate(names)}, schema)


def _table(columns: Mapping[str, Any]) -> ArrowStream:
    table: ArrowStream = pa.Table.from_arrays(list(columns.values()), names=list(columns))
    return table


def _from_pandas(frame: Any) -> ArrowStream:
    """An index is a column only if it has a name."""
    try:
        table: ArrowStream = pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))
    except _CONVERSION_ERRORS as error:
        raise InvalidArgument(f"the DataFrame has no Arrow form: {error}") from error
    return table


def _from_dicts(dicts: Sequence[Mapping[str, Any]], schema: SchemaSource) -> ArrowStream:
    names = list(dicts[0]) if dicts else []
    if dicts and (not names or not all(isinstance(name, str) for name in names)):
        raise InvalidArgument(f"a row must map column names to values, not be {dicts[0]!r}")
    for number, row in enumerate(dicts):
        if row.keys() != dicts[0].keys():
            odd = next(iter(row.keys() ^ dicts[0].keys()))
            raise InvalidArgument(
                f"only one of rows 0 and {number} has the column {odd!r}; give None for a null"
            )
    return _from_columns({name: [row[name] for row in dicts] for name in names}, schema)


def _from_columns(columns: Mapping[str, list[Any]], schema: SchemaSource) -> ArrowStream:
    return _table({name: _array(name, values, schema) for name, values in columns.items()})


def _array(name: str, values: list[Any], schema: SchemaSource) -> pa.Array:
    """Only maps, and integers past 64 bits, need the column's type."""
    failure = None
    try:
        inferred = pa.array(values)
        if not pa.types.is_nested(inferred.type):
            return inferred
    except _CONVERSION_ERRORS as error:
        failure = error
    for field in schema():
        if field.name.lower() == name.lower() and _needs_type(field.type, failure is not None):
            try:
                return pa.array(values, field.type)
            except _CONVERSION_ERRORS as error:
                failure = error
    if failure is None:
        return inferred
    raise InvalidArgument(f"column '{name}' has a value that does not fit: {failure}") from failure


def _needs_type(kind: pa.DataType, inference_failed: bool) -> bool:
    if pa.types.is_map(kind) or (inference_failed and pa.types.is_decimal(kind)):
        return True
    return any(_needs_type(kind.field(i).type, inference_failed) for i in range(kind.num_fields))
