"""The local model: reads hidden states, scores next tokens and generates."""

import contextlib
import logging
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoTokenizer

from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.context import Context, ContextCache
from askfirst.backends.engine.faults import describe
from askfirst.backends.engine.forward import BATCH_TOKENS, Layers
from askfirst.backends.engine.loading import load_network, make_runner
from askfirst.backends.engine.placement import Placement, free_memory, place
from askfirst.backends.engine.runner import WORKER, Token
from askfirst.backends.engine.template import Template
from askfirst.digests import digest
from askfirst.errors import AskfirstError, InputError, ModelError
from askfirst.profiles.recipe import Prompt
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

    @property
    def digest(self) -> str:
        return digest(self.head, self.tail)


class LocalModel:
    def __init__(
        self, checkpoint: Checkpoint, placement: Placement, cache_mb: int, depth: int | None = None
    ) -> None:
        """With `depth`, only that many blocks are loaded, and the model cannot generate."""
        self.name = checkpoint.name
        self.revision = checkpoint.revision()
        self.precision, self.device = placement.precision, placement.device
        logger.info("Using %s in %s precision on %s.", self.name, self.precision, self.device)
        try:
            tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint.folder)
            self.template = Template(tokenizer)
            network = WORKER.submit(load_network, checkpoint, placement, depth).result()
            config = network.config.get_text_config()
            self.max_tokens = _max_tokens(config)
            self.runner = WORKER.submit(make_runner, network, placement, self.max_tokens).result()
        except AskfirstError:
            raise
        except Exception as error:
            raise ModelError(f"Model {self.name} could not be loaded: {describe(error)}") from None
        self.network = network
        self.depth = self.runner.depth
        self.cache = ContextCache(cache_mb * 2**20)
        self._frames: dict[Prompt, Frame] = {}
        self._long_read = threading.Lock()
        self._vocabulary = config.vocab_size
        ends = network.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self._ends = [token for token in ends if token is not None]

    @classmethod
    def load(cls, settings: Settings) -> "LocalModel":
        placement = place(settings)
        return cls(Checkpoint.find(placement.model), placement, settings.cache_mb)

    def frame(self, prompt: Prompt) -> Frame:
        if prompt not in self._frames:
            self._frames.setdefault(prompt, Frame(*self.template.around(prompt)))
        return self._frames[prompt]

    def start(
        self,
        frame: Frame | None,
        tokens: Sequence[int],
        layers: Layers = (),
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
        return Context(shared, frame.contexts[depth].cache, shared=True)

    def run(self, context: Context, tokens: Sequence[int], layers: Layers = ()) -> Tensor:
        """Read the part of `tokens` that is new to `context`, as `Runner.run` does."""
        with self._admit(context, tokens, layers) as new:
            return self.runner.run(context, new, layers)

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
            nudge = None
            if temperature or not step:
                # The largest logit after Gumbel noise is a sample from the softmax.
                size = self._vocabulary
                noise = temperature * chance.gumbel(size=size) if temperature else np.zeros(size)
                if not step:
                    noise[self._ends] = -np.inf
                nudge = torch.from_numpy(noise.astype(np.float32))
            with self._admit(context, tokens, ()) as new:
                token = self.runner.pick(context, new, nudge)
            if token.id in self._ends:
                return
            yield token
            tokens.append(token.id)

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

    @contextlib.contextmanager
    def _admit(
        self, context: Context, tokens: Sequence[int], layers: Layers
    ) -> Iterator[Sequence[int]]:
        """The part of `tokens` that is new to `context`, once there is room to read it."""
        if len(tokens) > self.max_tokens:
            raise InputError(
                f"The text is too long: {len(tokens):,} tokens, and {self.name} takes "
                f"{self.max_tokens:,}."
            )
        new = tokens[len(context.tokens) :]
        if len(new) <= LONG:
            yield new
            return
        # Side by side, long texts would finish no sooner, and hold all their caches at once.
        with self._long_read:
            cache = len(new) * (layers[-1] if layers else self.depth) * self.runner.slot.nbytes
            # On a CPU, running out would kill the process.
            if self.device.type == "cpu" and cache + HEADROOM > free_memory(self.device):
                raise ModelError(f"There is not enough free memory to read {len(new):,} tokens.")
            yield new


def _max_tokens(config: Any) -> int:
    limits = [MAX_CONTEXT, config.max_position_embeddings]
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # past this length, it invalidates its own cache
        limits.append(rope["original_max_position_embeddings"])
    return int(min(limits))


def _shared(one: Sequence[int], other: Sequence[int]) -> list[int]:
    return [a for a, _ in takewhile(lambda p: p[0] == p[1], zip(one, other, strict=False))]
