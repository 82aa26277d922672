"""What an experiment finds. It holds figures and the names of sets, and never a question."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from askfirst.training.metrics import Estimate

Cell = str | int | Estimate
Series = tuple[Sequence[float], Sequence[float]]


@dataclass
class Table:
    name: str
    """Names its CSV file."""
    title: str
    rows: list[dict[str, Cell]]
    note: str = ""


@dataclass
class Panel:
    title: str
    series: dict[str, Series]


@dataclass
class Plot:
    title: str
    kind: Literal["lines", "points", "bars"]
    x: str
    y: str
    panels: list[Panel]


@dataclass
class Report:
    title: str
    setup: dict[str, str]
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
