"""The topics of a bag that go with its frames: `camera_info`, TF and detections."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any, Generic, TypeVar

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Calibration, Detections, Transform
from vlm_genai_ros.core.stamps import has_restarted
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.pipeline.looks.held_frames import stamp_tolerance
from vlm_genai_ros.sources import messages
from vlm_genai_ros.sources.opening import matching_topics
from vlm_genai_ros.sources.source import Loss
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.transforms import TransformTree

# TF is read this far ahead of the frames, so that each has a transform on both sides.
_AHEAD = 3 * SECOND
T = TypeVar('T', Transform, Detections)


class Companions:
    """Reads them in step with the frames, so memory does not grow with the bag.

    Making one refuses a recording that lacks the detections that a check waits for.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._bag = recording.bag
        self._types = self._bag.types if self._bag else {}
        self._unreadable: Counter[str] = Counter()
        self.geometry = Geometry(cache(self._calibration))
        checks = (
            check for camera in recording.cameras.values() for check in camera.checks.values()
        )
        self._detections = {
            check.when_topic: _InStep(self._detected(self._detector(check.when_topic)))
            for check in checks
            if check.when_topic
        }
        self._recent: list[tuple[str, Detections]] = []
        self._transforms: list[_InStep[Transform]] = []
        if recording.settings.map_frame:
            self.geometry.tree = tree = TransformTree()
            for topic in (t for t, kind in self._types.items() if kind in messages.TF_TYPES):
                if topic.endswith('tf_static'):
                    for _, transform in self._transformed(topic, is_static=True):
                        tree.add(transform)
                elif topic.endswith('tf'):
                    self._transforms.append(_InStep(self._transformed(topic, is_static=False)))

    def read_transforms(self, frame: IndexedFrame) -> None:
        """Bring the tree up to this frame."""
        for transforms in self._transforms:
            for transform in transforms.until(frame, _AHEAD):
                if self.geometry.tree:
                    self.geometry.tree.add(transform)

    def detections(self, frame: IndexedFrame) -> Iterator[tuple[str, Detections]]:
        """Yield the detections up to this frame's own, each after its `when_topic`."""
        for topic, own in self._detections.items():
            yield from ((topic, each) for each in own.until(frame, self._tolerance(frame)))

    def detections_about(self, frame: IndexedFrame, frame_id: str) -> dict[str, Detections]:
        """Return the messages about this very frame, by `when_topic`. Give frames in order."""
        self._recent += self.detections(frame)
        self._recent = [each for each in self._recent if each[1].stamp >= frame.stamp - _AHEAD]
        near = self._tolerance(frame)
        own = [each for each in self._recent if abs(each[1].stamp - frame.stamp) <= near]
        # Of cameras with equal stamps, the message that names this one comes last, and so stays.
        return dict(sorted(own, key=lambda each: each[1].frame_id == frame_id))

    def losses(self) -> list[Loss]:
        """Return a loss for each topic of which messages could not be read so far."""
        return [
            Loss(
                f'{topic} in {self._recording.given} has {count} messages that cannot be read as '
                f'{self._types[topic]}.',
                frames=0,
            )
            for topic, count in self._unreadable.items()
        ]

    def _read(self, topic: str) -> Iterator[tuple[int, Any]]:
        for received, message in self._bag.messages(topic) if self._bag else ():
            if message is None:
                self._unreadable[topic] += 1
            else:
                yield received, message

    def _calibration(self, camera: str) -> Calibration | None:
        image = self._recording.topics[camera]
        for topic in (messages.info_topic(image), f'{image}/camera_info'):
            if self._bag and self._types.get(topic) == messages.CAMERA_INFO:
                found = (messages.calibration_of(each, image) for _, each in self._read(topic))
                return next(filter(None, found), None)
        return None

    def _tolerance(self, frame: IndexedFrame) -> int:
        """Return how far a detection's stamp may be from this frame's."""
        first = max(frame.number - 2, 0)
        around = self._recording.index.get(frame.camera, [])[first : frame.number + 2]
        return stamp_tolerance(after.stamp - before.stamp for before, after in pairwise(around))

    def _detector(self, wanted: str) -> str:
        usable = [topic for topic, kind in self._types.items() if kind == messages.DETECTIONS]
        if len(found := matching_topics(wanted, usable)) == 1:
            return found[0]
        other = next((self._types[t] for t in matching_topics(wanted, self._types)), '')
        problem = f'is {other}' if other and not found else 'is not one topic'
        raise InputError(
            f'when_topic {wanted} {problem} in {self._recording.given}. Its Detection2DArray '
            f'topics: {", ".join(usable) or "none"}.'
        )

    def _detected(self, topic: str) -> Iterator[tuple[int, Detections]]:
        for received, message in self._read(topic):
            yield received, messages.detections_of(message)

    def _transformed(self, topic: str, is_static: bool) -> Iterator[tuple[int, Transform]]:
        for received, message in self._read(topic):
            yield from ((received, each) for each in messages.transforms_of(message, is_static))


class _InStep(Generic[T]):
    """A topic's messages, given out as the frames reach their stamps, which may start again."""

    def __init__(self, items: Iterable[tuple[int, T]]) -> None:
        self._items: Iterator[tuple[int, T]] = iter(items)
        self._next: tuple[tuple[int, int], int, T] | None = None
        # For each of its streams, how often the stamps have started again, and the latest.
        self._places: dict[str, tuple[int, int]] = {}

    def until(self, frame: IndexedFrame, ahead: int) -> Iterator[T]:
        """Yield those stamped at most `ahead` of the frame, or received before it."""
        while self._next or self._read():
            assert self._next
            place, received, item = self._next
            if place > (frame.restarts, frame.stamp + ahead) and received > (frame.received or 0):
                return
            self._next = None
            yield item

    def _read(self) -> bool:
        for received, item in self._items:
            stream = getattr(item, 'child', '')
            stamp = item.stamp or 0
            restarts, last = self._places.get(stream, (0, stamp))
            self._places[stream] = place = (restarts + has_restarted(stamp, last), stamp)
            self._next = place, received, item
            return True
        return False
