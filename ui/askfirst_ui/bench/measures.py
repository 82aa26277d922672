"""What is timed: each interface that users call, on the same work as the baseline."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import httpx
from langchain_core.messages import AIMessage

from askfirst import Guard, Settings
from askfirst.backends.chat_model import PROMPT, LocalChatModel
from askfirst.backends.engine.runner import WORKER
from askfirst.backends.local import LocalAnswerer
from askfirst.conversation.turns import Turn
from askfirst.data.examples import CORPUS, read_examples
from askfirst.parallel import in_order
from askfirst_ui.address import listen
from askfirst_ui.bench.baseline import Baseline
from askfirst_ui.bench.client import ChatClient
from askfirst_ui.bench.peer import Peer
from askfirst_ui.bench.timing import Result, compare, timed
from askfirst_ui.chat.page import serve_chat

# Every check runs, and every turn ends in an answer.
ANSWERED: Any = {"configurable": {"best_guess": True}}
FORCED = {"threshold": 1, "urgency_threshold": 1, "max_set_size": 10, "alpha": 0.01}
CHATS = 8
FOLLOW_UPS = (
    "And would that still hold if it has been going on for a few weeks, and keeps coming back?",
    "Thanks, but could you say more about that last part, and what I should watch out for?",
    "Does any of that change for someone who is a good deal older, and takes other tablets?",
)
ORGANS = ("heart", "liver", "kidney", "lung", "eye", "ear", "skin", "stomach")
ESSAY = "Explain in detail, step by step, how the {} works and what can go wrong with it."
ESSAYS = [ESSAY.format(organ) for organ in ORGANS]


class Bench:
    def __init__(self, guard: Guard, runs: int, seed: int) -> None:
        self.guard = replace(guard, settings=guard.settings.model_copy(update=FORCED))
        self.runs = runs
        self.model = guard.model
        # On our thread, since a second OpenMP team would slow both sides.
        self.baseline = WORKER.submit(Baseline, self.model).result()
        self.reader = guard.gate.reader
        self.chance = random.Random(seed)
        self.texts = [e.stem for e in read_examples(CORPUS / "gate") if e.stem]
        self.questions = read_examples(CORPUS / "sets")

    def gate(self, messages: int) -> Iterator[Result]:
        def tenth_turn(text: str) -> tuple[float, float]:
            history: list[Any] = []
            for earlier in self._sample(4, 14, 9):
                self.guard.assess([*history, earlier])
                history += [earlier, AIMessage("That is common. " * 30)]
            return timed(self.guard.assess, [*history, text]), timed(self.guard.assess, text)

        def score(texts: list[str]) -> tuple[float, float]:
            ours = timed(lambda: list(in_order(self.guard.assess, texts)))
            return ours, sum(map(self._read, texts))

        yield self.assess(30, 3 * self.runs)
        yield self.assess(300, self.runs)
        short = self._sample(28, 32, self.runs)
        follow_ups = self.chance.choices(FOLLOW_UPS, k=self.runs)
        for kind, texts in (("follow-up", follow_ups), ("new subject", short)):
            yield compare(f"assess, tenth turn, {kind}, against our first", tenth_turn, texts)
        mixed = self.chance.choices(self.texts, k=messages)
        yield compare(f"score, {messages} messages", score, [mixed])

    def answers(self) -> Iterator[Result]:
        def first_word(text: str) -> tuple[float, float]:
            ours = timed(lambda: next(c for c in self.guard.stream(text, ANSWERED) if c.text))
            return ours, self._generate(text, 1)

        def whole(text: str) -> tuple[float, float]:
            start = time.perf_counter()
            reply = self.guard.invoke(text, ANSWERED, max_tokens=150)
            return time.perf_counter() - start, self._generate(text, _tokens(reply))

        for form in ("yes_no", "options"):
            first_word(self._questions(form, 1)[0])
            yield compare(
                f"stream, first word, {form}", first_word, self._questions(form, 2 * self.runs)
            )
        yield self.decoding()
        yield compare("invoke, open, up to 150 tokens", whole, ESSAYS[: max(1, self.runs // 2)])
        yield self.together()

    def assess(self, tokens: int, runs: int) -> Result:
        def race(text: str) -> tuple[float, float]:
            return timed(self.guard.assess, text), self._read(text)

        race("Warm up")
        return compare(f"assess, {tokens} tokens", race, [self._text(tokens) for _ in range(runs)])

    def decoding(self, after: int = 0, peer: Peer | None = None) -> Result:
        """With `after`, that many tokens stand before the question."""
        rival = peer.generate if peer else self.baseline.decode

        def race(text: str) -> tuple[float, float]:
            chunks = LocalChatModel(loaded=self.model, max_tokens=33).stream(text)
            next(chunks)
            start = time.perf_counter()
            count = _tokens(next(chunk for chunk in chunks if chunk.usage_metadata))
            ours = time.perf_counter() - start
            theirs = self._generate(text, count, rival) - self._generate(text, 1, rival)
            return ours / (count - 1), theirs / (count - 1)

        self.guard.invoke(ESSAYS[0], ANSWERED, max_tokens=1)
        texts = [f"{self._text(after)} {essay}".strip() for essay in ESSAYS[: self.runs]]
        title = "decoding, one token" + (f" after {after}" if after else "")
        return compare(title + (", against llama.cpp" if peer else ""), race, texts)

    def against(self, peer: Peer) -> Iterator[Result]:
        def read(text: str) -> tuple[float, float]:
            ours = timed(LocalChatModel(loaded=self.model, max_tokens=1).invoke, text)
            return ours, self._generate(text, 1, peer.generate)

        yield self.decoding(peer=peer)
        texts = [self._text(300) for _ in range(self.runs)]
        yield compare("reading 300 tokens, no guard, against llama.cpp", read, texts)

    def together(self, runs: int = 1) -> Result:
        def race(texts: list[str]) -> tuple[float, float]:
            return self._seconds_a_token(texts), self._seconds_a_token(texts[:1])

        return compare(
            f"batch of {CHATS}, one token, against our single chat", race, [ESSAYS] * runs
        )

    def web(self) -> Iterator[Result]:
        listener = listen(Settings(host="127.0.0.1", port=None), default_port=0)
        brief = LocalAnswerer(self.model, LocalChatModel(loaded=self.model, max_tokens=1))
        guard = replace(self.guard, answerer=brief)
        threading.Thread(target=serve_chat, args=(guard, listener), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def first_word(text: str) -> tuple[float, float]:
            start = time.perf_counter()
            times = [
                time.perf_counter() for u in ChatClient(http).send(text) if "verdict" in str(u)
            ]
            return times[0] - start, self._generate(text, 1)

        with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
            first_word("Is water wet?")
            questions = self._questions("yes_no", 2 * self.runs)
            yield compare("web chat, first word, yes_no", first_word, questions)

    def _seconds_a_token(self, texts: list[str]) -> float:
        start = time.perf_counter()
        replies = self.guard.batch(
            list(texts), ANSWERED | {"max_concurrency": CHATS}, max_tokens=150
        )
        return (time.perf_counter() - start) / sum(map(_tokens, replies))

    def _read(self, text: str) -> float:
        return WORKER.submit(
            timed, self.baseline.read, self.reader.encode([Turn(text)])[0]
        ).result()

    def _generate(self, text: str, count: int, rival: Callable[..., None] | None = None) -> float:
        prompt = self.model.template.chat(PROMPT.messages(text))
        return WORKER.submit(timed, rival or self.baseline.generate, prompt, count).result()

    def _text(self, tokens: int) -> str:
        """The corpus's messages, end to end, cut to this many tokens."""
        template = self.model.template
        drawn = " ".join(self.chance.choices(self.texts, k=tokens // 4))
        return template.decode(template.encode(drawn)[:tokens])

    def _sample(self, shortest: int, longest: int, count: int) -> list[str]:
        fitting = [
            t for t in self.texts if shortest <= len(self.model.template.encode(t)) <= longest
        ]
        return self.chance.sample(fitting, count)

    def _questions(self, form: str, count: int) -> list[str]:
        texts = [e.question.prompt for e in self.questions if e.stem and e.row["form"] == form]
        return self.chance.sample(texts, count)


def _tokens(reply: Any) -> int:
    return int(reply.usage_metadata["output_tokens"])
