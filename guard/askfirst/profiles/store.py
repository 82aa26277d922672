"""Finds a model's profile: the one named, the user's own, or else the package's."""

import contextlib
import json
import logging
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from askfirst.errors import ProfileError
from askfirst.profiles.profile import MANIFEST, Profile
from askfirst.settings import DEFAULT_MODEL, LIGHT_MODEL, Settings

logger = logging.getLogger("askfirst")

SHIPPED = Path(__file__).with_name("shipped")


def own_folder(settings: Settings, revision: str) -> Path:
    """Where this user's fits and calibrations are kept."""
    return settings.profile or _own_folders() / revision


def with_model(settings: Settings) -> Settings:
    """Under `auto`, a profile that the user named or made decides the model."""
    if settings.model != "auto":
        return settings
    if settings.profile and (named := _peek(settings.profile)):
        models = {named["model"]}
    else:
        own = filter(None, map(_peek, _own_folders().glob("*")))
        models = {manifest["model"] for manifest in own if not manifest.get("automatic")}
    if not models or DEFAULT_MODEL in models:
        return settings
    if len(models) > 1 and LIGHT_MODEL not in models:
        raise ProfileError(
            f"You have profiles for {' and '.join(sorted(models))}: choose one with --model."
        )
    model = LIGHT_MODEL if LIGHT_MODEL in models else models.pop()
    logger.warning("Using %s, since your profile is for it. --model chooses another.", model)
    return settings.model_copy(update={"model": model})


def find(settings: Settings, revision: str, updating: bool = False) -> Profile | None:
    """When `updating`, the folder that the settings name may be yet to be written."""
    folder = own_folder(settings, revision)
    if (folder / MANIFEST).exists() or (settings.profile and not updating):
        profile = Profile.load(folder)
        packaged = None if profile.is_complete else shipped(profile.manifest.revision)
        return profile.completed_from(packaged) if packaged else profile
    if settings.profile:
        return find(settings.model_copy(update={"profile": None}), revision)
    return shipped(revision)


def shipped(revision: str) -> Profile | None:
    folders = (f for f in SHIPPED.iterdir() if _peek(f).get("revision") == revision)
    return next(map(Profile.load, folders), None)


def save(profile: Profile, settings: Settings, chosen: bool = False) -> None:
    """`chosen` says that the user asked for it, which lets it decide the model."""
    folder = own_folder(settings, profile.manifest.revision)
    before = _peek(folder)
    automatic = not chosen and (not before or before.get("automatic", False))
    profile.with_manifest(automatic=automatic).save(folder)
    logger.info("Saved the profile in %s.", folder)


def _own_folders() -> Path:
    return user_data_path("askfirst", appauthor=False) / "profiles"


def _peek(folder: Path) -> dict[str, Any]:
    """A manifest, unchecked. One that is damaged is reported when it is loaded."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return dict(manifest, model=str(manifest["model"]))
    return {}
