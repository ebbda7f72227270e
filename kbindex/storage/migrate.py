"""Alembic on a KB's DuckDB files. `python -m kbindex.storage.migrate` writes schema.sql again."""

import io
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, NullPool, create_engine

from kbindex.storage.database import SCHEMA_SQL

_PACKAGE = Path(__file__).parent.parent
# The wheel carries the revisions inside the package; a checkout has them beside it.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "migrations"


def _config(output: io.StringIO | None = None) -> Config:
    config = Config(output_buffer=output)
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def schema_sql() -> str:
    """What Alembic runs on an empty database. A build runs this text, which spares it importing Alembic."""
    output = io.StringIO()
    command.upgrade(_config(output), "head", sql=True)
    return "-- Written by `python -m kbindex.storage.migrate`.\n\n" + output.getvalue()


def upgrade_database(database: Path, memory: int) -> None:
    engine = create_engine(URL.create("duckdb", database=str(database)), poolclass=NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"SET memory_limit = '{memory // 2}B'")
        config = _config()
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


if __name__ == "__main__":
    SCHEMA_SQL.write_text(schema_sql(), encoding="utf-8")
