"""SQL. sqlglot parses, DuckDB runs the queries, and every write is one of keylake's own."""
