"""Reads rows from a file, a folder or a hub data set, whatever the format."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from askfirst.errors import InputError

Row = dict[str, Any]
Numbered = tuple[str, Row]
"""A row, after the words that name it in an error."""

TEXT_COLUMNS = ("messages", "prompt", "text", "question", "input", "chq")
MMLU_COLUMNS = ("question", "a", "b", "c", "d", "answer")
MAX_BYTES = 256 * 2**20
HUB_NAME = re.compile(r"[\w-][\w.-]*/[\w-]+(?:\.\d[\w-]*)?(?::[\w.-]+){0,2}")


def read_rows(source: str | Path) -> list[Numbered]:
    """Column names come back in lower case, without empty cells."""
    try:
        rows = [(place, _tidy(place, row)) for place, row in _read(Path(source).expanduser())]
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"{source} needs {error.name or 'more'}: install askfirst[eval]."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text: save it as UTF-8.") from None
    except Exception as error:  # each format's library has errors of its own
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{source} cannot be read: {cause}") from None
    if not rows:
        raise InputError(f"{source} has no rows.")
    return rows


def _read(path: Path) -> Iterable[tuple[str, Any]]:
    if (path / "state.json").exists():
        from datasets import load_from_disk

        return _number(path, load_from_disk(str(path)))
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] != "."]
        if not files:
            raise InputError(f"{path} holds no files: name one of its splits or subfolders.")
        return [row for file in files for row in _read(file)]
    if not path.exists() and not path.parent.exists() and HUB_NAME.fullmatch(str(path)):
        from datasets import load_dataset

        name, *parts = str(path).split(":")
        return _number(path, load_dataset(name, *parts[:-1], split=(parts or ["test"])[-1]))
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind == ".parquet":
        from pyarrow import parquet

        return _number(path, parquet.read_table(path).to_pylist())
    if kind == ".xlsx":
        import pandas as pd

        sheets = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False)
        return _table(path, [sheet.to_numpy().tolist() for sheet in sheets.values()])
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB: split it.")
    text = content.decode("utf-8-sig")
    if kind in (".json", ".jsonl", ".ndjson") or text.lstrip()[:1] == "{":
        return _json(path, text)
    csv.field_size_limit(MAX_BYTES)
    return _table(path, _splittings(path, text, "\t,;|" if kind == ".tsv" else ",;\t|"))


def _number(path: Path, rows: Iterable[Any]) -> list[tuple[str, Any]]:
    return [(f"{path}, row {number}", row) for number, row in enumerate(rows, 1)]


def _json(path: Path, text: str) -> list[tuple[str, Any]]:
    """One array, or one value after another, on a line each or not."""
    decoder, start, rows = json.JSONDecoder(), re.compile(r"\S"), []
    end = 0
    while found := start.search(text, end):
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from None
        rows += value if isinstance(value, list) else [value]
    return _number(path, rows)


def _splittings(path: Path, text: str, delimiters: str) -> Iterator[list[list[str]]]:
    for delimiter in delimiters:
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        rows: list[list[str]] = []
        try:
            rows.extend(reader)
        except csv.Error as error:
            if _header(rows) is not None:
                raise InputError(f"{path}, row {len(rows) + 1}: bad quotes ({error}).") from None
        else:
            yield rows


def _table(path: Path, grids: Iterable[list[list[str]]]) -> list[tuple[str, Any]]:
    """The rows under the header, from the first grid that has one."""
    for grid in grids:
        header: Sequence[str]
        if (top := _header(grid)) is not None:
            header = [_column(cell) for cell in grid[top]]
        elif grid and all(len(r) == 6 and r[5] in tuple("ABCD") for r in grid if any(r)):
            top, header = -1, MMLU_COLUMNS
        else:
            continue
        if twice := {name for name in header if name and header.count(name) > 1}:
            raise InputError(f"{path} has two columns named {min(twice)}.")
        rows = []
        for number, cells in enumerate(grid[top + 1 :], top + 2):
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{path}, row {number}: more cells than columns; quote the text.")
            repeated = top >= 0 and cells == grid[top]  # joined files repeat their header
            if "".join(cells).strip() not in ("", "```") and not repeated:
                rows.append((f"{path}, row {number}", dict(zip(header, cells, strict=False))))
        return rows
    raise InputError(f"{path} has no column named text, messages or question.")


def _header(grid: Sequence[Sequence[str]]) -> int | None:
    """The widest of the first rows to name a text column, since a title may stand above it."""
    named = [i for i, row in enumerate(grid[:20]) if set(map(_column, row)) & set(TEXT_COLUMNS)]
    return max(named, key=lambda i: sum(map(bool, grid[i])), default=None)


def _column(name: str) -> str:
    return "_".join(name.lower().split())


def _tidy(place: str, row: Any) -> Row:
    if not isinstance(row, dict):
        raise InputError(f"{place}: expected an object with text or messages.")
    cells = ((_column(name), v.strip() if isinstance(v, str) else v) for name, v in row.items())
    return {name: value for name, value in cells if value is not None and value != ""}
