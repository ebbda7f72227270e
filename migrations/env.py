"""Alembic's entry point. kbindex.storage.migrate supplies the connection."""

from alembic import context

from kbindex.storage.schema import metadata

if context.is_offline_mode():
    context.configure(url="duckdb://", target_metadata=metadata, literal_binds=True, transactional_ddl=False)
else:
    context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)

with context.begin_transaction():
    context.run_migrations()
