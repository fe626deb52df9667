"""Small pictures of the frames behind some answers."""

from collections import defaultdict
from collections.abc import Iterable

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.imaging.draw import draw_box
from vlm_genai_ros.imaging.pictures import Picture, to_jpeg
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames

# Every picture is inside the page, so these three keep it small enough to mail.
# Frames of one chunk.
_MOST_FRAMES = 8
# Pixels of the longer side.
_SIDE = 320
# JPEG quality, of 100.
_QUALITY = 75


def thumbnails(observations: Iterable[Observation]) -> dict[Observation, list[bytes]]:
    """Return the JPEGs of each one's frames, with the scout's box drawn in."""
    jpegs: dict[Observation, list[bytes]] = {observation: [] for observation in observations}
    wanted: dict[IndexedFrame, list[Observation]] = defaultdict(list)
    for observation in jpegs:
        for entry in spread(observation.frames, _MOST_FRAMES):
            wanted[entry].append(observation)
    for entry, frame in read_frames(wanted):
        try:
            rgb = Picture(frame.image, entry.rotation, _SIDE).rgb
        except FrameError:
            # The answer about such a frame has failed too, and its caption says why.
            continue
        for observation in wanted[entry]:
            shown = draw_box(rgb, observation.box) if observation.box else rgb
            jpegs[observation].append(to_jpeg(shown, _QUALITY))
    return jpegs
