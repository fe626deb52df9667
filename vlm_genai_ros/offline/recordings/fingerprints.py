"""Knows frames again in another file: a copy, a converted bag, or pictures saved from it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording, read_frames
from vlm_genai_ros.scout.taught import NO_STAMP, THUMBNAIL_SIZE, Fingerprints

# Resizing and JPEG change a thumbnail's grey levels by less than this.
_SAME_LEVELS = 3


def fingerprints_of(groups: Sequence[Collection[IndexedFrame]]) -> list[Fingerprints]:
    """Return the fingerprints of each group of frames. This reads their recordings once."""
    frames = read_frames({entry: None for group in groups for entry in group})
    thumbnails = {entry: _thumbnail(entry, frame) for entry, frame in frames}
    return [
        Fingerprints(
            np.array([NO_STAMP if e.recording.pictures else e.stamp for e in group], np.int64),
            np.array([thumbnails[entry] for entry in group]),
        )
        for group in groups
    ]


def find_again(
    recording: Recording, known: Mapping[str, Fingerprints]
) -> dict[str, list[IndexedFrame]]:
    """Return, for each set of known frames, those of an indexed recording that are among them.

    A frame must look the same. Where both have a stamp, that must be the same too, since a fixed
    camera's frames look alike from one day to the next.
    """

    def candidates(entry: IndexedFrame, own: Fingerprints) -> np.ndarray:
        return (own.stamps == NO_STAMP) | bool(recording.pictures) | (own.stamps == entry.stamp)

    entries = (entry for index in recording.index.values() for entry in index)
    wanted = [e for e in entries if any(candidates(e, own).any() for own in known.values())]
    found: dict[str, list[IndexedFrame]] = {name: [] for name in known}
    for entry, frame in recording.read_again(wanted):
        with suppress(FrameError):
            thumbnail = _thumbnail(entry, frame)
            for name, own in known.items():
                apart = own.thumbnails[candidates(entry, own)].astype(int) - thumbnail
                if (np.abs(apart).max(1) <= _SAME_LEVELS).any():
                    found[name].append(entry)
    return found


def _thumbnail(entry: IndexedFrame, frame: Frame) -> np.ndarray:
    rotation = entry.rotation
    rgb = Picture(frame.image, rotation, 0, THUMBNAIL_SIZE).rgb
    return (rgb @ (0.299, 0.587, 0.114)).round().astype(np.uint8).ravel()
