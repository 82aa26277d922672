"""The `askfirst` command."""

import sys

import typer

from askfirst.errors import AskfirstError
from askfirst_db import LogError
from askfirst_ui.commands import audit

app = typer.Typer(
    help="A guard for medical question answering that asks before it answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(audit.app, name="audit")


def main() -> None:
    try:
        app()
    except (AskfirstError, LogError, OSError) as error:
        sys.exit(f"askfirst: {error}")
