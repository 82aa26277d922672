"""Turns messages into tokens. Whatever a user typed stays text, control tokens included."""

import copy
import threading
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError
from transformers import AddedToken

from askfirst.errors import InputError, ModelError

Message = dict[str, Any]

SLOT = "<<askfirst-slot>>"
# Reasoning models must answer at once, and a prompt that holds today's date would move the scores.
VARIABLES = {"add_generation_prompt": True, "enable_thinking": False, "date_string": "01 Jan 2025"}


class Template:
    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise ModelError(f"{tokenizer.name_or_path} has no chat template: use a chat model.")
        self._tokenizer = tokenizer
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
            return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def chat(self, messages: Sequence[Message]) -> list[int]:
        """The prompt for the assistant's next turn."""
        return list(
            self._apply(
                messages,
                sanitize_control_tokens=True,
                return_dict=False,
                tokenizer_kwargs={"verbose": False},
            )
        )

    def around(self, messages: Sequence[Message], opening: str = "") -> tuple[list[int], list[int]]:
        """The tokens before and after `SLOT`, in a prompt of ours whose reply starts `opening`."""
        parts = (self._apply(messages, tokenize=False) + opening).split(SLOT)
        with self._lock:
            head, tail = (self._tokenizer.encode(p, add_special_tokens=False) for p in parts)
        return head, tail

    def _tokenize(self, text: str, **options: Any) -> Any:
        with self._lock:
            return self._typed(
                text, add_special_tokens=False, split_special_tokens=True, verbose=False, **options
            )

    def _apply(self, messages: Sequence[Message], **options: Any) -> Any:
        merged: list[Message] = []
        for message in messages:  # many templates insist that roles alternate
            role = message["role"]
            if role == "system" and not self._has_system_role:
                role = "user"
            if merged and merged[-1]["role"] == role:
                merged[-1]["content"] += "\n\n" + message["content"]
            else:
                merged.append({"role": role, "content": message["content"]})
        try:
            with self._lock:
                return self._tokenizer.apply_chat_template(merged, **VARIABLES, **options)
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
