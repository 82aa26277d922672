"""Keeps each finished item of a long job on disk, so that an interrupted job resumes."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from platformdirs import user_cache_path

from askfirst.digests import digest
from askfirst.parallel import in_order

T = TypeVar("T")

_SCHEMA = "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, result BLOB)"


class Journal:
    """`job` must name everything that the results depend on, beyond each item's key."""

    def __init__(self, *job: Any) -> None:
        folder = user_cache_path("askfirst", appauthor=False)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path = folder / f"{digest(*job)}.sqlite3"

    def run(
        self, work: Callable[[T], bytes], items: Sequence[T], keys: Sequence[str], title: str
    ) -> list[bytes]:
        with self._open() as store:
            known = {key for (key,) in store.execute("SELECT key FROM results")}
            left = {key: item for key, item in zip(keys, items, strict=True) if key not in known}
            results = in_order(work, list(left.values()), title if left else "")
            for key, result in zip(left, results, strict=True):
                store.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", (key, result))
            query = "SELECT result FROM results WHERE key = ?"
            return [store.execute(query, (key,)).fetchone()[0] for key in keys]

    def run_json(
        self, work: Callable[[T], Any], items: Sequence[T], keys: Sequence[str], title: str
    ) -> list[Any]:
        results = self.run(lambda item: json.dumps(work(item)).encode(), items, keys, title)
        return [json.loads(result) for result in results]

    def forget(self, keys: Sequence[str]) -> None:
        """Drop results that came from patients' text, once the job no longer needs them."""
        with self._open() as store:
            store.execute("PRAGMA secure_delete = ON")
            store.executemany("DELETE FROM results WHERE key = ?", [(key,) for key in keys])

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self._path, 60, isolation_level=None)) as store:
                store.execute("PRAGMA synchronous = OFF")
                store.execute(_SCHEMA)
                yield store
        except sqlite3.Error as error:
            raise OSError(
                f"The cache {self._path} cannot be used ({error}). Free some space, or delete it."
            ) from None
