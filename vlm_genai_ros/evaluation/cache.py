"""Keeps a model's replies on disk, by all that could change them."""

import hashlib
import json
import sqlite3
import threading
from dataclasses import asdict, fields, replace
from pathlib import Path

from vlm_genai_ros.answering.backend import Backend, Reply, Request
from vlm_genai_ros.backends.wrapper import Wrapper
from vlm_genai_ros.core.errors import InputError

CACHE_VERSION = 1
_VISION, _WHOLE = 'vision_encoding_duration_mean', 'generate_duration_mean'
_FIRST_FIELDS = ('pictures', 'times', 'prompt', 'generation', 'settings', 'constraint')
_LATER_FIELDS = [f for f in fields(Request) if f.name not in (*_FIRST_FIELDS, 'alternatives')]


class Cached(Wrapper):
    """Each reply is committed as it comes, so a killed run loses none.

    Once open, a cache that fails costs time and never an answer. `trouble` then says so.
    """

    def __init__(self, inner: Backend, path: Path) -> None:
        super().__init__(inner)
        self.misses = 0
        self.trouble = ''
        self._path = path
        # The pictures that the model saw last, and the milliseconds that encoding them took.
        self._vision_pass: tuple[list[bytes], float] = ([], 0.0)
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(
                path, 30, isolation_level=None, check_same_thread=False
            )
            version = self._database.execute('PRAGMA user_version').fetchone()[0]
            if version > CACHE_VERSION:
                raise InputError(f'A newer release wrote {path}. Upgrade, or use another --cache.')
            if version < CACHE_VERSION:
                self._database.execute(f'PRAGMA user_version = {CACHE_VERSION}')
            self._database.execute('CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, reply)')
        except sqlite3.Error as error:
            raise InputError(
                f'Cannot use the cache {path} ({error}). Delete it, or give another --cache.'
            ) from None

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Return the stored reply, or get and store one. Failures are not stored."""
        key = self._key(request)
        with self._lock:
            reply = self._load(key)
            self.misses += reply is None
        if reply is None:
            reply = self._with_whole_cost(request, self.inner.generate(request, cancel))
            if reply.text.strip() or reply.finish_reason == 'length':
                with self._lock:
                    self._store(key, reply)
        return reply

    def close(self) -> None:
        """Close the file and the model."""
        self._database.close()
        super().close()

    def _with_whole_cost(self, request: Request, reply: Reply) -> Reply:
        """Add the time of a shared vision pass, since a later run may ask this question alone."""
        pictures, own = (
            [picture.digest for picture in request.pictures],
            reply.metrics.get(_VISION),
        )
        last, paid = self._vision_pass
        if own is None or pictures != last or own >= paid:
            self._vision_pass = (pictures, own or 0.0)
            return reply
        longer = {k: ms + paid - own for k, ms in reply.metrics.items() if k in (_VISION, _WHOLE)}
        return replace(reply, metrics={**reply.metrics, **longer})

    def _load(self, key: str) -> Reply | None:
        try:
            query = self._database.execute('SELECT reply FROM replies WHERE key = ?', (key,))
            row = query.fetchone()
            return Reply(**json.loads(row[0])) if row else None
        except (sqlite3.Error, ValueError, TypeError) as error:
            self._note(f'is damaged ({error}), so the model was asked again. Delete it.')
            return None

    def _store(self, key: str, reply: Reply) -> None:
        try:
            self._database.execute(
                'REPLACE INTO replies VALUES (?, ?)', (key, json.dumps(asdict(reply)))
            )
        except sqlite3.Error as error:
            self._note(
                f'could not keep every answer ({error}), so a rerun will ask the model again. '
                'Make room, or give another --cache.'
            )

    def _note(self, trouble: str) -> None:
        self.trouble = self.trouble or f'The cache {self._path} {trouble}'

    def _key(self, request: Request) -> str:
        settings = request.settings
        facts = [
            self.identity,
            [picture.digest.hex() for picture in request.pictures],
            request.times if settings.vision_mode == 'video' else None,
            [settings.system_prompt, request.prompt, request.generation, request.alternatives],
            asdict(request.constraint) if request.constraint else None,
            [settings.http_video, settings.http_extra_body],
        ]
        # These count only where they are used, so that stored keys are still found.
        later = ((field, getattr(request, field.name)) for field in _LATER_FIELDS)
        facts += [{field.name: value} for field, value in later if value != field.default]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
