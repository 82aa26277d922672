"""The pieces that every tab is built from."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import gradio as gr

from askfirst.errors import InputError
from askfirst_db import Filter, LogError
from askfirst_db.entries import DECISIONS
from askfirst_ui.audit.filters import read_filter

P = ParamSpec("P")
R = TypeVar("R")

_BEHAVIOUR = """element.addEventListener("click", (event) => {
    const row = event.target.closest("[data-turn]");
    if (row) trigger("click", {turn: row.dataset.turn});
});
new MutationObserver(() => {
    const chosen = element.querySelector(".chosen");
    if (chosen) chosen.parentNode.scrollTop = chosen.offsetTop - 48;
}).observe(element, {subtree: true, childList: true, attributeFilter: ["class"]});"""
_MARKS: dict[str, dict[str, Any]] = {
    "any": {},
    "thumbs up": {"feedback": "up"},
    "thumbs down": {"feedback": "down"},
    "reviewed": {"reviewed": True},
    "not reviewed": {"reviewed": False},
}


def panel(name: str, value: str = "") -> gr.HTML:
    """Shows rendered markup. A click on a turn in it is a `click` event that names the turn."""
    return gr.HTML(
        value,
        elem_id=name,
        elem_classes="audit",
        apply_default_css=False,
        js_on_load=_BEHAVIOUR,
    )


def explained(handler: Callable[P, R]) -> Callable[P, R]:
    """Show the errors that are written for users. Gradio hides all others."""

    @functools.wraps(handler)
    def run(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return handler(*arguments, **keywords)
        except (InputError, LogError) as error:
            raise gr.Error(str(error), print_exception=False) from None

    return run


def filter_bar() -> gr.State:
    """Lay out the filters. The state holds the `Filter` in force, and changes on each search."""
    line = functools.partial(gr.Textbox, max_lines=1)
    with gr.Group():
        with gr.Row(equal_height=True):
            text = line(label="Text", placeholder="Words in the question", scale=4, min_width=260)
            since = line(label="From", placeholder="YYYY-MM-DD", min_width=130)
            until = line(label="To", placeholder="YYYY-MM-DD", min_width=130)
            decision = gr.Dropdown(["any", *DECISIONS], label="Decision", min_width=130)
        with gr.Accordion("More filters", open=False), gr.Row():
            low = gr.Number(0, label="Lowest AU score", step=0.05, min_width=130)
            high = gr.Number(1, label="Highest AU score", step=0.05, min_width=130)
            conversation = line(label="Conversation id")
            model = line(label="Model")
            mark = gr.Dropdown(list(_MARKS), label="Marked", min_width=130)
    where = gr.State(Filter())
    typed = [text, since, until, low, high, conversation, model]

    @explained
    def read(values: dict[Any, Any]) -> Filter:
        return read_filter(
            text=values[text],
            since=values[since],
            until=values[until],
            decision=None if values[decision] == "any" else values[decision],
            # The full range must not hide the turns that have no score.
            min_score=values[low] or None,
            max_score=None if values[high] == 1 else values[high],
            conversation=(values[conversation] or "").strip(),
            model=(values[model] or "").strip(),
            **_MARKS[values[mark]],
        )

    triggers = [event for box in typed for event in (box.submit, box.blur)]  # type: ignore[attr-defined]
    gr.on(
        [*triggers, decision.change, mark.change],
        read,
        {*typed, decision, mark},
        where,
        trigger_mode="always_last",
    )
    return where
