"""The flags that commands share. Settings become flags here, so that each is declared once."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer
from pydantic import SecretStr

from askfirst.settings import Settings

MODEL = ("model", "precision", "device", "profile", "cache_mb")
GATE = ("threshold", "urgency_threshold", "same_day_threshold", "max_rounds", "redirect_small_talk")
SETS = ("alpha", "conformal_score", "max_set_size", "max_error")
REMOTE = ("answer_url", "answer_model", "answer_key", "answer_timeout")
REPLIES = ("max_new_tokens", "emergency_number", "crisis_number", "poison_number", "wording")
GUARD = (*MODEL, *GATE, *SETS, *REMOTE, *REPLIES, "db", "log_text")
SERVER = ("host", "port", "root_path", "login")

Column = Annotated[str | None, typer.Option(help="The column of your files that holds the text.")]
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON.")]
Sample = Annotated[int | None, typer.Option(min=1, help="Most questions, or pairs, from each set.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds whatever is drawn at random.")]

Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command one flag for each named setting, and pass it `settings`."""

    def load(**given: Any) -> Settings:
        return Settings.load(**{name: value for name, value in given.items() if value is not None})

    return with_flags("settings", load, map(_flag, names))


def with_flags(
    argument: str, build: Callable[..., Any], parameters: Iterable[inspect.Parameter]
) -> Callable[[Command], Command]:
    """Put flags in place of a command's `argument`, which `build` then makes from their values."""
    flags = list(parameters)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            built = build(**{flag.name: arguments.pop(flag.name) for flag in flags})
            command(**{argument: built}, **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != argument]
        run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in (*own, *flags)}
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
