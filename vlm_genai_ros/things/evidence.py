"""Saves the picture and the record of each event, on threads that no answer waits for."""

import enum
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from vlm_genai_ros.core.boxes import MOST_BOXES
from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.core.event import END
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.health import Level
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.things.background import Worker
from vlm_genai_ros.things.evidence_folder import EvidenceFolder

# So many whole frames may wait for the encoder.
_MOST_UNENCODED = 32
# Only their JPEGs wait for the disk, and the events of one frame share one. So more of those may.
_MOST_UNSAVED = 512
# Seconds after which a write is slow.
_SLOW = 3.0
# Seconds for which a loss stays in the diagnostics.
_REMEMBERED = 10.0
_TakesJpeg = Callable[[bytes], None]


class Saving(enum.Enum):
    """What has become of a picture that was queued."""

    SAVED = enum.auto()
    PENDING = enum.auto()
    LOST = enum.auto()


class PictureSink(Protocol):
    """Gets each alert's picture, as the `~/evidence` topic does."""

    def is_listening(self) -> bool:
        """Say whether anyone would receive a picture now."""

    def show(self, frame: Frame, event: str, jpeg: bytes) -> None:
        """Take the picture of a frame, with the id of the event that it started."""


class Evidence:
    """Thread-safe. Encoding and writing each have a thread, so a slow disk delays no topic."""

    def __init__(self, sink: PictureSink | None = None) -> None:
        self.folder: EvidenceFolder | None = None
        self._most = 0
        self._sink = sink
        self.to_json: Callable[[Record], str] = Record.to_json
        self._encoder = Worker()
        self._writer = Worker()
        # The pictures that wait for the encoder, each with the number of events that it is for.
        self._unencoded: Counter[Picture] = Counter()
        self._lock = threading.Condition()
        self._warnings = ThrottledLog(logging.getLogger(__name__))
        # When each picture that is not yet written was queued, oldest first.
        self._unsaved: dict[str, float] = {}
        # What waits for the disk under each name. A better frame replaces the one before.
        self._encoded: dict[str, tuple[EvidenceFolder, Record, bytes]] = {}
        # The latest names that have no file, because writing it failed.
        self._never_saved: deque[str] = deque(maxlen=_MOST_UNSAVED)
        self._saved = self._lost = 0
        self._problem = ''
        self._lost_at = 0.0
        self._failing = False

    def configure(self, folder: EvidenceFolder | None, megabytes: float) -> None:
        """Save into this folder from now on, or into none."""
        with self._lock:
            if folder is not self.folder:
                self._problem = ''
                self._failing = False
            self.folder = folder
            self._most = int(megabytes * 1e6)

    def new_name(self, words: Sequence[str], stamp: int | None = None) -> str | None:
        """Name a picture by a recording's `stamp`, or by the present. None if none is saved."""
        with self._lock:
            if self.folder and self._has_room():
                return f'{self.folder.new_stem(words, stamp)}.jpg'
            return None

    def keep(
        self, picture: Picture, record: Record, shown: Frame | None = None, event: str = ''
    ) -> None:
        """Queue a picture, to be saved as the record's `evidence`, and `shown` for an `event`."""
        sink = self._sink if shown and self._sink and self._sink.is_listening() else None
        with self._lock:
            save = None
            is_end = bool(record.event and record.event.get('phase') == END)
            if (
                self.folder
                and record.evidence
                and self._has_room(record.evidence, picture, is_end)
            ):
                self._unsaved.setdefault(record.evidence, time.monotonic())
                save = partial(self._queue, record.evidence, self.folder, record)
            show = partial(sink.show, shown, event) if sink and shown else None
            if save or (show and self._can_encode(picture)):
                self._unencoded[picture] += 1
                self._encoder.submit(partial(self._encode, picture, show, save))

    def wait(self, seconds: float | None = None) -> None:
        """Wait for each of the two threads to finish, for up to `seconds` each."""
        self._encoder.wait(seconds)
        self._writer.wait(seconds)

    def await_saving(self, name: str, seconds: float) -> Saving:
        """Wait up to so long for a picture and its record to be on the disk."""
        with self._lock:
            if not self._lock.wait_for(lambda: name not in self._unsaved, max(seconds, 0)):
                return Saving.PENDING
            return Saving.LOST if name in self._never_saved else Saving.SAVED

    @property
    def problem(self) -> str:
        """Why evidence was last lost."""
        return self._problem

    def take_loss(self) -> str:
        """Return why evidence was lost since the last call, or nothing."""
        with self._lock:
            problem = self._problem
            self._problem = ''
            return problem

    def health(self) -> tuple[tuple[Level, str], dict[str, float]]:
        """Return how saving goes, and its figures."""
        with self._lock:
            now = time.monotonic()
            waited = now - next(iter(self._unsaved.values()), now)
            figures = {
                'saved': self._saved,
                'lost': self._lost,
                'pending': len(self._unsaved),
                'megabytes': round(self.folder.size / 1e6, 2) if self.folder else 0,
            }
            if self._failing:
                return (Level.ERROR, self._problem), figures
            if waited >= _SLOW:
                slow = f'The disk is slow: evidence has waited {waited:.0f} s to be saved.'
                return (Level.WARN, slow), figures
            if self._problem and now - self._lost_at < _REMEMBERED:
                return (Level.WARN, self._problem), figures
            return (Level.OK, 'Saving.' if self._saved else 'Waiting for an alert.'), figures

    def _can_encode(self, picture: Picture | None, is_end: bool = False) -> bool:
        # All things in view may end at once. Their best frames were in memory already.
        most = _MOST_UNENCODED + is_end * MOST_BOXES
        return picture in self._unencoded or len(self._unencoded) < most

    def _has_room(
        self, name: str = '', picture: Picture | None = None, is_end: bool = False
    ) -> bool:
        if not self._can_encode(picture, is_end):
            self._lose('Alerts come faster than their pictures can be encoded.')
        elif self.folder and name not in self._unsaved and len(self._unsaved) >= _MOST_UNSAVED:
            self._lose(f'The disk of {self.folder.path} is too slow.')
        else:
            return True
        return False

    def _encode(self, picture: Picture, show: _TakesJpeg | None, save: _TakesJpeg | None) -> None:
        jpeg = b''
        try:
            jpeg = picture.jpeg
        finally:
            with self._lock:
                self._unencoded -= Counter([picture])
            if save:
                save(jpeg)
        if show:
            show(jpeg)

    def _queue(self, name: str, folder: EvidenceFolder, record: Record, jpeg: bytes) -> None:
        with self._lock:
            if name not in self._encoded:
                self._writer.submit(partial(self._save, name))
            self._encoded[name] = folder, record, jpeg

    def _save(self, name: str) -> None:
        with self._lock:
            folder, record, jpeg = self._encoded.pop(name)
        problem = '' if jpeg else 'Its frame could not be encoded.'
        is_new = False
        try:
            if jpeg:
                stem = name.removesuffix('.jpg')
                text = self.to_json(record)
                is_new = folder.save(stem, jpeg, f'{text}\n'.encode(), self._most)
        except OSError as error:
            problem = f'Cannot write to evidence_path {folder.path}: {error.strerror}.'
        except Exception as error:
            problem = describe(error)
        is_there = not problem or folder.holds(name)
        with self._lock:
            if not is_there:
                self._never_saved.append(name)
            while is_there and name in self._never_saved:
                self._never_saved.remove(name)
            if name not in self._encoded:
                self._unsaved.pop(name, None)
            self._failing = bool(problem) and folder is self.folder
            self._saved += is_new
            if problem:
                self._lose(problem)
            self._lock.notify_all()

    def _lose(self, reason: str) -> None:
        self._lost += 1
        self._problem = f'Evidence was lost. {reason}'
        self._lost_at = time.monotonic()
        self._warnings.throttled('lost', self._problem, self._lost_at)
