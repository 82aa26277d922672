"""Finds a model's profile: the one named, the user's own, the package's, or else a new fit."""

import logging
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from askfirst.errors import ProfileError
from askfirst.examples import Example
from askfirst.gate.fitting import fit_profile
from askfirst.gate.gate import layers_of
from askfirst.gate.reader import Reader
from askfirst.head import read_heads
from askfirst.model.checkpoint import Checkpoint
from askfirst.model.local import LocalModel
from askfirst.model.placement import place
from askfirst.profile import MANIFEST, Profile
from askfirst.settings import Settings

logger = logging.getLogger("askfirst")

SHIPPED = Path(str(files("askfirst"))) / "profiles"


def own_folder(settings: Settings, revision: str) -> Path:
    """Where this user's fits and calibrations are kept."""
    return settings.profile or user_data_path("askfirst", appauthor=False) / "profiles" / revision


def find_profile(settings: Settings, revision: str) -> Profile | None:
    if settings.profile or (own_folder(settings, revision) / MANIFEST).exists():
        return Profile.load(own_folder(settings, revision))
    return _shipped(revision)


def _shipped(revision: str) -> Profile | None:
    shipped = (Profile.load(path.parent) for path in SHIPPED.glob(f"*/{MANIFEST}"))
    return next((profile for profile in shipped if profile.manifest.revision == revision), None)


def for_update(settings: Settings) -> Settings:
    """The settings to start from, where `profile` may name a folder that is yet to be written."""
    if settings.profile and not (settings.profile / MANIFEST).exists():
        return settings.model_copy(update={"profile": None})
    return settings


def open_gate(settings: Settings, whole: bool) -> tuple[Reader, Profile]:
    """Load the model and its profile. Unless `whole`, only the layers that the gate reads."""
    placement = place(settings, whole)
    checkpoint = Checkpoint.find(placement.model)
    revision = checkpoint.revision()
    profile = find_profile(settings, revision)
    if profile and profile.manifest.revision != revision:
        raise ProfileError(
            f"The profile was fitted for {profile.manifest.model}, whose weights are not those of "
            f"{checkpoint.name}. Run `askfirst fit`."
        )
    if profile:
        profile.check_fits(placement.size.depth, placement.size.width)
    depth = None if whole or not profile else layers_of(read_heads(profile.tensors, "gate."))[-1]
    reader = Reader(LocalModel(checkpoint, placement, settings.cache_mb, depth))
    profile = profile or _first_fit(reader, settings)
    if profile.manifest.prompt != reader.prompt:
        raise ProfileError("The profile was fitted with another prompt. Run `askfirst fit`.")
    if profile.manifest.precision != reader.model.precision:
        logger.warning(
            "The gate was fitted in %s precision, so its scores will differ a little. "
            "`askfirst fit` removes the difference.",
            profile.manifest.precision,
        )
    return reader, profile


def refit(settings: Settings, own: Sequence[Example], alone: bool) -> Profile:
    """Fit the gate again and save it. The calibrations, and any head not fitted, carry over."""
    reader = Reader(LocalModel.load(settings))
    try:
        base = find_profile(for_update(settings), reader.model.revision)
    except ProfileError:
        base = _shipped(reader.model.revision)  # fitting again is the cure for a damaged one
    if base and base.manifest.revision != reader.model.revision:
        raise ProfileError(
            f"{settings.profile} holds the profile of {base.manifest.model}: name another folder."
        )
    if alone and (base is None or base.manifest.prompt != reader.prompt):
        base = fit_profile(reader, base=base)
    profile = fit_profile(reader, own, alone=alone, base=base)
    save(profile, settings)
    return profile


def save(profile: Profile, settings: Settings) -> None:
    profile.save(folder := own_folder(settings, profile.manifest.revision))
    logger.info("Saved the profile in %s.", folder)


def _first_fit(reader: Reader, settings: Settings) -> Profile:
    folder = own_folder(settings, reader.model.revision)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if profile := find_profile(settings, reader.model.revision):
            return profile  # another process has just fitted it
        logger.info("Fitting the gate to this model, once. Interrupting it loses nothing.")
        save(profile := fit_profile(reader), settings)
    return profile
