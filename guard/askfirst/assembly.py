"""Puts a guard's parts together from its settings."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from langchain_core.runnables import Runnable
from langchain_core.runnables.base import coerce_to_runnable

from askfirst import remote, store
from askfirst.chat_model import LocalChatModel
from askfirst.examples import CORPUS, Example
from askfirst.gate.gate import Gate
from askfirst.head import read_heads
from askfirst.judge import Judge
from askfirst.model.local import LocalModel
from askfirst.profile import Profile, local_name
from askfirst.recorder import Recorder
from askfirst.sets.calibrating import calibrate, read_answered
from askfirst.sets.forms import FORMS, Form
from askfirst.sets.local import DEPTHS, LocalScorer
from askfirst.sets.predictor import Predictor
from askfirst.sets.remote import RemoteScorer
from askfirst.settings import Precision, Settings
from askfirst.wording import Wording
from askfirst_db import AuditLog

logger = logging.getLogger("askfirst")

LOCK_SECONDS = 5
"""How long a turn waits for a locked log. Emergency advice waits too, so it is short."""
UNNAMED = "(unnamed chain)"
NO_ANSWER: Any = object()
"""As `answer`: only the gate is wanted."""


@dataclass(frozen=True)
class Parts:
    settings: Settings
    model: LocalModel
    profile: Profile
    answer: Runnable[Any, Any]
    scorer: LocalScorer | RemoteScorer
    judge: Judge

    def calibrated(self, examples: Sequence[Example]) -> "Parts":
        """These parts with the answering model calibrated on `examples`, and the profile saved."""
        profile = calibrate(self.profile, self.scorer, examples)
        if self.scorer.name == UNNAMED:
            logger.warning(
                "The calibration lasts for this guard only: set answer_model to keep it."
            )
        else:
            store.save(profile, self.settings)
        return self.using(profile)

    def using(self, profile: Profile) -> "Parts":
        calibrations = profile.manifest.calibrations.get(self.scorer.name, {})
        name = profile.id(self.scorer.name)
        recorder = replace(self.judge.recorder, profile=name)
        if recorder.log:
            recorder.log.describe_profile(
                name,
                au_scores=profile.manifest.validation_au_scores,
                calibrations={form: vars(kept.scores) for form, kept in calibrations.items()},
            )
        predictor = Predictor(self.scorer, calibrations)
        judge = replace(self.judge, predictor=predictor, recorder=recorder)
        return replace(self, profile=profile, judge=judge)


def assemble(
    settings: Settings,
    answer: Any = None,
    audit: AuditLog | Literal[False] | None = None,
    wording: Wording | None = None,
    *,
    updating: bool = False,
) -> Parts:
    """When `updating`, the caller is about to calibrate, perhaps into a new profile folder."""
    # Whatever can fail quickly comes before the model.
    wording = wording or Wording.load(settings.wording)
    if audit is None:
        audit = AuditLog(settings.db, keep_text=settings.log_text, timeout=LOCK_SECONDS)
    if answer is None and settings.answer_url:
        answer = remote.connect(settings)
    reader, profile = store.open_gate(
        store.for_update(settings) if updating else settings, whole=answer is None
    )
    model = reader.model

    scorer: LocalScorer | RemoteScorer
    if answer is None:
        chain: Any = LocalChatModel(
            model=model.name, loaded=model, max_tokens=settings.max_new_tokens
        )
        scorer = LocalScorer(model, read_heads(profile.tensors, "sets."))
        for layers in ((), *map(scorer.layers, DEPTHS)):
            model.runner.prepare(layers)
    else:
        chain = answer if answer is NO_ANSWER else coerce_to_runnable(answer)
        scorer = RemoteScorer(chain, settings.answer_model or _name(chain), settings.answer_url)
    gate = Gate(reader, read_heads(profile.tensors, "gate."), wording)
    answering = model.name if answer is None else scorer.name
    judge = Judge(gate, None, Recorder(audit or None, model.name, answering), wording)
    parts = Parts(settings, model, profile, chain, scorer, judge).using(profile)

    lacking = [f for f in FORMS if f not in profile.manifest.calibrations.get(scorer.name, {})]
    if answer is NO_ANSWER or updating or not lacking:
        return parts
    if answer is None:
        return _calibrated_once(parts, lacking)
    how = "`askfirst calibrate` with these settings" if settings.answer_url else "guard.calibrate()"
    logger.warning(
        "%s is not calibrated on %s questions, so those answers get no set. Run %s.",
        *(answering, ", ".join(lacking), how),
    )
    return parts


def _calibrated_once(parts: Parts, forms: Sequence[Form]) -> Parts:
    """A guarantee is for the precision that answers, so a missing calibration is made now."""
    precision = parts.model.precision
    logger.info(
        "Calibrating the sets in %s precision, once. Interrupting loses nothing.", precision
    )
    examples = [e for e in read_answered([CORPUS / "sets"]) if e.question.form in forms]
    calibrations = parts.profile.manifest.calibrations
    others = (calibrations.get(local_name(other), {}) for other in get_args(Precision))
    files = {file for other in others for kept in other.values() for file in kept.data}
    if own := files - {path.name for path in (CORPUS / "sets").iterdir()}:
        logger.warning(
            "Your calibration on %s is for another precision. Run `askfirst calibrate` on them "
            "with --precision %s; until then the package's questions stand in.",
            *(", ".join(sorted(own)), precision),
        )
    profile = calibrate(parts.profile, parts.scorer, examples)
    try:
        store.save(profile, parts.settings)
    except OSError as error:
        logger.warning("The calibration cannot be saved, and lasts for this guard only: %s", error)
    return parts.using(profile)


def _name(answer: Any) -> str:
    """A bare chat model's name. A chain may add prompts or documents, so it has none."""
    names = (
        getattr(answer, "__dict__", {}).get(field) for field in ("model_name", "model", "model_id")
    )
    return next((name for name in names if isinstance(name, str)), UNNAMED)
