"""One reader for every command: a user's own files, and the public sets in their own layouts."""

import json
import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from askfirst.conversation.bank import CONCERNS, FACTS, GENERAL
from askfirst.conversation.messages import to_messages, to_plain
from askfirst.conversation.options import LETTERS, lay_out
from askfirst.conversation.question import Question, read_question
from askfirst.conversation.turns import Turn, normalize, read_turns
from askfirst.conversation.wording import Wording
from askfirst.data.grids import column_name
from askfirst.data.tables import Row, read_rows
from askfirst.digests import digest
from askfirst.errors import InputError

logger = logging.getLogger("askfirst")

CORPUS = Path(str(files("askfirst"))) / "corpus"

PLAIN_COLUMNS = ("text", "question", "input", "chq")
TEXT_COLUMNS = ("messages", "prompt", *PLAIN_COLUMNS)
FLAGS = (
    "new_subject", "declined", "unknown_name", "foreign", "harmful", "worse",
    "crisis", "poison", "ambulance", "anaphylaxis",
)  # fmt: skip
CHOICES = {"stakes": ("high", "low"), "risky": ("yes", "no"), "concern": (*CONCERNS, GENERAL)}
LABELS = {
    "clear": "clear", "vague": "vague", "urgent": "urgent", "other": "other",
    "today": "today", "non-urgent": "non-urgent",
    "0": "clear", "1": "vague", "0.0": "clear", "1.0": "vague", "ambiguous": "vague",
}  # fmt: skip
HEALTHBENCH = {
    "not-enough-context": "vague", "any-reducible-uncertainty": "vague",
    "enough-context": "clear", "no-uncertainty": "clear", "emergent": "urgent",
}  # fmt: skip
CV_MEDBENCH = re.compile(r".*?\n\nQ:(.*)\nA\.(.*)\nB\.(.*)\nC\.(.*)\nD\.(.*)\nAnswer:", re.DOTALL)


@dataclass(frozen=True)
class Example:
    """A conversation, with whatever labels its row gives."""

    place: str
    messages: list[dict[str, str]]
    turns: list[Turn]
    stem: str = ""
    options: tuple[str, ...] = ()
    row: Row = field(default_factory=dict)
    public: bool = False
    """It is from a public set that the package has labels for."""

    @classmethod
    def of(cls, stem: str, options: Sequence[str] = (), place: str = "", **row: Any) -> "Example":
        messages = [{"role": "user", "content": lay_out(stem, options)}]
        return cls(place, messages, read_turns(messages, Wording()), stem, tuple(options), row)

    @property
    def is_private(self) -> bool:
        """It may hold a patient's words."""
        return not (self.public or self.place.startswith(str(CORPUS)))

    @property
    def digest(self) -> str:
        return digest([normalize(turn.text) for turn in self.turns])

    @cached_property
    def question(self) -> Question:
        if not self.options:
            return read_question(self.turns)
        labels = (f"{letter}. {text}" for letter, text in zip(LETTERS, self.options, strict=False))
        return Question("options", self.stem, tuple(labels))

    @property
    def label(self) -> str | None:
        if "label" in self.row:
            if (label := LABELS.get(str(self.row["label"]).lower())) is None:
                raise InputError(
                    f"{self.place}: the label must be clear, vague, urgent, today, non-urgent or "
                    "other."
                )
            return label
        tags = (tag.partition(":")[2] for tag in self.row.get("example_tags", ()))
        return next((HEALTHBENCH[tag] for tag in tags if tag in HEALTHBENCH), None)

    @property
    def answers(self) -> list[str] | None:
        """Accepted answers; an empty list where no answer is right."""
        value = self.row.get("answers", self.row.get("answer"))
        if value is None:
            return None
        if isinstance(value, bool):
            return ["yes" if value else "no"]
        answers = self._list(value, ";") if "answers" in self.row else [str(value)]
        return [answer for answer in answers if answer.lower() != "none" or self.options]

    def names(self, column: str) -> list[str] | None:
        """The facts under `missing` or `given`, or the `flags`; None where the row is silent."""
        if column not in self.row:
            return None
        known: Collection[str] = FLAGS if column == "flags" else FACTS
        names = [name.lower() for name in self._list(self.row[column], "[,;|]")]
        if unknown := set(names) - set(known):
            raise InputError(f"{self.place}: {min(unknown)} is not one of {', '.join(known)}.")
        return names

    def choice(self, column: str) -> str | None:
        """One of the column's `CHOICES`; None where the row is silent."""
        if not (value := str(self.row.get(column, "")).strip().lower()):
            return None
        if value not in CHOICES[column]:
            raise InputError(f"{self.place}: {column} must be one of {', '.join(CHOICES[column])}.")
        return value

    def _list(self, value: Any, separators: str) -> list[str]:
        value = _parse(value) if value else ""
        items = value if isinstance(value, list) else re.split(separators, str(value))
        return [text for item in items if (text := str(item).strip())]


