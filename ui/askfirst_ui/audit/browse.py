"""The Turns tab: a list, the chosen turn's conversation, and its review."""

from typing import Any

import gradio as gr

from askfirst.conversation.bank import FACTS
from askfirst.errors import InputError
from askfirst_db import AuditLog, Entry, Filter
from askfirst_db.export import printable
from askfirst_ui.audit import reviews, words
from askfirst_ui.audit.markup import render
from askfirst_ui.audit.widgets import explained, panel

PAGE_SIZE = 15
LONGEST_CONVERSATION = 500


class Browser:
    def __init__(self, log: AuditLog, where: gr.State, reviewer: str) -> None:
        self.log, self.reviewer = log, reviewer
        self.page, self.turn = gr.State(0), gr.State(None)
        with gr.Row():
            with gr.Column(scale=2):
                self.list = panel("turns")
                with gr.Row():
                    self.newer = gr.Button("Newer", size="md", min_width=80)
                    self.older = gr.Button("Older", size="md", min_width=80)
            with gr.Column(scale=3):
                self.conversation = panel("conversation", render("conversation", entries=[]))
                self._lay_out_review()
        self.listed = [self.list, self.page, self.newer, self.older]
        self.opened = [self.turn, self.conversation, self.form, *self.fields]
        paging = [where, self.page]
        self.newer.click(lambda where, page: self.show(where, page - 1), paging, self.listed)
        self.older.click(lambda where, page: self.show(where, page + 1), paging, self.listed)
        for source in (self.list, self.conversation):
            source.click(self.open, None, self.opened, show_progress="hidden")
        saved = self.save.click(self._save, [self.turn, *self.fields], self.conversation)
        saved.success(self.show, paging, self.listed, show_progress="hidden")

    def _lay_out_review(self) -> None:
        with gr.Column(visible=False) as self.form:
            with gr.Group():
                with gr.Row():
                    verdict = gr.Radio(["right", "wrong"], label="The outlined decision was")
                    label = gr.Radio(list(reviews.LABELS), label="The question was", scale=2)
                with gr.Row():
                    missing = gr.Dropdown(list(FACTS), multiselect=True, label="Missing facts")
                    answer = gr.Dropdown([], allow_custom_value=True, label="Right answer")
                note = gr.Textbox(label="Note", lines=2)
            self.save = gr.Button("Save review", variant="primary")
        self.fields = [verdict, label, missing, answer, note]

    @explained
    def show(self, where: Filter, page: int = 0) -> list[Any]:
        page = max(page, 0)
        offset = page * PAGE_SIZE
        entries = list(self.log.turns(where, newest_first=True, limit=PAGE_SIZE + 1, offset=offset))
        return [
            render("turns", entries=entries[:PAGE_SIZE], offset=offset),
            page,
            gr.update(interactive=page > 0),
            gr.update(interactive=len(entries) > PAGE_SIZE),
        ]

    @explained
    def open(self, click: gr.EventData) -> list[Any]:
        entry = self._entry(click.turn)
        review = entry.review
        choices = [printable(label) for label in reviews.answers(entry)]
        return [
            entry.turn_id,
            self._conversation(entry),
            gr.update(visible=True),
            review and ("right" if review.right else "wrong"),
            review and review.label,
            review.missing if review else [],
            gr.update(choices=choices, value=review and review.answer and printable(review.answer)),
            printable(review.note) if review else "",
        ]

    @explained
    def _save(
        self,
        turn_id: str | None,
        verdict: str | None,
        label: str | None,
        missing: list[str] | None,
        answer: str | None,
        note: str,
    ) -> str:
        entry = self._entry(turn_id)
        review = reviews.read_review(
            entry,
            verdict=verdict,
            label=label,
            missing=missing or [],
            answer=answer,
            note=note or "",
            reviewer=self.reviewer,
        )
        self.log.review(entry.turn_id, review)
        whole = self.log.keep_text and entry.text_state == "kept"
        gr.Info(words.REVIEW_SAVED if whole else words.REVIEW_SAVED_WITHOUT_TEXT, duration=4)
        return self._conversation(self._entry(turn_id))

    def _entry(self, turn_id: str | None) -> Entry:
        if turn_id is None or (entry := self.log.get(str(turn_id))) is None:
            raise InputError(words.NEEDS_TURN)
        return entry

    def _conversation(self, chosen: Entry) -> str:
        where = Filter(conversation=chosen.conversation)
        entries = list(self.log.turns(where, limit=LONGEST_CONVERSATION + 1))
        cut = len(entries) > LONGEST_CONVERSATION
        if chosen.record > entries[-1].record:
            entries[-1] = chosen
        return render("conversation", entries=entries, chosen=chosen, cut=cut)
