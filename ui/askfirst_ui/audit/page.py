"""The audit page: its own app, with no model and no route from the chat."""

import getpass
import socket
from importlib.resources import files
from typing import Any

import gradio as gr
from starlette.responses import StreamingResponse

from askfirst.settings import Settings
from askfirst_db import AuditLog, Entry, Filter, export
from askfirst_ui import server
from askfirst_ui.audit import plots, words
from askfirst_ui.audit.browse import Browser
from askfirst_ui.audit.markup import render
from askfirst_ui.audit.whatif import WhatIf
from askfirst_ui.audit.widgets import explained, filter_bar, panel

WHAT_IF_TURNS = 10_000
WHAT_IF_LISTED = 50


def serve_page(log: AuditLog, listener: socket.socket, settings: Settings) -> None:
    def reviews() -> StreamingResponse:
        rows = export.review_rows(log.turns(Filter(reviewed=True)))
        return StreamingResponse(map(export.json_line, rows), media_type="application/jsonl")

    styles = (files("askfirst_ui.audit") / "templates" / "page.css").read_text()
    styles += "".join(f".audit .{name} {{ --tint: {c}; }}" for name, c in plots.COLORS.items())
    blocks = _build(log, _reviewer(settings))
    server.serve(blocks, listener, settings, routes={"/reviews.jsonl": reviews}, css=styles)


def overview(log: AuditLog, where: Filter) -> list[Any]:
    summary = log.stats(where)
    # With no match, looking for the newest would only repeat the search.
    newest = _newest(log, where) if summary.turns else None
    return [
        render("overview", summary=summary),
        plots.decisions(summary),
        plots.scores(summary, newest.threshold if newest else None),
        plots.drift(summary),
        plots.set_sizes(summary),
        plots.latency(summary),
        plots.reactions(summary),
    ]


def what_if(log: AuditLog, where: Filter, threshold: float | None, alpha: float | None) -> str:
    entries = log.turns(where, newest_first=True, limit=WHAT_IF_TURNS)
    result = WhatIf(log.profiles(), threshold, alpha).compare(entries)
    return render("whatif", result=result, cut=result.turns == WHAT_IF_TURNS, shown=WHAT_IF_LISTED)


def _build(log: AuditLog, reviewer: str) -> gr.Blocks:
    blocks = gr.Blocks(title="askfirst audit", fill_width=True)
    with blocks:
        panel("header", render("header"))
        where = filter_bar()
        with gr.Tabs() as tabs:
            with gr.Tab("Overview", id="overview") as overview_tab:
                figures = [panel("tiles"), *_plot_row(), *_plot_row()]
            with gr.Tab("Turns", id="turns") as turns_tab:
                browser = Browser(log, where, reviewer)
            with gr.Tab("What if", id="whatif") as what_if_tab:
                settings, changes = _lay_out_what_if(log, blocks)
            with gr.Tab("Integrity", id="integrity") as integrity_tab:
                _lay_out_integrity(log)

        views: dict[gr.Tab, tuple[Any, list[Any], list[Any]]] = {
            overview_tab: (lambda where: overview(log, where), [where], figures),
            turns_tab: (browser.show, [where], browser.listed),
            what_if_tab: (lambda *given: what_if(log, *given), [where, *settings], [changes]),
        }
        _refresh_when_seen(views, [*views, integrity_tab], where, blocks)
        changes.click(browser.open, None, browser.opened).success(
            lambda: gr.Tabs(selected="turns"), None, tabs
        ).success(browser.show, where, browser.listed)
    return blocks


def _refresh_when_seen(
    views: dict[gr.Tab, tuple[Any, list[Any], list[Any]]],
    tabs: list[gr.Tab],
    where: gr.State,
    blocks: gr.Blocks,
) -> None:
    """Only the open tab follows the filter, so that no search waits for an unseen overview."""
    current = gr.State(tabs[0].id)
    for tab in tabs:
        tab.select(lambda name=tab.id: name, None, current)
    for tab, (view, inputs, outputs) in views.items():

        def refresh(seen: str, *given: Any, name: Any = tab.id, view: Any = view) -> Any:
            return explained(view)(*given) if seen == name else gr.skip()

        triggers = [blocks.load, where.change, current.change]
        triggers += [state.change for state in inputs[1:]]
        gr.on(triggers, refresh, [current, *inputs], outputs, trigger_mode="always_last")


def _plot_row() -> list[gr.Plot]:
    with gr.Row():
        return [gr.Plot(show_label=False, min_width=300) for _ in range(3)]


def _lay_out_what_if(log: AuditLog, blocks: gr.Blocks) -> tuple[list[gr.State], gr.HTML]:
    panel("about-whatif", words.WHAT_IF)
    with gr.Row():
        sliders = [
            gr.Slider(0, 1, step=0.01, label=words.TAU, buttons=[]),
            gr.Slider(0.01, 0.99, step=0.01, label=words.ALPHA, buttons=[]),
        ]
    # A setting stays as each turn had it until its slider is moved.
    settings = [gr.State(None), gr.State(None)]
    for slider, setting in zip(sliders, settings, strict=True):
        slider.input(lambda value: value, slider, setting, trigger_mode="always_last")

    @explained
    def as_logged() -> list[float]:
        recent = list(log.turns(newest_first=True, limit=100))
        defaults = Settings.model_fields
        return [
            next((turn.threshold for turn in recent), defaults["threshold"].default),
            next((turn.alpha for turn in recent if turn.alpha), defaults["alpha"].default),
        ]

    blocks.load(as_logged, None, sliders)
    return settings, panel("whatif")


def _lay_out_integrity(log: AuditLog) -> None:
    head = gr.Textbox(label="A head saved earlier", placeholder="COUNT:HASH, if you have one")
    check = gr.Button("Verify the whole log", variant="primary")
    verify = explained(lambda head: render("integrity", result=log.verify(head or None)))
    gr.on([check.click, head.submit], verify, head, panel("integrity"))


def _newest(log: AuditLog, where: Filter) -> Entry | None:
    return next(log.turns(where, newest_first=True, limit=1), None)


def _reviewer(settings: Settings) -> str:
    if settings.login:
        return settings.login.get_secret_value().partition(":")[0]
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""
