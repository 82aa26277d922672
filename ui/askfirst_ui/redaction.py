"""Keeps patients' words out of the console. An exception's message can quote them; its type and
its frames cannot."""

import importlib
import logging
import sys
import traceback
import warnings
from types import SimpleNamespace


def describe(error: BaseException | None) -> str:
    """A traceback without the message."""
    frames = traceback.format_tb(error.__traceback__) if error else []
    return f"{''.join(frames)}{type(error).__name__} (its message is withheld)"


def install() -> None:
    # Gradio prints what handlers raise, with no hook or logger in between.
    for name in ("queueing", "routes", "route_utils"):
        module = vars(importlib.import_module(f"gradio.{name}"))
        module["traceback"] = SimpleNamespace(**vars(traceback) | {"print_exc": _print_exception})
        module["print"] = _print_exception
    warnings.filterwarnings("ignore", "(?s).*Output values returned")
    for name in ("asyncio", "uvicorn.error"):
        logging.getLogger(name).addFilter(_redact)


def _print_exception(*_: object) -> None:
    if error := sys.exception():
        print(describe(error), file=sys.stderr)


def _redact(record: logging.LogRecord) -> bool:
    if record.exc_info:
        # Not the record's own message either: asyncio puts the exception's repr there.
        record.msg = f"Unhandled error:\n{describe(record.exc_info[1])}"
        record.args = record.exc_info = None
    return True
