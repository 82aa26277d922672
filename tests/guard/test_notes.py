"""The package's notes are whole, and each sentence is short enough to be quoted."""

import tomllib
from importlib.resources import files
from pathlib import Path

import pytest

NOTES = Path(str(files("askfirst"))) / "sources/notes"
SECTIONS = {
    "medicines": [
        "use", "schedule", "dose", "missed_dose", "stopping", "food_and_alcohol", "pregnancy",
        "breastfeeding", "children", "who_must_not", "interactions", "fine_with", "side_effects",
        "get_help",
    ],
    "complaints": ["about", "what_helps", "avoid", "see_someone", "emergency"],
    "first_aid": ["signs", "steps", "avoid"],
}  # fmt: skip


@pytest.mark.parametrize("kind", SECTIONS)
def test_each_note_has_its_names_sections_and_sources(kind):
    paths = list((NOTES / kind).glob("*.toml"))
    assert len(paths) >= 16
    for path in paths:
        note = tomllib.loads(path.read_text("utf-8"))
        assert note["names"], path
        assert sorted(note["sections"]) == sorted(SECTIONS[kind]), path
        assert all(source["url"].startswith("https://") for source in note["checked_against"]), path
        sentences = [sentence for part in note["sections"].values() for sentence in part]
        assert max(len(sentence.split()) for sentence in sentences) <= 32, path
