"""The `askfirst` command."""

import importlib.metadata
import logging
import os
import sys
from typing import Annotated

import typer

from askfirst.errors import AskfirstError
from askfirst_db import LogError
from askfirst_ui.commands import audit, bench, experiments, profiles, replay, rewrite, turns

app = typer.Typer(
    help="A guard for medical question answering that asks before it answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (turns.chat, turns.ask, turns.score, profiles.fit, profiles.calibrate, bench.bench):
    app.command()(command)
app.add_typer(experiments.app, name="eval")
app.command()(rewrite.rewrite)
app.add_typer(audit.app, name="audit")
audit.app.command()(replay.replay)


def _print_version(asked: bool) -> None:
    if asked:
        print(importlib.metadata.version("askfirst"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    logger = logging.getLogger("askfirst")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        app()
    except (AskfirstError, LogError, OSError) as error:
        sys.exit(f"askfirst: {error}")
