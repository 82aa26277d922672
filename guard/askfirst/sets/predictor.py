"""From a question to its prediction set."""

import logging
import math
from collections.abc import Sequence

from askfirst.backends.answerer import Answerer
from askfirst.conversation.question import FORMS, Form, read_question
from askfirst.conversation.turns import Turn, normalize
from askfirst.decision.conformal import draw, prediction_set
from askfirst.decision.evidence import Prediction
from askfirst.errors import ProfileError
from askfirst.profiles.profile import Profile
from askfirst.sets.risk import certified_cutoff
from askfirst.sets.scorer import Scorer
from askfirst.settings import Settings

logger = logging.getLogger("askfirst")


class Predictor:
    def __init__(self, answerer: Answerer, profile: Profile) -> None:
        self.scorer = Scorer(answerer, profile.manifest.sets, profile.heads("sets"))
        self.calibrations = profile.manifest.calibrations.get(answerer.key, {})
        for form in FORMS:
            answerer.prepare(self.scorer.layers(form))

    def predict(self, thread: Sequence[Turn], settings: Settings) -> Prediction | None:
        """None where the answering model has not been calibrated on this form of question."""
        question = read_question(thread)
        if question.form not in self.calibrations:
            return None
        if self.scorer.method(question.form) != self.calibrations[question.form].prompt:
            raise ProfileError(
                f"The {question.form} calibration was made with another prompt or another source "
                "of probabilities. Run `askfirst calibrate` again."
            )
        labels, probabilities, _ = self.scorer.score(question)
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
