"""How a notebook shows a table."""

from html import escape

import pyarrow as pa

from keylake._reader import Reader

_ROWS = 5
_CHARACTERS = 80


def html_of(table: Reader) -> str:
    key, schema = table.primary_key, table.schema
    first = next((batch for batch in table.scan() if len(batch)), None)
    rows = [] if first is None else first.slice(0, _ROWS).to_pylist()

    def heading(column: pa.Field) -> str:
        kind = f"{column.type}, key" if column.name in key else str(column.type)
        return f"<th>{escape(column.name)}<br><small>{escape(kind)}</small></th>"

    def cell(value: object) -> str:
        text = "null" if value is None else str(value)
        return f"<td>{escape(text[:_CHARACTERS])}{'…' * (len(text) > _CHARACTERS)}</td>"

    lines = [map(heading, schema), *(map(cell, row.values()) for row in rows)]
    body = "".join(f"<tr>{''.join(line)}</tr>" for line in lines)
    title = f"<b>{escape(table.uri)}</b>: version {table.version}, {table.count():,} rows"
    return f"<p>{title}</p><table>{body}</table>"
