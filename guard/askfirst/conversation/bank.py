"""The questions that the guard can ask, by concern. They are kept in `bank.toml`."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, get_args

Fact = Literal[
    "age", "symptom", "location", "duration", "severity", "medicine", "dose", "history",
    "pregnancy", "test", "contradiction",
]  # fmt: skip
FACTS: tuple[Fact, ...] = get_args(Fact)
"""Each is also the name of a question that suits any concern."""
GENERAL = "general"
WHICH_NAME, SELF_HARM = "which_name", "self_harm"


@dataclass(frozen=True)
class BankQuestion:
    text: str
    fact: Fact
    said: str = ""
    stated: bool = False
    names: int = 0

    def is_said_in(self, text: str) -> bool:
        return bool(self.said and re.search(self.said, text.replace("\u2019", "'"), re.IGNORECASE))


_BANK = tomllib.loads(files(__package__).joinpath("bank.toml").read_text("utf-8"))
BANK = {name: BankQuestion(**fields) for name, fields in _BANK["questions"].items()}
CONCERNS: dict[str, list[str]] = _BANK["concerns"]


def facts_of(questions: Iterable[str]) -> list[Fact]:
    return list(dict.fromkeys(BANK[name].fact for name in questions))
