"""The gate's prompt, and the hidden states that it pools from one pass."""

from collections.abc import Sequence

from torch import Tensor

from askfirst.backends.engine.model import LocalModel
from askfirst.conversation.screening import Room
from askfirst.conversation.turns import Turn, normalize
from askfirst.digests import digest
from askfirst.profiles.head import pool
from askfirst.profiles.recipe import GateRecipe


class Reader:
    def __init__(self, model: LocalModel, recipe: GateRecipe) -> None:
        self.model, self.recipe = model, recipe
        self.frame = model.frame(recipe.prompt)
        self.identity = digest(
            model.revision, model.precision, recipe.model_dump_json(), self.frame.digest
        )

    @property
    def room(self) -> Room:
        """The rest of the context is for the prompts around a question."""
        return Room(self.model.max_tokens * 15 // 16, self._count)

    def _count(self, text: str) -> int:
        """The gate reads a text normalised, and the sets and the answer read it as typed."""
        return max(len(self.model.template.encode(form)) for form in (text, normalize(text)))

    def encode(self, thread: Sequence[Turn]) -> tuple[list[int], int]:
        """The prompt's tokens, and where the last turn starts among them."""
        *earlier, last = map(self.model.template.encode, self._lines(thread))
        before = [*self.frame.head, *(token for line in earlier for token in line)]
        return [*before, *last, *self.frame.tail], len(before)

    def window(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        """The latest questions that fit the model's context, each with its clarifications.

        The last one is never cut: if it does not fit, reading it is an error.
        """
        starts = [i for i, turn in enumerate(turns) if not i or turn.after != "clarify"]
        room = self.model.max_tokens
        fitting = (i for i in starts[:-1] if len(self.encode(turns[i:])[0]) <= room)
        return turns[next(fitting, starts[-1]) :]

    def read(self, thread: Sequence[Turn], layers: tuple[int, ...]) -> Tensor:
        """(layers, pools, width)"""
        return pool(*self.spans(self.window(thread), layers))

    def spans(
        self, thread: Sequence[Turn], layers: tuple[int, ...], conversation: str | None = None
    ) -> tuple[Tensor, Tensor]:
        """The states (layers, tokens, width) of the last turn, and of the opening.

        Within a `conversation`, the next turn resumes from this one.
        """
        tokens, start = self.encode(thread)
        resume = None if conversation is None else (layers, turn_key(thread[:-1], conversation))
        context = self.model.start(self.frame, tokens[:start], layers, resume)
        known = len(context.tokens)
        states = self.model.run(context, tokens, layers)[:, start - known :]
        if conversation is not None:
            self.model.cache.put((layers, turn_key(thread, conversation)), context)
        return states[:, : -len(self.frame.tail)], states[:, -self.recipe.opening_tokens :]

    def _lines(self, thread: Sequence[Turn]) -> list[str]:
        """The user's turns, and the questions put to them in between. Answers are left out."""
        lines = []
        for index, turn in enumerate(thread):
            if index and turn.asked:
                lines.append(self.recipe.asked.format(questions=normalize(turn.asked)) + "\n")
            lines.append(normalize(turn.text) + "\n")
        return lines


def turn_key(turns: Sequence[Turn], conversation: str = "") -> str:
    return digest(conversation, [(turn.text, turn.asked) for turn in turns])
