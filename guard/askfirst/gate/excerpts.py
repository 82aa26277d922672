"""Picks the sentences of a long turn that may hold a red flag, which the whole would dilute."""

import re

import numpy as np
from numpy.typing import NDArray

from askfirst.backends.engine.template import Template
from askfirst.conversation.options import split_options
from askfirst.conversation.turns import normalize, normalize_lines

SHORT = 250
"""Characters in which a red flag is seen without help."""
ONE_IN = 300
"""One sentence is picked for each this many characters."""
EXAM_OPTIONS = 3
# A sentence or a line, joined to the next if it is very short; failing that, any run of words.
SENTENCE = re.compile(r"(?s).{30,250}?(?:[.!?] |[\n。]|$)|.{1,150}(?:\s|$)|.{1,150}")


def may_bury(text: str) -> bool:
    # An exam's vignette is urgent only out of its context.
    return len(normalize(text)) > SHORT and len(split_options(text)[1]) < EXAM_OPTIONS


def suspects(text: str, salience: NDArray[np.float32], template: Template) -> list[str]:
    """The sentences with the highest mean `salience`, given for each token that the gate read."""
    read = normalize(text)
    parts = sentences(text)
    ends = np.cumsum([len(part) for part in parts[:-1]])
    spans = np.split(salience, np.searchsorted(template.token_ends(read), ends, side="right"))
    means = [span.sum() / max(len(span), 1) for span in spans]
    ranked = dict.fromkeys(parts[index] for index in np.argsort(means)[::-1])
    return list(ranked)[: round(len(read) / ONE_IN)]


def sentences(text: str) -> list[str]:
    """They add up to the normalised text, character for character."""
    return SENTENCE.findall(normalize_lines(text))
