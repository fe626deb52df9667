"""Routes a source's frames to the cameras that the settings name."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.device import DeviceSource
from vlm_genai_ros.sources.images import ImageSource
from vlm_genai_ros.sources.messages import POSE_TYPES
from vlm_genai_ros.sources.opening import choose_topic, list_topics, matching_topics, open_source
from vlm_genai_ros.sources.source import Bag, Loss

_log = logging.getLogger(__name__)


class Feed:
    """One source under one set of settings. Making it checks both, and reads no frame."""

    def __init__(self, name: str, settings: Settings, topic: str | None = None) -> None:
        self.name, self.settings = name, settings
        self._source = open_source(name)
        self.is_endless = isinstance(self._source, DeviceSource)
        # The pictures of a folder. Each one's time in seconds is its index.
        self.files = self._source.paths if isinstance(self._source, ImageSource) else ()
        # The topic of each camera that the source has frames for, and that has something to ask.
        cameras = settings.active_cameras()
        self.topics = {
            camera: found
            for camera, found in self._route(topic).items()
            if cameras[camera].prompt or cameras[camera].checks
        }
        if not self.topics:
            raise InputError(f'There is nothing to ask about {name}: set a prompt or a check.')
        self._pose_topic = self._find_poses()
        self.refused_frames = 0
        # What the latest whole reading of the source had to leave out.
        self.losses: list[Loss] = []
        # The stamps of each camera's first and latest frames so far.
        self.spans: dict[str, tuple[int, int]] = {}

    @property
    def expected_frames(self) -> int | None:
        """How many frames the source says it has."""
        return sum(self._source.topics[topic] or 0 for topic in set(self.topics.values())) or None

    def note(self, camera: str, placed: Frame | None) -> None:
        """Keep track of a frame as the intake placed it, or of its refusal."""
        if placed:
            first, last = self.spans.get(camera, (placed.stamp,) * 2)
            self.spans[camera] = (first, max(last, placed.stamp))
        else:
            self.refused_frames += 1

    def frames(self, on_frame: Callable[[], object] = lambda: None) -> Iterator[tuple[str, Frame]]:
        """Yield each frame with the name of each camera that gets it."""
        empty = True
        losses: list[Loss] = []
        for topic, frame in self._source.frames(set(self.topics.values()), losses.append):
            empty = False
            on_frame()
            yield from ((camera, frame) for camera, own in self.topics.items() if own == topic)
        self.losses = losses
        if empty:
            reasons = ''.join(f' {loss}' for loss in losses)
            raise InputError(f'{self.name} has no frame that can be read.{reasons}')

    def poses(self) -> Iterator[tuple[int, Pose]]:
        """Yield the poses on `pose_topic` in recorded order, each with its header's stamp."""
        if self._pose_topic and isinstance(self._source, Bag):
            yield from ((stamp, pose) for stamp, _, pose in self._source.poses(self._pose_topic))

    def _find_poses(self) -> str:
        if not (wanted := self.settings.pose_topic):
            return ''
        types = self._source.types if isinstance(self._source, Bag) else {}
        usable = [topic for topic, kind in types.items() if kind in POSE_TYPES]
        hint = f' Its pose topics: {", ".join(usable)}.' if usable else ''
        found = matching_topics(wanted, types)
        if len(found) > 1:
            raise InputError(f'In {self.name}, pose_topic could be {" or ".join(found)}.')
        if not found:
            _log.warning('%s has no topic %s, so it gives no poses.%s', self.name, wanted, hint)
            return ''
        if found[0] not in usable:
            raise InputError(
                f'pose_topic {found[0]} is {types[found[0]]} in {self.name}. It must be '
                f'Odometry, PoseStamped or PoseWithCovarianceStamped.{hint}'
            )
        return found[0]

    def _route(self, wanted: str | None) -> dict[str, str]:
        cameras = self.settings.active_cameras()
        if '' in cameras or '' in self._source.topics:
            return dict.fromkeys(cameras, choose_topic(self._source, wanted))
        routes = {}
        for name, camera in cameras.items():
            found = matching_topics(camera.subscribed_topic, self._source.topics)
            if len(found := found or matching_topics(camera.topic, self._source.topics)) == 1:
                routes[name] = found[0]
            elif not wanted:
                _log.warning(
                    '%s has no one topic %s for camera %s.', self.name, camera.topic, name
                )
        if wanted:
            topic = choose_topic(self._source, wanted)
            routes = {
                name: topic for name in cameras if routes.get(name) == topic or len(cameras) == 1
            }
        if not routes:
            raise InputError(
                f'No cameras.<name>.topic matches {wanted or "the bag"}. '
                f'{self.name} has:{list_topics(self._source)}'
            )
        return routes


def feeds_of(names: Iterable[str], settings: Settings, topic: str | None) -> list[Feed]:
    """Return one feed for each source, under its first name, so that no frame counts twice."""
    first: dict[Path, str] = {}
    for name in names:
        first.setdefault(typed_path(name).resolve(), name)
    return [Feed(name, settings, topic) for name in first.values()]
