"""One run of an experiment: seeded, limited, and resumable until its last stage is done."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from askfirst.data.examples import Example
from askfirst.data.journal import Journal
from askfirst.digests import digest
from askfirst.errors import InputError

T = TypeVar("T")


@dataclass
class Run:
    seed: int = 0
    limit: int | None = None
    keep: bool = False
    """Leave the results on disk at the end, for a later run with a higher limit."""
    _written: list[tuple[Journal, list[str]]] = field(default_factory=list)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        """Samples are cut from the front, so a higher limit only adds to a lower one's."""
        return random.Random(self.seed).sample(items, len(items))

    def chance(self, example: Example) -> random.Random:
        """An example's own random numbers, whichever others are in the sample."""
        return random.Random(digest(self.seed, example.messages))

    def each(
        self, title: str, job: Any, work: Callable[[Example], Any], examples: Sequence[Example]
    ) -> list[Any]:
        """`work` gives JSON. `job` names all that it depends on, beyond the example's messages."""
        journal, keys = self._open(job, examples)
        return journal.run_json(_placed(work), examples, keys, title)

    def each_bytes(
        self, title: str, job: Any, work: Callable[[Example], bytes], examples: Sequence[Example]
    ) -> list[bytes]:
        journal, keys = self._open(job, examples)
        return journal.run(_placed(work), examples, keys, title)

    def _open(self, job: Any, examples: Sequence[Example]) -> tuple[Journal, list[str]]:
        written = Journal("experiment", job), [digest(example.messages) for example in examples]
        self._written.append(written)
        return written

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        # The questions can be patients', and a server's model can change under its name.
        if error is None and not self.keep:
            for journal, keys in self._written:
                journal.forget(keys)


def _placed(work: Callable[[Example], T]) -> Callable[[Example], T]:
    def named(example: Example) -> T:
        try:
            return work(example)
        except InputError as error:
            raise InputError(f"{example.place}: {error}") from None

    return named