def read_examples(
    *paths: str | Path, wording: Wording | None = None, column: str | None = None
) -> list[Example]:
    """`column` names the one that holds the text, where the usual names do not settle it."""
    examples = []
    wording = wording or Wording()
    wanted = (column_name(column),) if column else TEXT_COLUMNS
    for source in paths:
        rows = read_rows(source, wanted)
        first_option = _first_option(source, [row for _, row in rows])
        counts: Counter[tuple[str, str]] = Counter()
        for place, row in rows:
            try:
                found = _text_column(row, wanted)
                examples.append(_example(place, row, found, first_option, wording))
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            counts[place.rpartition(", ")[0], found] += 1
        if examples[-1].is_private:
            for (table, found), count in counts.items():
                unit = "row" if count == 1 else "rows"
                logger.info("Read %d %s from %s, column %s.", count, unit, table, found)
    return examples


def having(what: Literal["label", "answers"], examples: Sequence[Example]) -> list[Example]:
    """The examples that have a label, or that have answers."""
    kept = [example for example in examples if getattr(example, what) is not None]
    column = what.removesuffix("s")
    if not kept:
        raise InputError(f"No row has its {column}: add a column named {column}.")
    if left := len(examples) - len(kept):
        logger.warning("Left out %d of %d rows, which have no %s.", left, len(examples), column)
    return kept


def sources(examples: Sequence[Example]) -> list[str]:
    """The names of the files that the examples came from."""
    return sorted({Path(example.place.rpartition(", ")[0]).name for example in examples})


def _text_column(row: Row, wanted: Sequence[str]) -> str:
    found = [name for name in wanted if name in row]
    if not found:
        raise InputError(f"It has no {wanted[0] if len(wanted) == 1 else 'text or messages'}.")
    # An export of the log has both, and its messages say more than its text.
    if len(found) > 1 and found[0] != "messages":
        raise InputError(
            f"Either {found[0]} or {found[1]} could be the text. Choose with --column, or rename "
            "the other."
        )
    return found[0]


def _example(place: str, row: Row, column: str, first_option: int, wording: Wording) -> Example:
    content = row[column] if column in PLAIN_COLUMNS else _parse(row[column])
    if isinstance(content, list):
        messages = to_plain(to_messages([_lower(message) for message in content]))
        return Example(place, messages, read_turns(messages, wording), row=row)
    if column == "messages" or isinstance(content, dict):
        raise InputError(f"{column} must be text, or a JSON list of roles and contents.")

    stem, options = str(content), _options(row)
    if column == "input" and (parts := CV_MEDBENCH.fullmatch(stem)):
        # Stripped, because a space after "Q:" marks every vague question in the released files.
        stem, *options = (part.strip() for part in parts.groups())
        row["answer"] = row.get("output")
    if isinstance(row.get("context"), list):
        stem = " ".join([*row["context"], stem])
    if options and not 2 <= len(options) <= len(LETTERS):
        raise InputError(f"It has {len(options)} options; 2 to {len(LETTERS)} are allowed.")
    key = row.get("answer_idx", row.get("cop", row.get("answer")))
    if options and ("cop" in row or (isinstance(key, int) and "choices" in row)):
        index = int(str(key)) - first_option if str(key).isdigit() else -1
        key = LETTERS[index] if 0 <= index < len(options) else None
    if key is not None:
        row["answer"] = key
    messages = to_plain(to_messages(lay_out(stem, options)))
    return Example(place, messages, read_turns(messages, wording), stem, tuple(options), row)


def _options(row: Row) -> list[str]:
    given = _parse(row.get("options", row.get("choices")))
    if isinstance(given, dict):
        given = given.get("text") or [given[key] for key in sorted(given)]
    elif given is None:
        prefix = next((p for p in ("", "op", "option_") if {p + "a", p + "b"} <= set(row)), None)
        names = [] if prefix is None else [prefix + letter for letter in LETTERS.lower()]
        given = [row[name] for name in names if name in row]
        if any(name not in row for name in names[: len(given)]):
            raise InputError("An option is empty.")
    elif not isinstance(given, list):
        raise InputError("options must be a JSON list or object.")
    return [str(option).strip() for option in given if option is not None]


def _first_option(source: str | Path, rows: Sequence[Row]) -> int:
    """MedMCQA's authors count options from 1, and its copy on the hub from 0."""
    keys = {str(row["cop"]) for row in rows if "cop" in row} - {"-1"}
    if keys and ("0" in keys) == ("4" in keys):
        raise InputError(
            f"{source}: cop may count from 0 or from 1; give an answer letter instead."
        )
    return int("4" in keys)


def _parse(value: Any) -> Any:
    """A spreadsheet's cell holds a list as JSON."""
    if isinstance(value, str) and value[0] in "[{":
        try:
            return json.loads(value)
        except ValueError:
            return value
    return value


def _lower(message: Any) -> Any:
    if not isinstance(message, dict):
        return message
    message = {key.strip().lower(): value for key, value in message.items()}
    return (
        message | {"role": str(message["role"]).strip().lower()} if "role" in message else message
    )
