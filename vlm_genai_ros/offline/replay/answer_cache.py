"""Keeps a model's replies on disk, by all that could change them."""

import hashlib
import json
import sqlite3
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path

from vlm_genai_ros.backends.wrapper import Wrapper
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.offline.outputs.database import Database
from vlm_genai_ros.pipeline.answering.backend import Backend, Reply, Request, check_ending
from vlm_genai_ros.settings.fields import HTTP, Settings

CACHE_VERSION = 2
_VISION = 'vision_encoding_duration_mean'
_WHOLE = 'generate_duration_mean'


class Cached(Wrapper):
    """Each reply is committed as it comes, so a killed run loses none.

    Once open, a cache that fails costs time and never an answer. `warnings` then says so.
    """

    def __init__(self, inner: Backend, path: Path, settings: Settings) -> None:
        super().__init__(inner)
        self.misses = 0
        self._path = path
        self._failure = ''
        # When each reply that an earlier run had stored was made.
        self._opened = time.time()
        self._reused = list[float]()
        # The pictures that the model saw last, and the milliseconds that encoding them took.
        self._vision_pass: tuple[list[bytes], float] = ([], 0.0)
        self._lock = threading.Lock()
        self._database = Database(path, self._prepare, self._note)
        try:
            self._database.open()
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f'Cannot use the cache {path} ({error}). Delete it, or give another --cache.'
            ) from None
        # A local model's identity covers its files. A server's model can change under its name.
        self._revision = ''
        if settings.backend == HTTP:
            from vlm_genai_ros.backends.openai_http.model_list import model_revision

            self._revision = model_revision(settings)

    @property
    def warnings(self) -> list[str]:
        """What the user should know about the answers so far."""
        texts = [f'The cache {self._path} {self._failure}'] * bool(self._failure)
        if self._reused and self.name == HTTP:
            since = time.strftime('%Y-%m-%d %H:%M', time.localtime(min(self._reused)))
            texts.append(
                f'{len(self._reused)} answers of {self.model} are cached, the oldest from '
                f"{since}. If the server's model has changed since, delete {self._path}."
            )
        return texts

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Return the stored reply, or get and store one. Failures are not stored."""
        key = self._key(request)
        with self._lock:
            reply = self._load(key)
            self.misses += reply is None
        if reply is None:
            reply = self._with_whole_cost(request, self.inner.generate(request, cancel))
            if reply.text.strip() or reply.finish_reason == 'length':
                row = (key, json.dumps(asdict(reply)), time.time(), self._revision)
                self._database.run('REPLACE INTO replies VALUES (?, ?, ?, ?)', *row)
        return reply

    def close(self) -> None:
        """Close the file and the model."""
        self._database.close()
        super().close()

    def _prepare(self, database: sqlite3.Connection) -> None:
        saved = self._path.stat().st_mtime if self._path.exists() else 0
        if (version := database.execute('PRAGMA user_version').fetchone()[0]) > CACHE_VERSION:
            raise InputError(
                f'A newer release wrote {self._path}. Upgrade, or use another --cache.'
            )
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        if tables not in ([], [('replies',)]):
            raise InputError(f'{self._path} is not a cache of answers. Give another --cache.')
        if version == CACHE_VERSION:
            return
        database.create_function('ended_well', 1, _ended_well)
        # Version 1 has the first two columns, and may hold generations that were aborted.
        database.executescript(f"""
            BEGIN IMMEDIATE;
            CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, reply);
            ALTER TABLE replies ADD COLUMN saved DEFAULT {saved};
            ALTER TABLE replies ADD COLUMN revision DEFAULT '';
            DELETE FROM replies WHERE NOT ended_well(reply);
            PRAGMA user_version = {CACHE_VERSION};
            COMMIT;
        """)

    def _with_whole_cost(self, request: Request, reply: Reply) -> Reply:
        """Add the time of a shared vision pass, since a later run may ask this question alone."""
        pictures = [picture.digest for picture in request.pictures]
        own, (last, paid) = reply.metrics.get(_VISION), self._vision_pass
        if own is None or pictures != last or own >= paid:
            self._vision_pass = (pictures, own or 0.0)
            return reply
        longer = {k: ms + paid - own for k, ms in reply.metrics.items() if k in (_VISION, _WHOLE)}
        return replace(reply, metrics={**reply.metrics, **longer})

    def _load(self, key: str) -> Reply | None:
        row = self._database.run('SELECT reply, saved, revision FROM replies WHERE key = ?', key)
        if row is None or (row[2] and self._revision and row[2] != self._revision):
            return None
        try:
            reply = Reply(**json.loads(row[0]))
        except (ValueError, TypeError) as error:
            self._note(error, 'SELECT')
            return None
        if row[1] < self._opened:
            self._reused.append(row[1])
        return reply

    def _note(self, error: Exception, statement: str) -> None:
        self._failure = self._failure or (
            f'is damaged ({error}), so the model was asked again. Delete it.'
            if statement.startswith('SELECT')
            else f'could not keep every answer ({error}), so a rerun will ask the model again. '
            'Make room, or give another --cache.'
        )

    def _key(self, request: Request) -> str:
        settings = request.settings
        facts: list[object] = [
            self.identity,
            [picture.digest.hex() for picture in request.pictures],
            request.times if settings.vision_mode == 'video' else None,
            [settings.system_prompt, request.prompt, request.generation, request.alternatives],
            asdict(request.constraint) if request.constraint else None,
            [settings.http_video, settings.http_extra_body],
        ]
        # This is part of the stored format: another key would lose every stored answer.
        if request.candidates != 2:
            facts.append({'candidates': request.candidates})
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _ended_well(reply: str) -> bool:
    try:
        check_ending(json.loads(reply).get('finish_reason'))
    except (BackendError, ValueError, TypeError, AttributeError):
        return False
    return True
