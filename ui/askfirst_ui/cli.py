"""The `askfirst` command."""

import sys

import typer

from askfirst.errors import AskfirstError

app = typer.Typer(
    help="A guard for medical question answering that asks before it answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except (AskfirstError, OSError) as error:
        sys.exit(f"askfirst: {error}")
