"""Which profile a guard gets, and which model that makes it load."""

import pytest
from models import SMALL, shrink_corpus
from samples import URGENT

from askfirst import Guard, ProfileError, Settings
from askfirst.profiles import store
from askfirst.profiles.profile import CORE_HEADS, Profile
from askfirst.settings import DEFAULT_MODEL, LIGHT_MODEL
from askfirst.training import gate as fitting


@pytest.fixture(autouse=True)
def _own_data(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def keep(guard, model, chosen=True):
    profile = guard.profile.with_manifest(model=model, revision=model.replace("/", "-"))
    store.save(profile, Settings(), chosen)


def test_every_packaged_profile_is_complete_and_calibrated():
    profiles = [Profile.load(folder) for folder in store.SHIPPED.iterdir()]
    assert {DEFAULT_MODEL, LIGHT_MODEL, SMALL} <= {one.manifest.model for one in profiles}
    for profile in profiles:
        assert profile.is_complete
        assert len(profile.manifest.calibrations[f"(local, {profile.manifest.precision})"]) == 3


def test_a_profile_that_the_user_made_decides_the_model(guard, caplog):
    keep(guard, "tried/once", chosen=False)
    assert store.with_model(Settings()).model == "auto"
    keep(guard, "ours/one")
    keep(guard, "ours/one", chosen=False)  # calibrating itself in a new precision undoes nothing
    assert store.with_model(Settings()).model == "ours/one"
    assert "Using ours/one, since your profile is for it" in caplog.text
    keep(guard, "ours/two")
    with pytest.raises(ProfileError, match="ours/one and ours/two: choose one with --model"):
        store.with_model(Settings())
    keep(guard, LIGHT_MODEL)
    assert store.with_model(Settings()).model == LIGHT_MODEL
    assert store.with_model(Settings(model="named/model")).model == "named/model"
    keep(guard, DEFAULT_MODEL)
    assert store.with_model(Settings()).model == "auto"


def test_a_named_profile_decides_the_model(guard, tmp_path):
    keep(guard, LIGHT_MODEL)
    guard.profile.save(tmp_path / "named")
    opened = Guard.from_pretrained(profile=tmp_path / "named", answer=False, audit=False)
    assert opened.model.name == SMALL


def test_missing_heads_that_the_package_lacks_are_fitted(tiny_model, tmp_path, monkeypatch):
    shrink_corpus(tmp_path / "corpus", monkeypatch)
    monkeypatch.setattr(fitting, "ONE_IN", 1)
    settings = {"answer": False, "audit": False, "precision": "full"}
    whole = Guard.from_pretrained(tiny_model, **settings)
    core = tuple(f"gate.{name}/" for name in CORE_HEADS)
    tensors = {key: value for key, value in whole.profile.tensors.items() if key.startswith(core)}
    Profile(whole.profile.manifest, tensors).save(tmp_path / "old")

    opened = Guard.from_pretrained(tiny_model, profile=tmp_path / "old", **settings)
    assert Profile.load(tmp_path / "old").is_complete
    before, after = whole.assess(URGENT), opened.assess(URGENT)
    assert after.au_score == pytest.approx(before.au_score, abs=1e-5)
    assert after.stakes_score == pytest.approx(before.stakes_score, abs=0.1)
