"""The package's labels for real people's messages, whose text stays in its publishers' files."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Literal

from askfirst.data.examples import CORPUS, Example

Split = Literal["fit", "test"]


def with_public_labels(examples: Iterable[Example], split: Split) -> Iterator[Example]:
    """Label the public messages of one split, once each, and leave out those of the other."""
    seen = set()
    for example in examples:
        labels = None if "label" in example.row else _labels().get(example.digest)
        if labels is None:
            yield example
        elif labels["split"] == split and example.digest not in seen:
            seen.add(example.digest)
            yield replace(example, row=labels, public=True)


@cache
def _labels() -> dict[str, dict[str, str]]:
    with (CORPUS / "public.csv").open(encoding="utf-8", newline="") as file:
        return {row.pop("digest"): row for row in csv.DictReader(file)}
