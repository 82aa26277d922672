"""The chain, its text and its indexes."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

REFUSAL = "the audit log is append-only"


def upgrade() -> None:
    _create("records", kind=sa.Text(), body=sa.Text(), hash=sa.Text())
    _create("questions", "text", text=sa.Text())
    _create("details", "text", text=sa.Text())
    _create(
        "turns",
        *("au_score", "au_bin", "set_size"),
        turn_id=sa.Text(),
        conversation=sa.Text(),
        time=sa.BigInteger(),
        day=sa.Integer(),
        decision=sa.Text(),
        au_score=sa.Double(),
        au_bin=sa.Integer(),
        set_size=sa.Integer(),
        override=sa.Boolean(),
        models=sa.Text(),
        profile=sa.Text(),
    )
    _create(
        "followups",
        "wait_ms",
        turn=sa.BigInteger(),
        kind=sa.Text(),
        value=sa.Text(),
        wait_ms=sa.BigInteger(),
    )
    op.create_index("ix_records_kind", "records", ["kind"])
    op.create_index("ix_turns_turn_id", "turns", ["turn_id"], unique=True)
    op.create_index("ix_turns_conversation", "turns", ["conversation"])
    counted = ["day", "profile", "decision", "au_bin", "set_size", "override"]
    op.create_index("ix_turns_overview", "turns", counted)
    op.create_index("ix_followups_turn", "followups", ["turn", "kind", "value", "wait_ms"])
    op.create_index("ix_followups_overview", "followups", ["kind", "value", "wait_ms", "turn"])
    if op.get_bind().dialect.name == "sqlite":
        _protect_sqlite()
    else:
        _protect_postgresql()


def _create(table: str, *nullable: str, **columns: sa.types.TypeEngine) -> None:  # type: ignore[type-arg]
    key = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        table,
        sa.Column("seq", key, primary_key=True, autoincrement=False),
        *(sa.Column(name, kind, nullable=name in nullable) for name, kind in columns.items()),
    )


def _protect_sqlite() -> None:
    for table in ("records", "turns", "followups"):
        for verb in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} "
                f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
            )


def _protect_postgresql() -> None:
    op.execute(
        "CREATE OR REPLACE FUNCTION askfirst_refuse() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION '{REFUSAL}'; END $$"
    )
    for table in ("records", "turns", "followups"):
        op.execute(
            f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "EXECUTE FUNCTION askfirst_refuse()"
        )
    # The planner's samples would keep copies of text that has been erased.
    for table in ("questions", "details"):
        op.execute(f"ALTER TABLE {table} ALTER COLUMN text SET STATISTICS 0")
