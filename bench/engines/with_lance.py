"""Lance, with a declared key and a B-tree index on it."""

from datetime import timedelta

import lance
import pyarrow as pa

from engines import Engine, in_list


class Table(Engine):
    def create(self, schema: pa.Schema) -> None:
        key = schema.field("id").with_metadata({"lance-schema:unenforced-primary-key": "true"})
        self.dataset = lance.write_dataset(schema.set(0, key).empty_table(), self.path)

    def open(self) -> None:
        self.dataset = lance.dataset(self.path)

    def load(self, rows: pa.Table) -> None:
        self.dataset.insert(rows)

    def finish_load(self) -> None:
        self.dataset.create_scalar_index("id", "BTREE")

    def upsert(self, rows: pa.Table, use_index: bool = True) -> None:
        merge = self.dataset.merge_insert("id").use_index(use_index)
        merge = merge.when_matched_update_all().when_not_matched_insert_all()
        merge.conflict_retries(1000).retry_timeout(timedelta(minutes=10)).execute(rows)

    def merge(self, rows: pa.Table) -> None:
        """For so many rows, a scan is far quicker than the index."""
        self.upsert(rows, use_index=False)

    def create_grid(self, rows: pa.Table) -> None:
        """Lance has no partitions, so each `id` is a fragment."""
        lance.write_dataset(rows, self.path, max_rows_per_file=100)

    def delete(self, predicate: str) -> None:
        self.dataset.delete(predicate, conflict_retries=1000, retry_timeout=timedelta(minutes=10))

    def scan(self) -> pa.Table:
        return self.dataset.to_table()

    def get(self, keys: pa.Array) -> pa.Table:
        return self.dataset.to_table(filter=in_list(keys))
