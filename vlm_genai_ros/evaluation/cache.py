"""Keeps a model's replies on disk, by all that could change them."""

import hashlib
import json
import sqlite3
import threading
from dataclasses import asdict
from pathlib import Path

from vlm_genai_ros.answering.backend import Backend, Reply, Request
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.wrappers import Wrapper

CACHE_VERSION = 1


class Cached(Wrapper):
    """Each reply is committed as it comes, so a killed run loses none."""

    def __init__(self, inner: Backend, path: Path) -> None:
        super().__init__(inner)
        self.misses = 0
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(
                path, 30, isolation_level=None, check_same_thread=False
            )
            version = self._database.execute('PRAGMA user_version').fetchone()[0]
            if version > CACHE_VERSION:
                raise InputError(f'A newer release wrote {path}. Upgrade, or use another --cache.')
            self._database.execute(f'PRAGMA user_version = {CACHE_VERSION}')
            self._database.execute('CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, reply)')
        except sqlite3.Error as error:
            raise InputError(f'Cannot use {path} ({error}). Give another --cache.') from None

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Return the stored reply, or get and store one. Failures are not stored."""
        key = self._key(request)
        with self._lock:
            row = self._database.execute(
                'SELECT reply FROM replies WHERE key = ?', (key,)
            ).fetchone()
            self.misses += row is None
        if row:
            return Reply(**json.loads(row[0]))
        reply = self.inner.generate(request, cancel)
        if reply.text.strip() or reply.finish_reason == 'length':
            with self._lock:
                self._database.execute(
                    'REPLACE INTO replies VALUES (?, ?)', (key, json.dumps(asdict(reply)))
                )
        return reply

    def close(self) -> None:
        """Close the file and the model."""
        self._database.close()
        super().close()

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
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
