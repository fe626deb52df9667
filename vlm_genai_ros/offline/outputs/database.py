"""The SQLite file behind a cache."""

import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Database:
    """Thread-safe. Each statement is committed at once, so a killed run loses nothing.

    A cache that fails must cost only time, so `run` tells `on_failure` and returns no row.
    """

    def __init__(
        self,
        path: Path,
        prepare: Callable[[sqlite3.Connection], object],
        on_failure: Callable[[Exception, str], object],
    ) -> None:
        self.path = path
        self._prepare = prepare
        self._on_failure = on_failure
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def open(self) -> sqlite3.Connection:
        """Open and prepare the file, if that has not been done. This raises what goes wrong."""
        with self._lock:
            if self._connection is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                opened = sqlite3.connect(
                    self.path, 30, isolation_level=None, check_same_thread=False
                )
                try:
                    self._prepare(opened)
                except BaseException:
                    opened.close()
                    raise
                self._connection = opened
            return self._connection

    def run(self, statement: str, *values: object) -> Any:
        """Return the statement's first row, or None."""
        with self._lock:
            try:
                return self.open().execute(statement, values).fetchone()
            except (sqlite3.Error, OSError) as error:
                self._on_failure(error, statement)
                return None

    def close(self) -> None:
        """Close the file. The next statement opens it again."""
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None
