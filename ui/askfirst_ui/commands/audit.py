"""`askfirst audit`: read, check and erase the log. Nothing here loads a model."""

import io
import json
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console

from askfirst.errors import InputError
from askfirst.settings import Settings
from askfirst_db import Filter, export
from askfirst_ui.address import AUDIT_PORT, listen
from askfirst_ui.audit import words
from askfirst_ui.audit.filters import read_time, with_filter
from askfirst_ui.flags import SERVER, AsJson, with_settings

if TYPE_CHECKING:
    from askfirst_db import AuditLog

app = typer.Typer(help="Read, check and erase the audit log.", no_args_is_help=True)

Limit = Annotated[int, typer.Option(min=1, max=10**9, help="The most turns to show.")]


def open_log(settings: Settings) -> "AuditLog":
    from askfirst_db import AuditLog

    return AuditLog(settings.db, keep_text=settings.log_text, create=False)


@app.command()
@with_settings("db", "log_text", *SERVER)
def serve(settings: Settings) -> None:
    """Open the audit page."""
    with open_log(settings) as log, listen(settings, AUDIT_PORT) as listener:
        from askfirst_ui.audit.page import serve_page

        serve_page(log, listener, settings)


@app.command("list")
@with_settings("db")
@with_filter
def list_turns(
    settings: Settings,
    where: Filter,
    limit: Limit = 20,
    page: Annotated[int, typer.Option(min=1, max=10**9, help="Which page of that size.")] = 1,
    as_json: AsJson = False,
) -> None:
    """List turns, the newest first."""
    from askfirst_ui.audit import terminal

    with open_log(settings) as log:
        entries = log.turns(where, newest_first=True, limit=limit, offset=(page - 1) * limit)
        if as_json:
            export.write_jsonl(map(export.flat, entries), sys.stdout)
        else:
            print("\n".join(map(terminal.brief, entries)) or words.NO_MATCH)


@app.command()
@with_settings("db")
@with_filter
def show(
    settings: Settings,
    where: Filter,
    id: Annotated[str | None, typer.Argument(help="A turn's or a conversation's id.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show turns in full: what was asked, what was said, and why."""
    from askfirst_ui.audit import terminal

    if id is None and where == Filter():
        raise InputError("Name a turn or a conversation, or give a filter.")
    console, entry = Console(), None
    with open_log(settings) as log:
        if id is not None:
            where = replace(where, turn_id=id) if log.get(id) else replace(where, conversation=id)
        for entry in log.turns(where):
            if as_json:
                export.write_jsonl([export.flat(entry)], sys.stdout)
            else:
                console.print(terminal.detail(entry), "")
    if entry is None:
        raise InputError(words.NO_MATCH)


@app.command()
@with_settings("db")
@with_filter
def stats(settings: Settings, where: Filter, as_json: AsJson = False) -> None:
    """Count decisions, set sizes, latency, feedback and drift."""
    from askfirst_ui.audit import terminal

    with open_log(settings) as log:
        summary = log.stats(where)
    if as_json:
        print(json.dumps(terminal.figures(summary)))
    else:
        Console().print(terminal.overview(summary))


@app.command("export")
@with_settings("db")
@with_filter
def export_turns(
    settings: Settings,
    where: Filter,
    format: Annotated[
        Literal["jsonl", "csv", "reviews"],
        typer.Option(help="`reviews` is JSON Lines for `askfirst fit` and `askfirst calibrate`."),
    ] = "jsonl",
) -> None:
    """Write turns to standard output, the oldest first."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    with open_log(settings) as log:
        if format == "reviews":
            reviewed = log.turns(replace(where, reviewed=True))
            export.write_jsonl(export.review_rows(reviewed), sys.stdout)
        else:
            write = export.write_csv if format == "csv" else export.write_jsonl
            write(map(export.flat, log.turns(where)), sys.stdout)


@app.command()
@with_settings("db")
def verify(
    settings: Settings,
    head: Annotated[str | None, typer.Option(help="A head that an earlier check printed.")] = None,
) -> None:
    """Check that no record was changed, removed or put in, and print the head."""
    with open_log(settings) as log:
        result = log.verify(head)
    print(words.finding(result))
    if result.fault:
        raise typer.Exit(1)
    print(f"Head: {result.head}")


@app.command()
@with_settings("db")
def erase(
    settings: Settings,
    conversation: Annotated[str | None, typer.Option(help="A conversation's id.")] = None,
    before: Annotated[str | None, typer.Option(help="A day, not included. UTC.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even in a terminal.")] = False,
) -> None:
    """Remove the text of one conversation, or of all before a date. Scores and decisions stay."""
    if conversation is None and before is None:
        raise InputError("Say what to erase, with --conversation or --before.")
    where = Filter(conversation=conversation, before=None if before is None else read_time(before))
    with open_log(settings) as log:
        matching = log.stats(where).turns
        if conversation is not None and not matching:
            raise InputError(words.NO_MATCH if before else words.NO_CONVERSATION)
        if not yes and sys.stdin.isatty():
            what = f"{matching:,} turns, and of later ones that hold a copy of it"
            typer.confirm(f"Erase for good the text of {what}?", abort=True)
        erased = log.erase(conversation=where.conversation, before=where.before)
    print(f"Erased the text of {erased:,} {'turn' if erased == 1 else 'turns'}.")
