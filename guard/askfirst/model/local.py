"""The local model: reads hidden states, scores next tokens and generates."""

import logging
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor
from transformers import AutoTokenizer

from askfirst.errors import AskfirstError, InputError, ModelError
from askfirst.model.attention import Context
from askfirst.model.cache import ContextCache
from askfirst.model.checkpoint import Checkpoint, pick_device
from askfirst.model.loading import free_memory, load_network, pick_precision
from askfirst.model.runner import BATCH_TOKENS, WORKER, Runner, describe
from askfirst.model.template import Message, Template
from askfirst.settings import Settings

logger = logging.getLogger("askfirst")

MAX_CONTEXT = 8192
LONG = 4 * BATCH_TOKENS
HEADROOM = 2**29


@dataclass(eq=False)
class Frame:
    """A fixed prompt around a user's text. Its head is computed once, and shared by all."""

    head: list[int]
    tail: list[int]
    contexts: dict[tuple[int, ...], Context] = field(default_factory=dict)
    """By the depth that they reach."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class Token(NamedTuple):
    id: int
    log_probability: float


class LocalModel:
    def __init__(
        self, checkpoint: Checkpoint, settings: Settings, depth: int | None = None
    ) -> None:
        """With `depth`, only that many blocks are loaded, and the model cannot generate."""
        device = pick_device(settings.device)
        self.name = checkpoint.name
        self.revision = checkpoint.revision()
        self.precision = pick_precision(settings.precision, checkpoint, device)
        logger.info("Using %s in %s precision on %s.", self.name, self.precision, device)
        try:
            tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint.folder)
            self.template = Template(tokenizer)
            network = WORKER.submit(
                load_network, checkpoint, device, self.precision, depth
            ).result()
        except AskfirstError:
            raise
        except Exception as error:
            raise ModelError(f"Model {self.name} could not be loaded: {describe(error)}") from None
        # Beside the rounding of the weights, that of a 16-bit cache is nothing.
        halved = device.type == "cpu" and self.precision != "full"
        self.runner = Runner(network, torch.float16 if halved else None)
        self._long_read = threading.Lock()
        self.depth = len(self.runner.blocks)
        self.cache = ContextCache(settings.cache_mb * 2**20)
        config = network.config.get_text_config()
        self.max_tokens = min(MAX_CONTEXT, config.max_position_embeddings)
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":  # past this length, it invalidates its own cache
            self.max_tokens = min(self.max_tokens, rope["original_max_position_embeddings"])
        ends = network.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self._ends = [token for token in ends if token is not None]

    @classmethod
    def load(cls, settings: Settings) -> "LocalModel":
        return cls(Checkpoint.find(settings.model, pick_device(settings.device)), settings)

    def frame(self, messages: Sequence[Message], opening: str = "") -> Frame:
        return Frame(*self.template.around(messages, opening))

    def start(
        self,
        frame: Frame | None,
        tokens: Sequence[int],
        layers: tuple[int, ...] = (),
        resume: Hashable = None,
    ) -> Context:
        """A context that has read as much of `tokens` as is known already.

        That is the frame's head, or what they share with the context kept under `resume`.
        """
        if context := self.cache.take(resume):
            context.tokens = _shared(context.tokens, tokens)
            return context
        if frame is None or not (shared := _shared(frame.head, tokens)):
            return Context()
        with frame.lock:
            if (depth := layers[-1:]) not in frame.contexts:
                self.runner.run(context := Context(), frame.head, depth)
                frame.contexts[depth] = context
        return Context(shared, parent=frame.contexts[depth])

    def run(self, context: Context, tokens: Sequence[int], layers: tuple[int, ...] = ()) -> Tensor:
        """Read the part of `tokens` that is new to `context`, as `Runner.run` does."""
        if len(tokens) > self.max_tokens:
            raise InputError(
                f"The text is too long: {len(tokens):,} tokens, and {self.name} takes "
                f"{self.max_tokens:,}."
            )
        new = tokens[len(context.tokens) :]
        if len(new) <= LONG:
            return self.runner.run(context, new, layers)
        # Side by side, long texts would finish no sooner, and hold all their caches at once.
        with self._long_read:
            if self.runner.device.type == "cpu":  # where running out would kill the process
                self._check_room(len(new), layers[-1] if layers else self.depth)
            return self.runner.run(context, new, layers)

    def _check_room(self, tokens: int, depth: int) -> None:
        config = self.runner.network.config.get_text_config()
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        itemsize = (self.runner.cache_dtype or torch.float32).itemsize
        cache = 2 * depth * heads * tokens * size * itemsize
        if cache + HEADROOM > free_memory(self.runner.device):
            raise ModelError(f"There is not enough free memory to read {tokens:,} tokens.")

    def generate(
        self,
        context: Context,
        prompt: Sequence[int],
        limit: int,
        *,
        temperature: float = 0,
        seed: int | None = None,
    ) -> Iterator[Token]:
        """Yield 1 to `limit` tokens. Each is computed when it is asked for, and not before."""
        chance = np.random.default_rng(seed)
        tokens = list(prompt)
        for step in range(max(1, min(limit, self.max_tokens - len(prompt)))):
            logs = log_softmax(self.run(context, tokens).numpy())
            if not step:
                logs[self._ends] = -np.inf
            # The largest logit after Gumbel noise is a sample from the softmax.
            noise = temperature * chance.gumbel(size=len(logs)) if temperature else 0
            token = int((logs + noise).argmax())
            if token in self._ends:
                return
            yield Token(token, float(logs[token]))
            tokens.append(token)

    def spell(self, tokens: Iterable[Token], after: Sequence[int]) -> Iterator[str]:
        """Text as it becomes whole. Its spacing depends on the tokens that it comes `after`."""
        window = list(after[-4:])
        shown = self.template.decode(window)
        for token in tokens:
            window.append(token.id)
            text = self.template.decode(window)
            if len(text) > len(shown) and not text.endswith("\ufffd"):
                yield text[len(shown) :]
                window = window[-4:]
                shown = self.template.decode(window)


def _shared(one: Sequence[int], other: Sequence[int]) -> list[int]:
    return [a for a, _ in takewhile(lambda p: p[0] == p[1], zip(one, other, strict=False))]
