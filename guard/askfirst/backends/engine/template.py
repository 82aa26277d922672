"""Turns messages into tokens. Whatever a user typed stays text, control tokens included."""

import copy
import datetime
import re
import threading
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError
from transformers import AddedToken

from askfirst.errors import InputError, ModelError
from askfirst.profiles.recipe import PINNED_DATE, Prompt

Message = dict[str, Any]

SLOT = "<<askfirst-slot>>"
TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
SWITCHES = ("/no_think", "/system_override")
"""In SmolLM3's system message, these stop its thinking aloud, and its header with the date."""


class Template:
    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise ModelError(f"{tokenizer.name_or_path} has no chat template: use a chat model.")
        self._tokenizer = tokenizer
        self._source: str = tokenizer.get_chat_template()
        self._typed = _for_typed_text(tokenizer)
        self._lock = threading.Lock()  # a tokenizer is not thread-safe
        try:
            probe = [{"role": "system", "content": SLOT}, {"role": "user", "content": "."}]
            self._has_system_role = SLOT in tokenizer.apply_chat_template(probe, tokenize=False)
        except TemplateError:
            self._has_system_role = False

    def encode(self, text: str) -> list[int]:
        return list(self._tokenize(text)["input_ids"])

    def token_ends(self, text: str) -> list[int]:
        """Where in `text` each of its tokens ends."""
        offsets = self._tokenize(text, return_offsets_mapping=True)["offset_mapping"]
        return [end for _, end in offsets]

    def decode(self, tokens: Sequence[int]) -> str:
        with self._lock:
            options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
            return str(self._tokenizer.decode(tokens, **options))

    def chat(self, messages: Sequence[Message], date: datetime.date = PINNED_DATE) -> list[int]:
        """The prompt for the assistant's next turn."""
        return list(
            self._apply(
                messages,
                date,
                sanitize_control_tokens=True,
                return_dict=False,
                tokenizer_kwargs={"verbose": False},
            )
        )

    def around(self, prompt: Prompt) -> tuple[list[int], list[int]]:
        """The tokens before and after the user's text."""
        text = self._apply(prompt.messages(SLOT), prompt.date, tokenize=False) + prompt.opening
        with self._lock:
            head, tail = (
                self._tokenizer.encode(p, add_special_tokens=False) for p in text.split(SLOT)
            )
        return head, tail

    def _tokenize(self, text: str, **options: Any) -> Any:
        with self._lock:
            return self._typed(
                text, add_special_tokens=False, split_special_tokens=True, verbose=False, **options
            )

    def _apply(self, messages: Sequence[Message], date: datetime.date, **options: Any) -> Any:
        merged: list[Message] = []
        for message in messages:  # many templates insist that roles alternate
            role = message["role"]
            if role == "system" and not self._has_system_role:
                role = "user"
            if merged and merged[-1]["role"] == role:
                merged[-1]["content"] += "\n\n" + message["content"]
            else:
                merged.append({"role": role, "content": message["content"]})
        if merged[0]["role"] == "system" and all(switch in self._source for switch in SWITCHES):
            merged[0]["content"] += " " + " ".join(SWITCHES)
        variables = {
            "add_generation_prompt": True,
            "enable_thinking": False,  # a reasoning model must answer at once
            # transformers passes no function to a template, so the call itself is replaced.
            "chat_template": TODAY.sub(lambda call: repr(date.strftime(call[2])), self._source),
        }
        try:
            with self._lock:
                return self._tokenizer.apply_chat_template(merged, **variables, **options)
        except TemplateError as error:
            raise InputError(f"The model's chat template refuses these messages: {error}") from None


def _for_typed_text(tokenizer: Any) -> Any:
    """A tokenizer that takes every marker, such as </think>, as special, and so can split it."""
    added = tokenizer.added_tokens_decoder.values()
    markers = [t.content for t in added if not t.special and t.content.startswith(("<", "["))]
    if not markers:
        return tokenizer
    tokenizer.chat_control_tokens = [*(tokenizer.chat_control_tokens or ()), *markers]
    typed = copy.deepcopy(tokenizer)
    typed.add_tokens([AddedToken(marker, special=True) for marker in markers], special_tokens=True)
    return typed
