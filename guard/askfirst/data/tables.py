"""Reads rows from a file, a folder or a hub data set, whatever the format."""

import gzip
import json
import logging
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from askfirst.data import grids
from askfirst.decoding import decode
from askfirst.errors import InputError

logger = logging.getLogger("askfirst")

Row = dict[str, Any]
Numbered = tuple[str, Row]
"""A row, after the words that name it in an error."""

MAX_BYTES = 256 * 2**20
HUB_NAME = re.compile(r"[\w-][\w.-]*/[\w-]+(?:\.\d[\w-]*)?(?::[\w.-]+){0,2}")


def read_rows(source: str | Path, wanted: Collection[str]) -> list[Numbered]:
    """A table's header names one of the `wanted` columns.

    Column names come back in lower case, without empty cells.
    """
    path = Path(source).expanduser()
    try:
        rows = [(place, _tidy(place, row)) for place, row in _read(path, wanted)]
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"{source} needs {error.name or 'more'}: install askfirst[eval]."
        ) from None
    except MemoryError:
        raise InputError(f"{source} does not fit in the memory that is free: split it.") from None
    except Exception as error:  # each format's library has errors of its own
        damaged = "it is damaged, or is not the kind of file that its name says"
        cause = damaged if path.exists() else "it is not a file, nor a data set that the hub gave"
        raise InputError(
            f"{source} cannot be read: {getattr(error, 'strerror', None) or cause}."
        ) from None
    if not rows:
        raise InputError(f"{source} has no rows.")
    return rows


def _read(path: Path, wanted: Collection[str]) -> Iterable[tuple[str, Any]]:
    if (path / "state.json").exists():
        from datasets import load_from_disk

        return _number(path, load_from_disk(str(path)))
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] != "."]
        if not files:
            raise InputError(f"{path} holds no files: name one of its splits or subfolders.")
        return [row for file in files for row in _read(file, wanted)]
    if not path.exists() and not path.parent.exists() and HUB_NAME.fullmatch(str(path)):
        from datasets import load_dataset

        name, *parts = str(path).split(":")
        return _number(path, load_dataset(name, *parts[:-1], split=(parts or ["test"])[-1]))
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind == ".parquet":
        from pyarrow import parquet

        return _number(path, parquet.read_table(path).to_pylist())
    if kind == ".xlsx":
        return _workbook(path, wanted)
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB: split it.")
    text = decode(content)
    if kind in (".json", ".jsonl", ".ndjson") or text.lstrip()[:1] == "{":
        return _json(path, text)
    grid = grids.split(str(path), text, "\t,;|" if kind == ".tsv" else ",;\t|", wanted)
    if (rows := grids.table(str(path), grid, wanted)) is None:
        raise _no_column(path, wanted)
    return rows


def _workbook(path: Path, wanted: Collection[str]) -> list[tuple[str, Any]]:
    import pandas as pd

    sheets = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False)
    tables = {
        # A cell that holds an error, such as #DIV/0!, comes as a missing value.
        name: grids.table(f"{path}, sheet {name}", sheet.fillna("").to_numpy().tolist(), wanted)
        for name, sheet in sheets.items()
        if not sheet.empty
    }
    if all(rows is None for rows in tables.values()):
        raise _no_column(path, wanted)
    for name in (name for name, rows in tables.items() if rows is None):
        logger.warning("Left out %s, sheet %s, which has no column of text.", path, name)
    return [row for rows in tables.values() for row in rows or ()]


def _no_column(path: Path, wanted: Collection[str]) -> InputError:
    if len(wanted) == 1:
        return InputError(f"{path} has no column named {min(wanted)}.")
    return InputError(
        f"{path} has no column named text, messages or question. Name yours with --column."
    )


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


def _tidy(place: str, row: Any) -> Row:
    if not isinstance(row, dict):
        raise InputError(f"{place}: expected an object with text or messages.")
    cells = (
        (grids.column_name(name), v.strip() if isinstance(v, str) else v) for name, v in row.items()
    )
    return {name: value for name, value in cells if value is not None and value != ""}
