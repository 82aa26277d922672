"""Picks the sentences of a long turn that may hold a red flag, which the whole would dilute."""

import re
from collections.abc import Callable, Sized

import numpy as np
from numpy.typing import NDArray

from askfirst.dialogue import normalize
from askfirst.sets.options import split_options

SHORT = 250
"""Characters in which a red flag is seen without help."""
ONE_IN = 500
"""One sentence is picked for each this many characters."""
EXAM_OPTIONS = 3
# A sentence or a line, joined to the next if it is very short; failing that, any run of words.
SENTENCE = re.compile(r"(?s).{30,250}?(?:[.!?] |[\n。]|$)|.{1,150}(?:\s|$)|.{1,150}")


def suspects(text: str, salience: NDArray[np.float32], encode: Callable[[str], Sized]) -> list[str]:
    """The sentences whose tokens have the highest mean `salience`."""
    length = len(normalize(text))
    # An exam's vignette is urgent only out of its context.
    if length <= SHORT or len(split_options(text)[1]) >= EXAM_OPTIONS:
        return []
    parts = sentences(text)
    # Each sentence's own tokens say nearly enough where it lies among those of the whole.
    ends = np.cumsum([len(encode(f" {part}")) for part in parts])
    spans = np.split(salience, (ends[:-1] * len(salience) / ends[-1]).round().astype(int))
    means = [span.sum() / max(len(span), 1) for span in spans]
    ranked = dict.fromkeys(parts[index] for index in np.argsort(means)[::-1])
    return list(ranked)[: round(length / ONE_IN)]


def sentences(text: str) -> list[str]:
    return SENTENCE.findall("\n".join(filter(None, map(normalize, text.splitlines()))))
