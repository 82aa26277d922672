"""`askfirst chat`, `ask` and `score`: the guard at work."""

import json
import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from askfirst.errors import InputError
from askfirst.settings import Settings
from askfirst_db import LogError
from askfirst_db.export import printable
from askfirst_ui.address import CHAT_PORT, listen
from askfirst_ui.flags import GATE, GUARD, MODEL, SERVER, Column, with_settings

SCORED = ("decision", "reason", "au_score", "urgency_score", "stakes_score", "missing")


@with_settings(*GUARD, *SERVER, "public_without_login", "max_chats", "max_queue")
def chat(settings: Settings) -> None:
    """Open the web chat."""
    listener = listen(settings, CHAT_PORT, public=settings.public_without_login)
    from askfirst import Guard
    from askfirst_ui.chat.page import serve_chat

    guard = Guard.from_pretrained(**dict(settings))
    guard.assess("Hello")  # the first user should not wait for the gate's prompt to be read
    serve_chat(guard, listener)


@with_settings(*GUARD)
def ask(
    settings: Settings,
    text: Annotated[str, typer.Argument(help="The question, or - to read standard input.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Write the decision too, as JSON.")
    ] = False,
    best_guess: Annotated[bool, typer.Option(help="Guess where the guard would abstain.")] = False,
) -> None:
    """Ask one question."""
    from askfirst.conversation.turns import is_blank

    text = sys.stdin.buffer.read().decode(errors="replace") if text == "-" else text
    if is_blank(text):  # any other message may hold a red flag, which it takes the model to see
        raise InputError("The message is empty.")
    from askfirst import Guard

    try:
        guard = Guard.from_pretrained(**dict(settings))
    except LogError as error:
        guard = Guard.from_pretrained(answer=False, audit=False, **dict(settings))
        if guard.assess(text).decision != "escalate":
            raise
        print(f"askfirst: {error} This emergency advice is not logged.", file=sys.stderr)
    config: Any = {"configurable": {"best_guess": best_guess}}
    if as_json:
        reply = guard.invoke(text, config)
        print(json.dumps(reply.response_metadata["askfirst"] | {"reply": reply.text}))
        return
    for chunk in guard.stream(text, config):
        print(printable(chunk.text), end="", flush=True)
    print()


@with_settings(*MODEL, *GATE, "wording")
def score(
    settings: Settings,
    file: Annotated[str, typer.Argument(help="Rows with text or messages.")],
    column: Column = None,
) -> None:
    """Run the gate over a file, and write JSON Lines in the same order."""
    from askfirst.conversation.wording import Wording
    from askfirst.data.examples import Example, read_examples

    examples = read_examples(file, wording=Wording.load(settings.wording), column=column)
    from askfirst import Guard
    from askfirst.parallel import in_order

    if all(len(example.turns) == 1 for example in examples):
        settings = settings.model_copy(update={"cache_mb": 0})  # no turn follows another
    guard = Guard.from_pretrained(answer=False, audit=False, **dict(settings))

    def assess(example: Example) -> dict[str, Any]:
        try:
            found = asdict(guard.assess(example.messages))
        except InputError as error:
            raise InputError(f"{example.place}: {error}") from None
        table, _, number = example.place.rpartition(", row ")
        named: dict[str, Any] = {"row": int(number)}
        if sheet := table.partition(", sheet ")[2]:
            named["sheet"] = sheet
        if "id" in example.row:
            named["id"] = example.row["id"]
        return named | {name: found[name] for name in SCORED}

    for row in in_order(assess, examples, "" if sys.stdout.isatty() else "Scoring"):
        print(json.dumps(row, default=str), flush=True)
