"""From a question to its prediction set."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass

from askfirst.conformal import draw, prediction_set
from askfirst.dialogue import normalize
from askfirst.errors import ProfileError
from askfirst.profile import Calibrated
from askfirst.rule import NONE_OF_THESE
from askfirst.sets.forms import Form, Question
from askfirst.sets.risk import certified_cutoff
from askfirst.sets.scorer import Scorer
from askfirst.settings import Settings

logger = logging.getLogger("askfirst")


@dataclass(frozen=True)
class Prediction:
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


@dataclass(frozen=True)
class Predictor:
    scorer: Scorer
    calibrations: Mapping[Form, Calibrated]

    def predict(self, question: Question, settings: Settings) -> Prediction | None:
        """None where the answering model has not been calibrated on this form."""
        if question.form not in self.calibrations:
            return None
        labels, probabilities, method, _ = self.scorer.score(question)
        if method != self.calibrations[question.form].prompt:
            raise ProfileError(
                f"The {question.form} calibration was made with another prompt or another source "
                "of probabilities. Run `askfirst calibrate` again."
            )
        cutoff = self.cutoff(question.form, settings)
        score = settings.conformal_score
        drawn = draw(normalize(question.prompt)) if score == "aps" else None
        chosen = prediction_set(labels, probabilities, cutoff, score, drawn or 0)
        return Prediction(question.form, labels, probabilities, chosen, cutoff, drawn)

    def cutoff(self, form: Form, settings: Settings) -> float:
        scores, score = self.calibrations[form].scores, settings.conformal_score
        if settings.max_error is None:
            cutoff, goal = scores.cutoff(settings.alpha, score), f"alpha {settings.alpha}"
        else:
            goal = f"max_error {settings.max_error}"
            cutoff = certified_cutoff(
                scores, settings.max_error, score, settings.max_set_size, form == "open"
            )
        if math.isinf(cutoff):
            logger.warning(
                "The %d calibration questions of form %s cannot certify %s, so sets are full.",
                *(len(scores.truths), form, goal),
            )
        return cutoff
