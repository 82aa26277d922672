"""Loads what a guard is made of. Training code is imported only if a profile lacks something."""

import logging
from typing import Any, Literal

from askfirst.backends.answerer import Answerer
from askfirst.backends.choice import local_answerer, remote_answerer
from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.model import LocalModel
from askfirst.backends.engine.placement import place
from askfirst.conversation.question import FORMS
from askfirst.conversation.wording import Wording
from askfirst.errors import ProfileError
from askfirst.profiles import store
from askfirst.profiles.head import layers_of
from askfirst.profiles.profile import Profile
from askfirst.recorder import Recorder
from askfirst.settings import Settings
from askfirst_db import AuditLog

logger = logging.getLogger("askfirst")

LOCK_SECONDS = 5
"""How long a turn waits for a locked log. Emergency advice waits too, so it is short."""


def assemble(
    settings: Settings,
    answer: Any = None,
    audit: AuditLog | Literal[False] | None = None,
    wording: Wording | None = None,
    *,
    updating: bool = False,
) -> tuple[Settings, Wording, AuditLog | None, LocalModel, Profile, Answerer | None]:
    """A `Guard`'s fields. When `updating`, the caller is about to calibrate."""
    # Whatever can fail quickly comes before the model.
    settings = store.with_model(settings)
    wording = wording or Wording.load(settings.wording)
    if audit is None:
        audit = AuditLog(settings.db, keep_text=settings.log_text, timeout=LOCK_SECONDS)
    answerer = None if answer is False else remote_answerer(answer, settings)

    is_local = answer is not False and answerer is None
    model, profile = open_model(settings, is_local, updating)
    if is_local:
        answerer = local_answerer(answer, settings, model)
    if answerer and not updating:
        profile = _calibrated(profile, answerer, settings)
    return settings, wording, audit or None, model, profile, answerer


def open_model(
    settings: Settings, whole: bool, updating: bool = False
) -> tuple[LocalModel, Profile]:
    """The model and its profile. Unless `whole`, only the layers that the gate reads."""
    model, profile = load_model(store.with_model(settings), whole, updating)
    if profile and profile.manifest.prompt != model.frame(profile.manifest.gate.prompt).digest:
        raise ProfileError("The profile was fitted with another chat template. Run `askfirst fit`.")
    if profile is None or not profile.is_complete:
        from askfirst.training.gate import fit_once

        profile = fit_once(model, settings)
    manifest = profile.manifest
    if manifest.precision != model.precision:
        logger.warning(
            "The gate was fitted in %s precision, so its scores will differ a little. "
            "`askfirst fit` removes the difference.",
            manifest.precision,
        )
    return model, profile


def load_model(
    settings: Settings, whole: bool, updating: bool, mending: bool = False
) -> tuple[LocalModel, Profile | None]:
    """In its profile's precision. When `mending`, a damaged profile gives way to the package's."""
    placement = place(settings, whole)
    checkpoint = Checkpoint.find(placement.model)
    revision = checkpoint.revision()
    try:
        profile = store.find(settings, revision, updating)
        if profile and profile.manifest.revision == revision:
            profile.check_fits(placement.size.depth, placement.size.width)
    except ProfileError:
        if not mending:
            raise
        profile = store.shipped(revision)
    if profile is None:
        return LocalModel(checkpoint, placement, settings.cache_mb), None

    if profile.manifest.revision != revision:
        raise ProfileError(
            f"The profile was fitted for {profile.manifest.model}, whose weights are not those of "
            f"{checkpoint.name}. Name that model, or run `askfirst fit` with another folder."
        )
    depth = None if whole else layers_of(profile.heads("gate"))[-1]
    placement = placement.as_fitted(profile.manifest.precision, settings)
    return LocalModel(checkpoint, placement, settings.cache_mb, depth), profile


def open_recorder(
    log: AuditLog | None, model: LocalModel, profile: Profile, answerer: Answerer | None
) -> Recorder:
    name, key = (answerer.name, answerer.key) if answerer else ("(agent)", "")
    recorder = Recorder(log, model.name, name, profile.id(key))
    if log:
        calibrations = profile.manifest.calibrations.get(key, {})
        log.describe_profile(
            recorder.profile,
            au_scores=profile.manifest.validation_au_scores,
            calibrations={form: vars(kept.scores) for form, kept in calibrations.items()},
        )
    return recorder


def _calibrated(profile: Profile, answerer: Answerer, settings: Settings) -> Profile:
    """The local model makes what it lacks. No question goes to any other unasked."""
    calibrations = profile.manifest.calibrations.get(answerer.key, {})
    lacking = [form for form in FORMS if form not in calibrations]
    if lacking and answerer.depth:
        from askfirst.training.sets import calibrate_once

        return calibrate_once(profile, answerer, lacking, settings)
    if lacking:
        logger.warning(
            "%s is not calibrated on %s questions, so those answers get no set. Run %s.",
            answerer.name,
            ", ".join(lacking),
            "`askfirst calibrate` with these settings"
            if settings.answer_url
            else "guard.calibrate()",
        )
    return profile
