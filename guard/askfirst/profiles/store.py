"""Finds a model's profile: the one named, the user's own, or else the package's."""

import logging
from pathlib import Path

from platformdirs import user_data_path

from askfirst.profiles.profile import MANIFEST, Profile
from askfirst.settings import Settings

logger = logging.getLogger("askfirst")

SHIPPED = Path(__file__).with_name("shipped")


def own_folder(settings: Settings, revision: str) -> Path:
    """Where this user's fits and calibrations are kept."""
    return settings.profile or user_data_path("askfirst", appauthor=False) / "profiles" / revision


def find(settings: Settings, revision: str, updating: bool = False) -> Profile | None:
    """When `updating`, the folder that the settings name may be yet to be written."""
    folder = own_folder(settings, revision)
    if (folder / MANIFEST).exists() or (settings.profile and not updating):
        return Profile.load(folder)
    if settings.profile:
        return find(settings.model_copy(update={"profile": None}), revision)
    return shipped(revision)


def shipped(revision: str) -> Profile | None:
    profiles = (Profile.load(path.parent) for path in SHIPPED.glob(f"*/{MANIFEST}"))
    return next((profile for profile in profiles if profile.manifest.revision == revision), None)


def save(profile: Profile, settings: Settings) -> None:
    folder = own_folder(settings, profile.manifest.revision)
    profile.save(folder)
    logger.info("Saved the profile in %s.", folder)
