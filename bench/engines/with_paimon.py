"""pypaimon: a primary-key table, whose writes are all upserts and are merged when read."""

from typing import Any

import pyarrow as pa
from pypaimon import CatalogFactory, Schema

from engines import Engine


class Table(Engine):
    def create(self, schema: pa.Schema) -> None:
        catalog = CatalogFactory.create({"warehouse": self.path})
        catalog.create_database("db", False)
        design = Schema.from_pyarrow_schema(schema, primary_keys=["id"], options={"bucket": "2"})
        catalog.create_table("db.t", design, False)
        self.open()

    def open(self) -> None:
        self.table = CatalogFactory.create({"warehouse": self.path}).get_table("db.t")

    def load(self, rows: pa.Table) -> None:
        self.upsert(rows)

    def upsert(self, rows: pa.Table) -> None:
        builder = self.table.new_batch_write_builder()
        write, commit = builder.new_write(), builder.new_commit()
        write.write_arrow(rows)
        commit.commit(write.prepare_commit())
        write.close()
        commit.close()

    def scan(self) -> pa.Table:
        return _read(self.table.new_read_builder())

    def get(self, keys: pa.Array) -> pa.Table:
        builder = self.table.new_read_builder()
        return _read(
            builder.with_filter(builder.new_predicate_builder().is_in("id", keys.to_pylist()))
        )


def _read(builder: Any) -> pa.Table:
    return builder.new_read().to_arrow(builder.new_scan().plan().splits())
