"""The files of a KB: DuckDB tables, the index derived from them, and the manifest."""
