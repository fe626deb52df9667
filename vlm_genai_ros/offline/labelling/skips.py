"""Remembers the frames that the person skipped, in a hidden file beside the labels."""

import json
import logging
from collections.abc import Iterable, Mapping

from vlm_genai_ros.offline.labels.editing import LabelFile
from vlm_genai_ros.offline.outputs.files import write_atomically
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording

_log = logging.getLogger(__name__)
# A check, a source, a camera, and a picture's name or a frame's time.
_Entry = tuple[str, ...]


class Skips:
    """A skip is no label, so it stays out of the labels file. `sources` names the recordings."""

    def __init__(self, labels: LabelFile, sources: Mapping[Recording, str]) -> None:
        self._labels = labels
        self._sources = sources
        self._path = labels.path.with_name(f'.{labels.path.name}.skipped')
        self.entries = self._read()

    def among(self, check: str, frames: Iterable[IndexedFrame]) -> list[IndexedFrame]:
        """Return those of the frames that were skipped for a check."""
        return [frame for frame in frames if self._entry(check, frame) in self.entries]

    def set(self, check: str, frame: IndexedFrame, is_skipped: bool) -> None:
        """Skip a frame, or take that back. Another page's skips are kept."""
        with self._labels.locked():
            entry = {self._entry(check, frame)}
            entries = self._read() | entry if is_skipped else self._read() - entry
            write_atomically(self._path, json.dumps(sorted(entries)).encode())
            self.entries = entries

    def _entry(self, check: str, frame: IndexedFrame) -> _Entry:
        place = frame.file or f'{frame.time:.6f}'
        return check, self._sources[frame.recording], frame.camera, place

    def _read(self) -> frozenset[_Entry]:
        try:
            return frozenset(tuple(map(str, each)) for each in json.loads(self._path.read_bytes()))
        except FileNotFoundError:
            return frozenset()
        except (OSError, ValueError, TypeError) as error:
            _log.warning('Cannot read %s (%s), so skipped frames come again.', self._path, error)
            return frozenset()
