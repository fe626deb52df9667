"""Small pictures of the frames behind some answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.record import YES, FoundBox
from vlm_genai_ros.imaging.mistakes import draw_legend, draw_mistakes
from vlm_genai_ros.imaging.outlines import Outline, draw_outlines
from vlm_genai_ros.imaging.pictures import Picture, to_jpeg
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames

# Every picture is inside the page, so these keep it small enough to mail.
# Frames of one chunk.
_MOST_FRAMES = 8
# Pixels of the longer side.
_SIDE = 320
# The same for a picture of missed things and wrong boxes, which can be small.
_SIDE_WITH_THINGS = 720
# JPEG quality, of 100.
_QUALITY = 75


def thumbnails(observations: Iterable[Observation]) -> dict[Observation, list[bytes]]:
    """Return the JPEGs of each one's frames, with the scout's boxes drawn in."""
    jpegs: dict[Observation, list[bytes]] = {observation: [] for observation in observations}
    for observation, rgb in _pictures(jpegs, _SIDE):
        outlines = [Outline(found.box, remark=_remark(found)) for found in observation.boxes]
        jpegs[observation].append(to_jpeg(draw_outlines(rgb, outlines), _QUALITY))
    return jpegs


def pictures_of_mistakes(observations: Iterable[Observation]) -> dict[Observation, bytes]:
    """Return a JPEG of each one's right boxes, wrong boxes and missed things."""
    jpegs = {}
    for observation, rgb in _pictures(observations, _SIDE_WITH_THINGS):
        if matched := observation.matched:
            drawn = draw_mistakes(
                rgb,
                right=[found.box for found, _ in matched.right],
                wrong=[found.box for found in matched.wrong],
                missed=[mark.target for mark in matched.missed],
            )
            jpegs[observation] = to_jpeg(drawn, _QUALITY)
    return jpegs


def legend() -> bytes:
    """Return the JPEG that explains `pictures_of_mistakes`."""
    return to_jpeg(draw_legend(_SIDE_WITH_THINGS), _QUALITY)


def _pictures(
    observations: Iterable[Observation], side: int
) -> Iterator[tuple[Observation, np.ndarray]]:
    wanted: dict[IndexedFrame, list[Observation]] = defaultdict(list)
    for observation in observations:
        for entry in spread(observation.frames, _MOST_FRAMES):
            wanted[entry].append(observation)
    for entry, frame in read_frames(wanted):
        try:
            rgb = Picture(frame.image, entry.rotation, side).rgb
        except FrameError:
            # The answer about such a frame has failed too, and its caption says why.
            continue
        for observation in wanted[entry]:
            yield observation, rgb


def _remark(found: FoundBox) -> str:
    return found.answer if found.answer and found.answer != YES else f'{found.probability:.2f}'
