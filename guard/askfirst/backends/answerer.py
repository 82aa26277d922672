"""The model that answers. The rest of the guard knows it only through this."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from torch import Tensor

from askfirst.profiles.recipe import Prompt


class Cue(NamedTuple):
    """What an answer is to, and how it must start."""

    messages: Sequence[BaseMessage]
    preface: str = ""
    """The guard's own words, which stand first. The model never sees them."""
    opening: str = ""
    """The label that the answer goes on from."""
    scope: str = ""
    abstentions: Collection[int] = ()
    """Where among the messages the guard has abstained on this subject."""


class Speech(NamedTuple):
    """The reply is `lead`, and then what `chain` makes of `messages`."""

    lead: str
    chain: Runnable[Any, Any]
    messages: Sequence[BaseMessage]
    trusted: int = 0
    """How many of the chain's first characters are the guard's own."""
    is_bare: bool = False
    """The chain is just a model, with no retries around it for a stream to skip."""


class Answerer(Protocol):
    name: str
    """As the log shows it."""
    key: str
    """Its calibrations are kept under this."""
    identity: str
    """Answerers with the same identity may resume each other's work."""
    depth: int
    """The layers whose hidden states it can show; 0 for a model that is elsewhere."""

    def prepare(self, layers: tuple[int, ...]) -> None:
        """Get ready to read these layers, or with none, to write."""

    def method(self, prompt: Prompt, check: str) -> str:
        """A digest of how it gets probabilities. A calibration holds for one method only."""

    def weigh(
        self, prompt: Prompt, text: str, words: Sequence[str], thought: str = ""
    ) -> list[float]:
        """The probability of each word as the reply, after any `thought` of its own."""

    def read(self, prompt: Prompt, text: str, layers: tuple[int, ...]) -> Tensor:
        """The states (layers, 1, width) from which it would begin its reply."""

    def draft(
        self, prompt: Prompt, text: str, tokens: int, end: str, layers: tuple[int, ...]
    ) -> tuple[str, Tensor | None]:
        """The start of its reply, and with `layers`, the mean of its states."""

    def answer(self, cue: Cue) -> Speech: ...
