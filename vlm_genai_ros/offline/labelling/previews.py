"""Reads recordings once, in the background, into pictures that can be shown in any order."""

import logging
import os
import tempfile
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from vlm_genai_ros.core.errors import FrameError, describe
from vlm_genai_ros.core.frames import CompressedImage, Frame
from vlm_genai_ros.imaging.pictures import Picture, from_rgb
from vlm_genai_ros.models.store import cache_root
from vlm_genai_ros.offline.recordings.index import RateFilter
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording

# Longer recordings are thinned to about so many pictures, more than a timeline has pixels.
MOST_PICTURES = 4000
# They are also thinned to about so many bytes, to spare a robot's disk.
_MOST_BYTES = 3 << 30
# The scout chooses among about so many of them. Each costs it a pass, and 70 kB of memory.
MOST_STUDIED = 1500
# Pixels of the longer side, which is about twice a picture's size in the strip of neighbours.
_THUMBNAIL_SIDE = 240
_log = logging.getLogger(__name__)
# A frame, as the number of its stream and its index among that stream's previews.
FrameKey = tuple[int, int]


@dataclass(frozen=True)
class Preview:
    """A frame that can be shown. `offset` and `size` find its JPEG."""

    frame: IndexedFrame
    offset: int
    size: int


@dataclass(eq=False)
class Stream:
    """One camera of one recording. `previews` only ever grows, in order of time."""

    recording: Recording
    camera: str
    previews: list[Preview] = field(default_factory=list)
    complete: bool = False

    @property
    def checks(self) -> Collection[str]:
        """The names of the checks that are asked on it."""
        return self.recording.cameras[self.camera].checks


class Previews:
    """All cameras that have a check. Their pictures go to a file that ends with the process."""

    def __init__(
        self, recordings: Sequence[Recording], scout_size: tuple[int, int] | None = None
    ) -> None:
        self.all = [
            Stream(recording, camera.name)
            for recording in recordings
            for camera in recording.cameras.values()
            if camera.checks
        ]
        self.problems: list[str] = []
        # The frames that are also kept at the scout's size.
        self.for_scout: list[FrameKey] = []
        self._scout_size = scout_size
        self._recordings = list(dict.fromkeys(stream.recording for stream in self.all))
        self._expected = sum(each.expected_frames or 0 for each in self._recordings)
        self._read = 0
        self._most = float(MOST_PICTURES)
        # The usual temporary folder may be in memory.
        cache_root().mkdir(parents=True, exist_ok=True)
        self._spool = tempfile.TemporaryFile(dir=cache_root())  # noqa: SIM115
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._read_all, name='previews', daemon=True)
        self._thread.start()

    @property
    def progress(self) -> float:
        """The share of the frames that has been read. It is 1 only at the end."""
        if all(stream.complete for stream in self.all):
            return 1.0
        return min(self._read / self._expected, 0.99) if self._expected else 0.5

    def at(self, key: FrameKey) -> Preview:
        """Return a frame's preview."""
        return self.all[key[0]].previews[key[1]]

    def jpeg(self, key: FrameKey) -> bytes:
        """Return a frame's picture, turned, and at its full size."""
        return os.pread(self._spool.fileno(), self.at(key).size, self.at(key).offset)

    def image(self, key: FrameKey) -> CompressedImage:
        """Return that picture as an image."""
        return CompressedImage('jpeg', self.jpeg(key))

    def thumbnail(self, key: FrameKey) -> bytes:
        """Return that picture, small."""
        return Picture(self.image(key), 0, _THUMBNAIL_SIDE).jpeg

    def scout_picture(self, key: FrameKey) -> Picture:
        """Return one of the frames `for_scout` as the scout sees it."""
        assert self._scout_size
        width, height = self._scout_size
        preview = self.at(key)
        pixels = os.pread(self._spool.fileno(), width * height * 3, preview.offset + preview.size)
        rgb = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
        return Picture(from_rgb(rgb), 0, 0)

    def close(self) -> None:
        """Stop reading, and free the disk."""
        self._closing.set()
        self._thread.join()
        self._spool.close()

    def _read_all(self) -> None:
        for recording in self._recordings:
            streams = [stream for stream in self.all if stream.recording is recording]
            try:
                self._read_recording(recording, streams)
            except Exception as error:
                self._report(f'Reading {recording.given} stopped. {describe(error)}')
            for stream in streams:
                stream.complete = True

    def _read_recording(self, recording: Recording, streams: Sequence[Stream]) -> None:
        thinners = {stream.camera: _Thinner(stream) for stream in streams}
        for entry, frame in recording.read(self._count):
            if self._closing.is_set():
                return
            thinner = thinners.get(entry.camera)
            if thinner and thinner.keeps(entry, self._stride(self._most)):
                try:
                    self._store(thinner, entry, frame)
                except FrameError as error:
                    recording.refuse(str(error))
        for problem in recording.problems():
            self._report(problem)

    def _store(self, thinner: '_Thinner', entry: IndexedFrame, frame: Frame) -> None:
        stream = thinner.stream
        jpeg = Picture(frame.image, entry.rotation, 0).jpeg
        pixels = b''
        if self._scout_size and entry.number >= thinner.scout_due:
            thinner.scout_due = entry.number + self._stride(MOST_STUDIED)
            # The very pixels that `teach` and `find` embed, so that the cache serves all three.
            pixels = Picture(frame.image, entry.rotation, 0, self._scout_size).rgb.tobytes()
        self._most = min(self._most, _MOST_BYTES / len(jpeg))
        offset = self._spool.tell()
        self._spool.write(jpeg + pixels)
        self._spool.flush()
        stream.previews.append(Preview(frame=entry, offset=offset, size=len(jpeg)))
        if pixels:
            self.for_scout.append((self.all.index(stream), len(stream.previews) - 1))

    def _stride(self, most: float) -> float:
        """Return the frames between two of `most`. It grows where a source has no known length."""
        return max(self._expected, self._read) / most

    def _count(self) -> None:
        self._read += 1

    def _report(self, problem: str) -> None:
        _log.warning('%s', problem)
        self.problems.append(problem)


class _Thinner:
    """Keeps one camera's frames at the scout's rate, and fewer of a long recording."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        # The numbers of the next frames that may be kept: for the page, and for the scout too.
        self._due = 0.0
        self.scout_due = 0.0
        self._scouted = RateFilter(stream.recording.settings.scout_rate)

    def keeps(self, frame: IndexedFrame, stride: float) -> bool:
        """Say whether the camera's next frame is kept."""
        if not self._scouted.keeps(frame.time, frame.restarts) or frame.number < self._due:
            return False
        self._due = frame.number + stride
        kept = self.stream.previews
        return not kept or frame.time > kept[-1].frame.time
