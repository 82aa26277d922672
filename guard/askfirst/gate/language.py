"""Tells which of the wording's languages a text is in."""

from collections.abc import Collection

FEW_WORDS = 4
WIDELY_SPOKEN = (
    "en", "es", "pt", "fr", "de", "it", "nl", "pl", "ro", "tr", "tl", "vi", "id", "sw",
    "zh", "ja", "ko", "ar", "fa", "ur", "hi", "bn", "ru", "uk", "el", "he", "th",
)  # fmt: skip


def language_of(text: str, offered: Collection[str]) -> str:
    """Its code, or nothing if it is not among those `offered`."""
    import py3langid  # it takes a second to load, and English needs none of it

    # A few words of Spanish can pass for Catalan or Galician, so rarer languages do not compete.
    known = {*WIDELY_SPOKEN, *offered}
    ranked = [str(code) for code, _ in py3langid.rank(text) if code in known]
    likely = ranked[: 3 if len(text.split()) <= FEW_WORDS else 1]
    return next((code for code in likely if code in offered), "")
