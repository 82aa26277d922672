"""The gate's prompt, and the hidden states that it pools from one pass."""

from collections.abc import Sequence

from torch import Tensor

from askfirst.dialogue import Turn, normalize
from askfirst.head import pool
from askfirst.journal import digest
from askfirst.model.local import LocalModel
from askfirst.model.template import SLOT

SYSTEM = (
    "You are a careful doctor. When a message lacks the facts that you need, you ask for them "
    "before you advise."
)
# A model about to finish this sentence has to work out what the answer turns on.
OPENING = "It depends on"
OPENING_TOKENS = 4


class Reader:
    def __init__(self, model: LocalModel) -> None:
        self.model = model
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": SLOT}]
        self.frame = model.frame(messages, OPENING)
        self.prompt = digest(self.frame.head, self.frame.tail)

    def encode(self, thread: Sequence[Turn]) -> tuple[list[int], int]:
        """The prompt's tokens, and where the last turn starts among them."""
        *earlier, last = map(self.model.template.encode, lines(thread))
        room = self.model.max_tokens - len(self.frame.head) - len(last) - len(self.frame.tail)
        while earlier and sum(map(len, earlier)) > room:
            del earlier[0]
        before = [*self.frame.head, *(token for line in earlier for token in line)]
        return [*before, *last, *self.frame.tail], len(before)

    def read(
        self, thread: Sequence[Turn], layers: tuple[int, ...], conversation: str | None = None
    ) -> Tensor:
        """(layers, pools, width). Within a `conversation`, the next turn resumes from this one."""
        tokens, start = self.encode(thread)
        resume = None if conversation is None else (layers, turn_key(thread[:-1], conversation))
        context = self.model.start(self.frame, tokens[:start], layers, resume)
        known = len(context.tokens)
        states = self.model.run(context, tokens, layers)[:, start - known :]
        if conversation is not None:
            self.model.cache.put((layers, turn_key(thread, conversation)), context)
        # One mean over the last turn, and one over the opening.
        return pool(states[:, : -len(self.frame.tail)], states[:, -OPENING_TOKENS:])


def lines(thread: Sequence[Turn]) -> list[str]:
    """The user's turns, and the questions put to them in between. Answers are left out."""
    written = []
    for index, turn in enumerate(thread):
        if index and turn.asked:
            written.append(f"(asked: {normalize(turn.asked)})\n")
        written.append(normalize(turn.text) + "\n")
    return written


def turn_key(turns: Sequence[Turn], conversation: str = "") -> str:
    return digest(conversation, [(turn.text, turn.asked) for turn in turns])
