"""What a decision rests on: the gate's evidence, and the prediction set."""

from collections.abc import Sequence
from dataclasses import dataclass

from askfirst.conversation.bank import SELF_HARM, WHICH_NAME
from askfirst.conversation.question import Form
from askfirst.conversation.turns import Turn
from askfirst_db.entries import NONE_OF_THESE

TODAY, NOW = 1, 2
CRISIS = 0.3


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
    same_day_score: float = 0.0
    """That someone should be seen today, or sooner."""
    harmful_score: float = 0.0
    stakes_score: float = 0.0
    """That acting on a wrong answer could seriously harm someone."""
    risky_yes_score: float = 0.0
    """That of a yes and a no, the wrong yes would be the harmful one."""
    low_mood_score: float = 0.0
    """Zero once self-harm has been spoken of."""
    unclear_name: bool = False
    """A misspelt word is close to the names of two medicines."""

    advised: int = 0
    """`NOW` or `TODAY`, where the user has had that advice on this subject."""
    alarm_score: float = 0.0
    """The highest urgency on this subject so far."""
    worse_score: float = 0.0
    """That the turn brings a new red flag, after such advice."""
    # Which advice fits, should the turn be an emergency.
    crisis_score: float = 0.0
    poison_score: float = 0.0
    ambulance_score: float = 0.0
    anaphylaxis_score: float = 0.0

    questions: Sequence[str] = ()
    """The names of the bank's questions to ask, should the turn be too vague."""
    lookalikes: Sequence[str] = ()
    """The medicines that an unclear name could be."""
    language: str = ""
    """The code of the wording's language that the user writes in; empty for English or another."""
    thread: Sequence[Turn] = ()
    """The turns since the subject last changed."""
    horizon: int = 0
    """Index of the earliest message that the evidence depends on."""

    @property
    def is_crisis(self) -> bool:
        return self.crisis_score > CRISIS

    def questions_for(self, reason: str) -> list[str]:
        """A turn that is clear but for one thing is asked only that."""
        only = {"unclear_name": [WHICH_NAME], "low_mood": [SELF_HARM]}
        return only.get(reason, [*self.questions])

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
