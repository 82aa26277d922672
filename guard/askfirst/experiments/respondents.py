"""The model under test, here or on a server: it writes replies and weighs options."""

from collections.abc import Sequence

from langchain_core.messages import convert_to_messages

from askfirst.answer.endings import ending_of, reason_of
from askfirst.backends.answerer import Answerer, Cue
from askfirst.backends.choice import remote_answerer
from askfirst.backends.engine.model import LocalModel
from askfirst.backends.engine.template import Message
from askfirst.backends.local import LocalAnswerer
from askfirst.conversation.options import LETTERS
from askfirst.conversation.question import Question
from askfirst.digests import digest
from askfirst.profiles.recipe import DOCTOR, SETS
from askfirst.settings import Settings

Shots = tuple[tuple[str, str], ...]
"""Worked examples: a question with its options, and the right letter."""

PROMPT = SETS.prompts["options"]
REASON = f"{DOCTOR} Reason briefly, step by step, before you choose an option."
REASONING = "Reasoning step by step:"


class Respondent:
    def __init__(self, answerer: Answerer, name: str) -> None:
        self.name = name
        self.identity = digest(answerer.identity, PROMPT.model_dump_json(), REASON, REASONING)
        self._answerer = answerer

    @classmethod
    def local(cls, model: LocalModel) -> "Respondent":
        return cls(LocalAnswerer(model), f"{model.name} ({model.precision} precision)")

    def say(self, messages: Sequence[Message], limit: int, opening: str = "") -> tuple[str, bool]:
        """A reply, and whether it ended by itself. A server cannot be made to use `opening`."""
        opening = opening if self._answerer.depth else ""
        speech = self._answerer.answer(Cue(convert_to_messages(messages), opening=opening))
        reply = speech.chain.bind(max_tokens=limit).invoke(speech.messages)
        return reply.text, ending_of(reason_of(reply.response_metadata), True) == "complete"

    def weigh(self, question: Question, shots: Shots = (), reasoning: int = 0) -> list[float]:
        """The options' probabilities, after up to `reasoning` tokens of thought."""
        worked = tuple((shown, f"{PROMPT.opening} {letter}.") for shown, letter in shots)
        system = REASON if reasoning else PROMPT.system
        prompt = PROMPT.model_copy(update={"system": system, "shots": worked})
        thought = ""
        if reasoning:
            thought, _ = self.say(prompt.messages(question.prompt), reasoning, REASONING)
        letters = LETTERS[: len(question.options)]
        return self._answerer.weigh(prompt, question.prompt, letters, thought)


def open_respondent(settings: Settings, model: LocalModel | None = None) -> Respondent:
    if remote := remote_answerer(None, settings):
        return Respondent(remote, remote.name)
    return Respondent.local(model or LocalModel.load(settings))
