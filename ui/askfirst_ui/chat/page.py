"""The chat page."""

import contextlib
import functools
import logging
import socket
from collections.abc import AsyncIterator
from importlib.resources import files
from typing import Any

import gradio as gr

from askfirst import AskfirstError, Guard, InputError
from askfirst.conversation.messages import well_formed
from askfirst.conversation.screening import ends
from askfirst.conversation.turns import MAX_TURN_CHARACTERS
from askfirst_db import LogError
from askfirst_ui import server
from askfirst_ui.chat import bubbles, words
from askfirst_ui.chat.conversation import Conversation
from askfirst_ui.chat.desk import Busy, Desk

logger = logging.getLogger("askfirst")

Updates = dict[Any, Any]

# A huge paste stays in the box. Only its ends travel: enough to be refused, and to be read for red
# flags. JavaScript counts some characters as two.
_HALF = MAX_TURN_CHARACTERS + 1
_SEND_AT_MOST = f"""(state, text) => [
    state, text.length > {2 * _HALF} ? text.slice(0, {_HALF}) + text.slice(-{_HALF}) : text
]"""
# The chat scrolls to a reply's end, which on a phone would hide the call to get help.
_SHOW_ADVICE = """() => setTimeout(() => {
    const reply = [...document.querySelectorAll("#chat .bot-row")].pop();
    if (reply?.querySelector(".verdict.escalate")) reply.scrollIntoView({block: "start"});
}, 400)"""


