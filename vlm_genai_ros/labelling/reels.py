"""Reads recordings once, in the background, into pictures that can be shown in any order."""

import logging
import os
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vlm_genai_ros.core.errors import FrameError, InputError, describe
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.imaging.pictures import LazyPicture, OpenCvImaging, from_rgb
from vlm_genai_ros.intake.intake import Intake
from vlm_genai_ros.models.store import cache_root

# Longer recordings are thinned to about this many pictures, which bounds the disk that they take.
MOST_PICTURES = 4000
# The scout chooses among about so many of them.
MOST_STUDIED = 1500
_LONGEST_SIDE = 1024
_log = logging.getLogger(__name__)
# A frame, as the number of its reel and its own number there.
Spot = tuple[int, int]


@dataclass(frozen=True)
class Still:
    """A frame that can be shown. `time` is as in labels, and the rest finds its JPEG."""

    time: float
    # Whether `evaluate` looks at this frame, given `frame_rate`.
    scorable: bool
    frame_id: str
    offset: int
    size: int


@dataclass(eq=False)
class Reel:
    """One camera of one source. `stills` only ever grows, in order of time."""

    feed: Feed
    camera: str
    stills: list[Still] = field(default_factory=list)
    complete: bool = False


class Reels:
    """All cameras that have a check. Their pictures go to a file that ends with the process."""

    def __init__(self, feeds: Sequence[Feed], scout_size: tuple[int, int] | None = None) -> None:
        if any(feed.is_endless for feed in feeds):
            raise InputError('A live camera cannot be labelled. Record a bag first.')
        self.all = [
            Reel(feed, camera)
            for feed in feeds
            for camera in feed.topics
            if feed.settings.active_cameras()[camera].checks
        ]
        self.problems: list[str] = []
        # The frames that are also kept at the scout's size.
        self.for_scout: list[Spot] = []
        self._scout_size = scout_size
        self._feeds = list(dict.fromkeys(reel.feed for reel in self.all))
        self._expected, self._read = sum(f.expected_frames or 0 for f in self._feeds), 0
        # The usual temporary folder may be in memory.
        cache_root().mkdir(parents=True, exist_ok=True)
        self._spool = tempfile.TemporaryFile(dir=cache_root())  # noqa: SIM115
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._read_all, name='reels', daemon=True)
        self._thread.start()

    @property
    def progress(self) -> float:
        """The share of the frames that has been read. It is 1 only at the end."""
        if all(reel.complete for reel in self.all):
            return 1.0
        return min(self._read / self._expected, 0.99) if self._expected else 0.5

    def wait(self, seconds: float) -> bool:
        """Wait until all is read, and say whether it is."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def jpeg(self, still: Still) -> bytes:
        """Return a frame's picture."""
        return os.pread(self._spool.fileno(), still.size, still.offset)

    def scout_picture(self, spot: Spot) -> LazyPicture:
        """Return one of the frames `for_scout` as the scout sees it."""
        still, (width, height) = self.all[spot[0]].stills[spot[1]], self._scout_size or (0, 0)
        pixels = os.pread(self._spool.fileno(), width * height * 3, still.offset + still.size)
        return LazyPicture(
            from_rgb(np.frombuffer(pixels, np.uint8).reshape(height, width, 3)), 0, 0
        )

    def close(self) -> None:
        """Stop reading, and free the disk."""
        self._closing.set()
        self._thread.join()
        self._spool.close()

    def _read_all(self) -> None:
        for feed in self._feeds:
            reels = [reel for reel in self.all if reel.feed is feed]
            try:
                self._read_feed(feed, reels)
            except Exception as error:
                self._report(f'Reading {feed.name} stopped. {describe(error)}')
            for reel in reels:
                reel.complete = True

    def _read_feed(self, feed: Feed, reels: Sequence[Reel]) -> None:
        sieves = {reel.camera: _Sieve(reel) for reel in reels}
        for camera, frame in feed.frames(self._count):
            if self._closing.is_set():
                return
            if (sieve := sieves.get(camera)) and (
                kept := sieve.keep(frame, self._stride(MOST_PICTURES))
            ):
                try:
                    self._store(sieve, frame, *kept)
                except FrameError:
                    sieve.unreadable += 1
        if unreadable := sum(sieve.unreadable for sieve in sieves.values()):
            self._report(f'{feed.name}: {unreadable} frames cannot be decoded.')
        if repeated := sum(sieve.repeated for sieve in sieves.values()):
            self._report(f'{feed.name}: {repeated} frames repeat earlier times, and are left out.')
        for loss in feed.losses:
            self._report(str(loss))

    def _store(self, sieve: '_Sieve', frame: Frame, time: float, scorable: bool) -> None:
        stills, rotation = sieve.reel.stills, sieve.camera.rotation
        jpeg, pixels = LazyPicture(frame.image, rotation, _LONGEST_SIDE).jpeg, b''
        if self._scout_size and sieve.count >= sieve.scout_due:
            sieve.scout_due = sieve.count + self._stride(MOST_STUDIED)
            # The very pixels that `teach` and `find` embed, so that the cache serves all three.
            pixels = LazyPicture(frame.image, rotation, 0, self._scout_size).rgb.tobytes()
        offset = self._spool.tell()
        self._spool.write(jpeg + pixels)
        self._spool.flush()
        stills.append(Still(time, scorable, frame.frame_id, offset, len(jpeg)))
        if pixels:
            self.for_scout.append((self.all.index(sieve.reel), len(stills) - 1))

    def _stride(self, most: int) -> float:
        """Return the frames between two of `most`. It grows where a source has no known length."""
        return max(self._expected, self._read) / most

    def _count(self) -> None:
        self._read += 1

    def _report(self, problem: str) -> None:
        _log.warning('%s', problem)
        self.problems.append(problem)


class _Sieve:
    """Keeps one camera's frames at the scout's rate."""

    def __init__(self, reel: Reel) -> None:
        self.reel = reel
        self.count = self.unreadable = self.repeated = 0
        self.scout_due = 0.0
        settings = replace(reel.feed.settings, chunk_size=1, chunk_overlap=0)
        self.camera = settings.active_cameras()[reel.camera]
        self._intake = Intake(self.camera, settings, OpenCvImaging())
        as_scout = replace(self.camera, frame_rate=settings.scout_rate)
        self._scout_intake = Intake(as_scout, settings, OpenCvImaging())
        self._first: int | None = None
        # Scorable frames are thinned by themselves, or a stride could miss them all.
        self._due = {True: 0.0, False: 0.0}

    def keep(self, frame: Frame, stride: float) -> tuple[float, bool] | None:
        """Return the frame's time and whether it is scorable, if it is due after `stride`."""
        self.count += 1
        taken = self._intake.take(frame)
        if not taken.frame:
            self.unreadable += 1
            return None
        self._first = taken.frame.stamp if self._first is None else self._first
        time = round((taken.frame.stamp - self._first) / SECOND, 6)
        scorable = taken.chunk is not None
        if not self._scout_intake.take(frame).chunk or self.count < self._due[scorable]:
            return None
        if self.reel.stills and time <= self.reel.stills[-1].time:
            self.repeated += 1
            return None
        self._due[scorable] = self.count + stride
        return time, scorable
