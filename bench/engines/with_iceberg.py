"""PyIceberg, with a SQLite catalog and its own upsert."""

import os
from typing import Any

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog

from engines import Engine, in_list


class Table(Engine):
    def create(self, schema: pa.Schema) -> None:
        os.makedirs(self.path)
        catalog = self._catalog()
        catalog.create_namespace("db")
        self.table = catalog.create_table("db.t", schema)

    def open(self) -> None:
        self.table = self._catalog().load_table("db.t")

    def load(self, rows: pa.Table) -> None:
        self.table.append(rows)

    def upsert(self, rows: pa.Table) -> None:
        self.table.refresh().upsert(rows, join_cols=["id"])

    def create_grid(self, rows: pa.Table) -> None:
        self.create(rows.schema)
        self.table.update_spec().add_identity("id").commit()
        self.load(rows)

    def delete(self, predicate: str) -> None:
        self.table.refresh().delete(predicate)

    def scan(self) -> pa.Table:
        return self.table.scan().to_arrow()

    def get(self, keys: pa.Array) -> pa.Table:
        return self.table.scan(row_filter=in_list(keys)).to_arrow()

    def _catalog(self) -> Any:
        return SqlCatalog(
            "lake", uri=f"sqlite:///{self.path}/catalog", warehouse=f"file://{self.path}"
        )
