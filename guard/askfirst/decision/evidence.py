"""What a decision rests on: the gate's evidence, and the prediction set."""

from collections.abc import Sequence
from dataclasses import dataclass

from askfirst.conversation.question import Form
from askfirst.conversation.turns import Turn
from askfirst.conversation.wording import Fact
from askfirst_db.entries import NONE_OF_THESE


@dataclass(frozen=True)
class Evidence:
    """What the gate found in one turn. Scores are probabilities."""

    au_score: float
    urgency_score: float = 0.0
    small_talk_score: float = 0.0
    declined_score: float = 0.0
    unknown_name_score: float = 0.0
    foreign_score: float = 0.0
    rounds: int = 0
    """Clarifications already asked for on this question."""
    warned: bool = False
    """The user has had emergency advice for this turn, and chose to go on."""
    override: bool = False
    """The user asked for the best guess."""
    unusable: bool = False
    """The message could not be read whole, so only its urgency score means anything."""

    missing: Sequence[Fact] = ()
    """The facts to ask for, should the turn be too vague."""
    thread: Sequence[Turn] = ()
    """The turns since the subject last changed."""
    horizon: int = 0
    """Index of the earliest message that the evidence depends on."""

    @property
    def scores(self) -> dict[str, float]:
        """What the rule reads. They are numbers, so the log may keep them for good."""
        numbers = {name: v for name, v in vars(self).items() if isinstance(v, int | float)}
        del numbers["horizon"]
        return numbers


@dataclass(frozen=True)
class Prediction:
    """A question's labels, and those that its prediction set does not rule out."""

    form: Form
    labels: list[str]
    probabilities: list[float]
    prediction_set: list[str]
    cutoff: float
    draw: float | None

    @property
    def ranked(self) -> list[str]:
        pairs = sorted(zip(self.labels, self.probabilities, strict=True), key=lambda pair: -pair[1])
        return [label for label, _ in pairs]

    @property
    def best(self) -> str:
        return next(label for label in self.ranked if label != NONE_OF_THESE)

    @property
    def torn_between(self) -> list[str]:
        return self.prediction_set if len(self.prediction_set) > 1 else self.ranked[:2]
