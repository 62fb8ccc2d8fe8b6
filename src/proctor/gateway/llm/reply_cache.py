"""The cache of replies to the host's own model calls. `proctor clean --replies` removes it."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from proctor.core.cache import cached
from proctor.core.home import proctor_home
from proctor.core.locks import locked

_log = logging.getLogger(__name__)


class ReplyCache:
    """JSON values by key, in one file, since one document can take a thousand replies.

    It never raises: a reply that was paid for must not be lost because the cache is broken.
    """

    def __init__(self, name: str) -> None:
        self._folder = proctor_home() / "replies" / name
        self._file = self._folder / "replies.sqlite"

    def get(self, key: str) -> Any:
        """Returns the stored value, or None."""
        with suppress(sqlite3.Error, OSError, ValueError):
            if self._file.exists():
                with self._database() as database:
                    row = database.execute("SELECT value FROM replies WHERE key = ?", (key,)).fetchone()
                if row:
                    return json.loads(row[0])
            return json.loads((self._folder / f"{key}.json").read_bytes())  # as earlier releases stored it
        return None

    def put(self, key: str, value: object) -> None:
        try:
            with self._database() as database:
                database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(value)))
        except (sqlite3.Error, OSError, ValueError) as error:
            _log.info("A reply could not be cached in %s: %s", self._file, error)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        cached(self._folder, lambda folder: None)  # `proctor clean` removes only folders that were made this way
        with locked(self._folder / "replies.lock"):  # SQLite's own locks may stay on one client of a shared disk
            try:
                with closing(sqlite3.connect(self._file, timeout=30, isolation_level=None)) as database:
                    database.execute("PRAGMA synchronous = OFF")
                    database.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT)")
                    yield database
            except sqlite3.DatabaseError as error:
                if type(error) is sqlite3.DatabaseError:  # the file is corrupt; subclasses are for other faults
                    self._file.unlink()
                raise
