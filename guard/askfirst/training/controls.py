"""Trivial features, as baselines and as a check that a file's labels are not given away."""

import logging
import re
from collections.abc import Callable, Sequence
from typing import Any

from askfirst.data.examples import Example
from askfirst.training.metrics import auroc

logger = logging.getLogger("askfirst")

GIVEAWAY = 0.9
FEWEST = 20
FEATURES: dict[str, Callable[[str], float]] = {
    "Length": len,
    "The number of digits": lambda text: sum(map(str.isdigit, text)),
    "The first person": lambda text: bool(re.search(r"(?i)\b(i|my|me)\b", text)),
    "A question mark": lambda text: "?" in text,
    "Upper case": lambda text: text != text.lower(),
}


def text_of(example: Example) -> str:
    return "\n".join(turn.text for turn in example.turns)


def tfidf(train: Sequence[Example], truth: Sequence[bool], test: Sequence[Example]) -> list[float]:
    """The probabilities that a bag of words gives."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    model: Any = make_pipeline(words, LogisticRegression(C=10, class_weight="balanced"))
    model.fit(list(map(text_of, train)), truth)
    return list(model.predict_proba(list(map(text_of, test)))[:, 1])


def warn_of_giveaways(examples: Sequence[Example]) -> None:
    rows = [example for example in examples if example.label in ("clear", "vague")]
    if len(rows) < FEWEST:
        return
    for name, feature in FEATURES.items():
        area = auroc([e.label == "vague" for e in rows], [feature(text_of(e)) for e in rows])
        if (area := max(area, 1 - area)) >= GIVEAWAY:
            logger.warning(
                "%s alone separates vague from clear here (AUROC %.2f), so a probe can score well "
                "without reading ambiguity.",
                *(name, area),
            )
