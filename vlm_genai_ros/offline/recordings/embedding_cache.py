"""Keeps the scout's embeddings on disk, for every verb that reads recordings."""

import hashlib
import json
import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.models.store import SCOUT_MODEL, cache_root
from vlm_genai_ros.offline.outputs.database import Database
from vlm_genai_ros.scout.encoder import Encoder, RegionHead
from vlm_genai_ros.scout.sighting import Sighting
from vlm_genai_ros.settings.fields import Settings

_log = logging.getLogger(__name__)
# In the file's name, so that releases with different formats can share a machine.
VERSION = 1
MAX_EMBEDDINGS = 60_000
T = TypeVar('T')


class CachedEncoder(Encoder):
    """An encoder that embeds no picture twice. A cache that fails costs only time."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        weights = (self.folder / SCOUT_MODEL).with_suffix('.bin').stat().st_size
        # Precisions share a fingerprint, and differ in size.
        self._identity = f'{self.fingerprint} {weights}'
        self._database = Database(
            cache_root() / f'embeddings-{VERSION}.sqlite', _prepare, self._warn
        )
        self._warned = False

    def key_of(self, picture: Picture) -> str:
        """Return the name that the picture's embedding is kept under."""
        return hashlib.sha256(self._identity.encode() + picture.digest).hexdigest()[:32]

    def embed(self, picture: Picture) -> np.ndarray:
        """Return the stored embedding, or compute and store it."""
        if (known := self.stored(key := self.key_of(picture))) is not None:
            return known
        if not self.loaded:
            super().embed(picture)
        embedding, seconds = self._timed(lambda: Encoder.embed(self, picture))
        self._database.run(
            'REPLACE INTO embeddings VALUES (?, ?, ?)', key, seconds, embedding.tobytes()
        )
        return embedding

    def locate(self, rgb: np.ndarray, heads: Sequence[RegionHead]) -> list[list[Sighting]]:
        """Return the stored sightings, or find and store them. Features are too large to keep."""
        self.locator.check_prepared()
        picture = hashlib.sha256(rgb.tobytes()).hexdigest()
        topic = [
            'sightings',
            # Its size tells a locator from the one that `prepare` has replaced.
            self.locator.path.stat().st_size,
            picture,
            rgb.shape,
            [(head.digest, region) for head, region in heads],
        ]
        if known := self.recall(topic):
            self.seconds += known[0]
            return [[Sighting(x, *map(tuple, rest)) for x, *rest in own] for own in known[1]]
        self.locator.load_for(rgb)
        sightings, seconds = self._timed(lambda: Encoder.locate(self, rgb, heads))
        rows = [[list(vars(each).values()) for each in own] for own in sightings]
        self.remember(topic, [seconds, rows])
        return sightings

    def stored(self, key: str) -> np.ndarray | None:
        """Return the embedding under a key, if it is still there."""
        row = self._database.run('SELECT seconds, embedding FROM embeddings WHERE key = ?', key)
        if row is None:
            return None
        self.seconds += row[0]
        return np.frombuffer(row[1], np.float16).reshape(len(self.windows), -1)

    def has(self, key: str) -> bool:
        """Say whether the embedding under a key is still there."""
        return self._database.run('SELECT 1 FROM embeddings WHERE key = ?', key) is not None

    def recall(self, topic: object) -> Any:
        """Return what `remember` was given for this scout and topic, or None."""
        row = self._database.run('SELECT value FROM notes WHERE key = ?', self._note_key(topic))
        return json.loads(row[0]) if row else None

    def remember(self, topic: object, value: object) -> None:
        """Keep a JSON value, such as the list of a recording's frames."""
        self._database.run(
            'REPLACE INTO notes VALUES (?, ?)', self._note_key(topic), json.dumps(value)
        )

    def close(self) -> None:
        """Close the file, and free the model."""
        self._database.close()
        self.unload()

    def _timed(self, work: Callable[[], T]) -> tuple[T, float]:
        started = time.monotonic()
        cpu = time.process_time()
        result = work()
        # Waiting for a busy machine is not the scout's cost, and would be remembered for good.
        seconds = min(time.monotonic() - started, time.process_time() - cpu)
        self.seconds += seconds
        return result, seconds

    def _note_key(self, topic: object) -> str:
        return hashlib.sha256(json.dumps([self._identity, topic]).encode()).hexdigest()

    def _warn(self, error: Exception, statement: str) -> None:
        if not self._warned:
            _log.warning(
                '%s fails (%s), so the scout works without it.', self._database.path, error
            )
        self._warned = True


def _prepare(database: sqlite3.Connection) -> None:
    database.executescript(f"""
        PRAGMA page_size = 16384;
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        CREATE TABLE IF NOT EXISTS embeddings (key PRIMARY KEY, seconds, embedding);
        CREATE TABLE IF NOT EXISTS notes (key PRIMARY KEY, value);
        DELETE FROM embeddings
            WHERE rowid <= (SELECT max(rowid) FROM embeddings) - {MAX_EMBEDDINGS};
        DELETE FROM notes WHERE rowid <= (SELECT max(rowid) FROM notes) - {10 * MAX_EMBEDDINGS};
    """)
