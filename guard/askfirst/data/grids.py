"""Finds the table in a sheet or a delimited text, as people really save them."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from askfirst.errors import InputError

logger = logging.getLogger("askfirst")

Grid = Sequence[Sequence[str]]

MMLU_COLUMNS = ("question", "a", "b", "c", "d", "answer")
TOP_ROWS, TOP_CHARACTERS = 20, 10**6
NO_DELIMITER = "\x1f"
NAME = re.compile(r"\s*(?:[^\W\d]\S*(?:\s+\S+){0,3}\s*)?")
TOTAL = re.compile(r"(?i)\s*(?:(?:grand |sub-?)?totals?|sum|average|mean|count)\b[\s:\d]*")


def split(place: str, text: str, delimiters: str, wanted: Collection[str]) -> Grid:
    """At the delimiter that gives the widest header. A single column has none."""

    def width(delimiter: str) -> int:
        top = list(
            itertools.islice(_reader(text[:TOP_CHARACTERS], delimiter, strict=False), TOP_ROWS)
        )
        return 0 if (row := _header(top, wanted)) is None else len(top[row])

    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    widest = max(delimiters, key=width)
    rows: list[list[str]] = []
    try:
        rows.extend(_reader(text, NO_DELIMITER if width(widest) == 1 else widest, strict=True))
    except csv.Error:
        raise InputError(
            f"{place}, row {len(rows) + 1}: bad quotes. A quoted cell must end at its last quote."
        ) from None
    return rows


def table(place: str, grid: Grid, wanted: Collection[str]) -> list[tuple[str, Any]] | None:
    """The rows under the header that names one of the `wanted` columns, if there is one."""
    header: Sequence[str]
    filled = [(number, cells) for number, cells in enumerate(grid, 1) if _is_filled(cells)]
    if (top := _header(grid, wanted)) is not None:
        header = [column_name(cell) for cell in grid[top]]
        # Files that were joined repeat their header.
        filled = [
            (number, cells) for number, cells in filled if number > top and cells != grid[top]
        ]
    elif filled and all(len(cells) == 6 and cells[5] in tuple("ABCD") for _, cells in filled):
        header = MMLU_COLUMNS
    else:
        return None
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{place} has two columns named {min(twice)}.")
    rows = []
    for number, cells in filled:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(f"{place}, row {number}: more cells than columns; quote the text.")
        rows.append((f"{place}, row {number}", dict(zip(header, cells, strict=False))))
    while rows and _is_total(rows[-1][1], wanted):
        logger.warning("Left out %s, which holds totals.", rows.pop()[0])
    return rows


def column_name(name: str) -> str:
    return "_".join(name.lower().split())


def _reader(text: str, delimiter: str, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _header(grid: Grid, wanted: Collection[str]) -> int | None:
    """The widest of the top rows to name a wanted column, since a title may stand above it."""
    top = grid[:TOP_ROWS]
    named = [
        index
        for index, cells in enumerate(top)
        if any(column_name(cell) in wanted for cell in cells)
        and not any(_heads(above, cells) for above in top[:index])
    ]
    return max(named, key=lambda index: _width(top[index]), default=None)


def _heads(above: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether `above` is a row of names for `cells`, which are then data whatever they say."""
    return _width(above) >= max(_width(cells), 2) and all(map(NAME.fullmatch, above))


def _width(cells: Sequence[str]) -> int:
    return max((count for count, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _is_filled(cells: Sequence[str]) -> bool:
    return "".join(cells).strip() not in ("", "```")


def _is_total(row: dict[str, str], wanted: Collection[str]) -> bool:
    """It starts with a word such as "Total", and holds no other text that could be a question."""
    first = next((cell for cell in row.values() if cell.strip()), "")
    texts = (cell for name, cell in row.items() if name in wanted and cell.strip())
    return bool(TOTAL.match(first)) and all(TOTAL.fullmatch(text) for text in texts)
