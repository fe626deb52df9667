"""Where a recording's cameras went, by TF or by `pose_topic`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.offline.rounds.report import Card, Keyframe, Report, Route

# A route has at most so many points, and a recording's camera so many keyframes.
_MOST_POINTS = 1500
_MOST_KEYFRAMES = 400
# A keyframe is taken after so many metres, or after a turn by this angle.
_STEP = 1.0
_TURN = np.radians(25)
_Where = tuple[str, float, float]


def with_routes(report: Report, recording: Recording) -> Report:
    """Return a recording's list with its routes and keyframes, and where each card was seen."""
    pictured = {card.picture.image for card in report.cards if card.picture}
    seen_from: dict[object, _Where] = {}
    views: dict[object, Keyframe | None] = {}
    routes = []
    keyframes = []
    for camera, index in recording.index.items():
        wanted = {*spread(index, _MOST_POINTS), *(frame for frame in index if frame in pictured)}
        parts = defaultdict(list)
        posed: list[Keyframe] = []
        for frame, where, keyframe in camera_places(recording, camera, wanted):
            parts[where[0], frame.restarts].append(where[1:])
            seen_from[frame] = where
            views[frame] = keyframe
            posed += filter(None, [keyframe])
        routes += [Route(frame_id, points) for (frame_id, _), points in parts.items()]
        keyframes += spread(_apart(posed), _MOST_KEYFRAMES)

    def located(card: Card) -> Card:
        frame = card.picture.image if card.picture else None
        view = None if 'position' in card.fields else views.get(frame)
        return replace(card, seen_from=seen_from.get(frame) or card.seen_from, view=view)

    cards = [located(card) for card in report.cards]
    return replace(report, cards=cards, routes=routes, keyframes=keyframes)


def camera_places(
    recording: Recording, camera: str, wanted: set[IndexedFrame]
) -> Iterator[tuple[IndexedFrame, _Where, Keyframe | None]]:
    """Yield where the camera was by TF, or else where the robot was by `pose_topic`."""
    companions = Companions(recording)
    geometry = companions.geometry
    map_frame = recording.settings.map_frame
    for frame in sorted(wanted, key=lambda each: each.number):
        companions.read_transforms(frame)
        matrix = geometry.on_map(geometry.viewpoint(camera, '', frame.stamp, map_frame), map_frame)
        if matrix is not None and (lens := geometry.calibration(camera)):
            x, y = matrix[:2, 3].round(3).tolist()
            yield (
                frame,
                (map_frame, x, y),
                Keyframe(frame, frame.stamp, matrix, lens, frame.rotation),
            )
        elif pose := recording.pose_at(frame):
            yield frame, (pose.frame_id, pose.position[0], pose.position[1]), None


def _apart(keyframes: Sequence[Keyframe]) -> list[Keyframe]:
    kept = list(keyframes[:1])
    for keyframe in keyframes:
        move = np.linalg.solve(kept[-1].matrix, keyframe.matrix)
        if np.linalg.norm(move[:3, 3]) >= _STEP or move[2, 2] <= np.cos(_TURN):
            kept.append(keyframe)
    return kept
