"""Looks up the medicines that a text names, by their generic or brand names, misspelt or not."""

import bz2
import pickle
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NoReturn

from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

WORD = re.compile(r"[^\W\d_]{3,}")
SHORTEST_MISSPELT = 5
TWO_SLIPS = 8
"""A word of this many letters may be two slips from its name, and a shorter one may be one."""
MOST_MISSPELT = 200
MOST_LOOKALIKES = 4


@dataclass(frozen=True)
class Names:
    words: frozenset[str]
    """Those that name a medicine, in lower case."""
    medicines: frozenset[str]
    lookalikes: tuple[str, ...]
    """The medicines that a misspelt word is close to, where there are several."""

    def replaced(self, text: str, name: str) -> str:
        return WORD.sub(lambda word: name if word[0].lower() in self.words else word[0], text)


@dataclass(frozen=True)
class Lexicon:
    medicines: dict[str, str]
    """From each one-word name to its medicine."""
    common: list[str]
    """The names that a misspelling may stand for. Among them all, any invention has a neighbour."""


def find_names(text: str) -> Names:
    lexicon, english = _lexicon(), _english()
    words = list(dict.fromkeys(WORD.findall(text.lower())))
    found = {word: lexicon.medicines[word] for word in words if word in lexicon.medicines}
    strange = [w for w in words if w not in found and w not in english]
    lookalikes: list[str] = []
    for word in strange[:MOST_MISSPELT]:
        if nearest := _nearest(word, lexicon):
            # A user who has also spelt one of them rightly means that one.
            meant = set(nearest) & set(found.values())
            found[word] = min(meant) if meant else nearest[0]
            if len(nearest) > 1 and not meant:
                lookalikes = lookalikes or sorted(nearest[:MOST_LOOKALIKES])
    return Names(frozenset(found), frozenset(found.values()), tuple(lookalikes))


def _nearest(word: str, lexicon: Lexicon) -> list[str]:
    """The medicines that `word` may be a misspelling of, the closest first."""
    if len(word) < SHORTEST_MISSPELT:
        return []
    most = 2 if len(word) >= TWO_SLIPS else 1
    near = process.extract(word, lexicon.common, scorer=OSA.distance, score_cutoff=most, limit=20)
    english = _english()
    if not near or english.known(english.edit_distance_1(word)).difference(lexicon.medicines):
        return []  # it may as well be a slip in an ordinary word
    (closest, fewest, _), *others = near
    # One slip from the closest is its other spelling, as acyclovir is aciclovir's. And a brand that
    # is further off than the closest is most likely an obscure one.
    names = [closest] + [
        name
        for name, slips, _ in others
        if OSA.distance(name, closest) > 1 and (slips == fewest or lexicon.medicines[name] == name)
    ]
    return list(dict.fromkeys(lexicon.medicines[name] for name in names))


@cache
def _english() -> SpellChecker:
    return SpellChecker(language="en")


@cache
def _lexicon() -> Lexicon:
    # Importing this package would run a pickle from the home folder, so only its data is read.
    package = distribution("drug-named-entity-recognition")
    path = package.locate_file("drug_named_entity_recognition/drug_ner_dictionary.pkl.bz2")
    with bz2.open(str(path)) as file:
        data = _PlainData(file).load()
    english, medicines, common = _english(), {}, []
    for name, (medicine, *_) in data["drug_variant_to_canonical"].items():
        about = data["drug_canonical_to_data"].get(medicine, {})
        is_common = "medline_plus_id" in about or "nhs_url" in about
        # It lists ordinary words too, such as "sits" and "caps".
        if WORD.fullmatch(name) and (is_common or name not in english):
            medicines[name] = medicine
            common += [name] * is_common
    brands = Path(__file__).with_name("brands.txt").read_text("utf-8").splitlines()
    for name in (name for line in brands if not line.startswith("#") for name in line.split()):
        medicines.setdefault(name, name)
        common.append(name)
    return Lexicon(medicines, common)


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"The lexicon of medicines holds code: {module}.{name}.")
