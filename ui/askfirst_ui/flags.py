"""Turns settings into a command's flags, so that each is declared once."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer
from pydantic import SecretStr

from askfirst.settings import Settings

MODEL = ("model", "precision", "device", "profile", "cache_mb")
GATE = ("threshold", "urgency_threshold", "max_rounds", "redirect_small_talk")
SETS = ("alpha", "conformal_score", "max_set_size", "max_error")
REMOTE = ("answer_url", "answer_model", "answer_key", "answer_timeout")
REPLIES = ("max_new_tokens", "emergency_number", "crisis_number", "wording")
GUARD = (*MODEL, *GATE, *SETS, *REMOTE, *REPLIES, "db", "log_text")
SERVER = ("host", "port", "login")

Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command one flag for each named setting, and pass it `settings`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: value for name in names if (value := arguments.pop(name)) is not None}
            command(settings=Settings.load(**given), **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
        parameters = [*own, *map(_flag, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def _flag(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    kind: Any = str if field.annotation == SecretStr | None else field.annotation
    shown = False if field.default is None else str(field.default)
    option = typer.Option(help=field.description, show_default=shown, rich_help_panel="Settings")
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
