"""Alembic's entry point. It runs inside the caller's transaction, which holds the write lock."""

from alembic import context

from askfirst_db.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