class ChatPage:
    def __init__(self, guard: Guard) -> None:
        self.desk = Desk(guard)
        self._settings = guard.settings
        self._wording = guard.wording
        self._log = guard.log
        with gr.Blocks(title=words.TITLE, analytics_enabled=False) as self.blocks:
            self._lay_out()
            self._wire()

    def _lay_out(self) -> None:
        self._state = gr.State(Conversation())
        gr.Markdown(f"# {words.TITLE}\n{words.TAGLINE}", elem_id="heading")
        self._chat = gr.Chatbot(
            elem_id="chat",
            show_label=False,
            placeholder=words.WELCOME,
            examples=[{"text": text} for text in words.EXAMPLES],
            buttons=[],
            latex_delimiters=[],
            group_consecutive_messages=False,
        )
        with gr.Row(elem_id="actions"):
            button = functools.partial(gr.Button, size="sm", visible=False, min_width=90)
            self._detail = button(words.ADD_DETAIL, variant="primary")
            self._guess = button(self._wording.guess_request)
            self._go_on = button(self._wording.go_on_request)
            self._retry = button(words.RETRY)
            self._new = button(words.NEW_CHAT)
        self._box = gr.Textbox(
            elem_id="message",
            label=words.PLACEHOLDER,
            placeholder=words.PLACEHOLDER,
            show_label=False,
            submit_btn=True,
            autofocus=True,
            max_lines=6,
        )
        gr.Markdown(words.NOTICE, elem_id="notice")

    def _wire(self) -> None:
        state, box = self._state, self._box
        buttons = [self._guess, self._detail, self._go_on, self._retry, self._new]
        # The desk bounds the work itself, across all of these.
        turn: dict[str, Any] = {
            "outputs": [self._chat, box, *buttons],
            "concurrency_limit": None,
            "show_progress": "hidden",
            "trigger_mode": "multiple",  # by default, a message sent during a reply is dropped
        }
        box.submit(self.send, [state, box], js=_SEND_AT_MOST, **turn)
        self._guess.click(self.send, [state, self._guess], **turn)
        self._go_on.click(self.send, [state, self._go_on], **turn)
        self._chat.example_select(self._send_example, [state], **turn)
        self._retry.click(self._send_again, [state], **turn)
        self._new.click(self._restart, [state], **turn)
        box.stop(Conversation.stop, [state], queue=False)
        self._chat.change(None, js=_SHOW_ADVICE)
        self._chat.like(self._rate, [state])
        self._detail.click(None, js="() => document.querySelector('#message textarea').focus()")

    async def send(self, conversation: Conversation, text: str) -> AsyncIterator[Updates]:
        too_long = len(text) > MAX_TURN_CHARACTERS
        exchange = conversation.ask(well_formed(text))
        number = self._settings.emergency_number
        if not too_long:
            yield self._show(conversation, draft="")
        problem = ""
        try:
            async for reply in self.desk.reply(
                conversation.messages(), conversation.id, exchange.stop
            ):
                exchange.reply, exchange.facts = reply.text, reply.response_metadata["askfirst"]
                exchange.ending = reply.response_metadata.get("askfirst_ending")
                yield {self._chat: self._bubbles(conversation)}
        except Busy:
            problem = words.BUSY.format(number=number)
        except InputError as error:
            problem = words.TOO_LONG.format(limit=MAX_TURN_CHARACTERS) if too_long else str(error)
        except Exception as error:
            known = isinstance(error, AskfirstError | LogError)
            logger.error("A turn failed: %s", error if known else type(error).__name__)
            problem = words.FAILED.format(cause=error if known else words.UNEXPECTED, number=number)
        exchange.running = False
        if too_long and not problem:
            # Only its ends were read. Left in the history, it would hide the advice from the guard.
            exchange.question = ends(exchange.question)
        if exchange not in conversation.exchanges[-1:]:
            yield self._show(conversation)
            yield gr.skip()  # Gradio sends the last update again, when a newer one may be showing
        elif problem:
            # The message goes back in the box, so that nothing is lost.
            conversation.withdraw(exchange)
            yield self._show(conversation, problem, None if too_long else exchange.question)
        else:
            yield self._show(conversation)

    async def _send_example(
        self, conversation: Conversation, chosen: gr.SelectData
    ) -> AsyncIterator[Updates]:
        async for updates in self.send(conversation, words.EXAMPLES[chosen.index]):
            yield updates

    async def _send_again(self, conversation: Conversation) -> AsyncIterator[Updates]:
        conversation.stop()
        text = conversation.exchanges.pop().question if conversation.exchanges else ""
        async for updates in self.send(conversation, text):
            yield updates

    def _restart(self, conversation: Conversation) -> Updates:
        conversation.clear()
        return self._show(conversation, draft="")

    def _rate(self, conversation: Conversation, rating: gr.LikeData) -> None:
        index = rating.index if isinstance(rating.index, int) else rating.index[0]
        for exchange in conversation.exchanges[index // 2 :][:1]:
            if self._log and exchange.facts and isinstance(rating.liked, bool):
                self._log.feedback(exchange.facts["turn_id"], rating.liked)

    def _show(
        self, conversation: Conversation, problem: str = "", draft: str | None = None
    ) -> Updates:
        running = any(exchange.running for exchange in conversation.exchanges[-1:])
        last = conversation.exchanges[-1] if conversation.exchanges and not running else None
        decision = last.facts["decision"] if last and last.facts else None
        offer = self._offer(last.reply) if last else ""
        shown = self._bubbles(conversation)
        if problem:
            shown.append({"role": "assistant", "content": bubbles.notice(problem)})
        typed: dict[str, Any] = {} if draft is None else {"value": draft}
        return {
            self._chat: shown,
            self._box: gr.update(stop_btn=running, **typed),
            self._guess: gr.update(visible=decision == "abstain" and bool(offer), value=offer),
            self._detail: gr.update(visible=decision == "abstain" and bool(offer)),
            self._go_on: gr.update(visible=decision == "escalate" and bool(offer), value=offer),
            self._retry: gr.update(visible=bool(last)),
            self._new: gr.update(visible=bool(last)),
        }

    def _offer(self, reply: str) -> str:
        """The words that take up the offer with which a reply ends, in its language."""
        for phrases in self._wording.every_language:
            if reply.endswith(phrases.closing):
                return phrases.guess_request
            if reply.endswith(phrases.way_on):
                return phrases.go_on_request
        return ""

    def _bubbles(self, conversation: Conversation) -> list[dict[str, str]]:
        shown = []
        for exchange in conversation.exchanges:
            reply = bubbles.assistant(exchange, self._settings.threshold)
            shown.append({"role": "user", "content": bubbles.user(exchange.question)})
            shown.append({"role": "assistant", "content": reply})
        return shown


def serve_chat(guard: Guard, listener: socket.socket) -> None:
    page = ChatPage(guard)
    with contextlib.closing(page.desk):
        server.serve(
            page.blocks,
            listener,
            guard.settings,
            routes={"/metrics": page.desk.meters.report},
            css=files(__package__).joinpath("chat.css").read_text("utf-8"),
            slow_handlers=page.desk.capacity,
        )
