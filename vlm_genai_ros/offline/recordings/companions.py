"""The topics of a bag that go with its frames: `camera_info`, TF, depth and detections."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Calibration, Detections, Transform
from vlm_genai_ros.offline.recordings.in_step import InStep, Placed, Timed
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.offline.recordings.routing import depth_topic, tf_topics
from vlm_genai_ros.pipeline.looks.held_frames import stamp_tolerance
from vlm_genai_ros.sources import messages
from vlm_genai_ros.sources.calibrations import Calibrations
from vlm_genai_ros.sources.opening import matching_topics
from vlm_genai_ros.sources.source import Bag, Loss
from vlm_genai_ros.things.depth_buffer import MOST_APART, DepthBuffer
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.transforms import TransformTree

# TF is read this far ahead of the frames, so that each has a transform on both sides.
_AHEAD = 3 * SECOND
# Depth is large. It is read as far as a frame's may be, and as far again for one out of order.
_DEPTH_AHEAD = 2 * MOST_APART


class Companions:
    """Reads them in step with the frames, so memory does not grow with the bag.

    Making one refuses a recording that lacks the detections or the depth that are named.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._bag = recording.bag
        self._types = self._bag.types if self._bag else {}
        self._unreadable: Counter[str] = Counter()
        self._calibrations = Calibrations()
        self.geometry = Geometry(self._calibration, lens_problems=self._calibrations.problems)
        # Each camera's present frame, and the `camera_info` of each camera and depth topic.
        self._present: dict[str, IndexedFrame] = {}
        self._infos: dict[str, InStep[Any]] = {}
        checks = (
            check for camera in recording.cameras.values() for check in camera.checks.values()
        )
        self._detections = {
            check.when_topic: InStep(self._detected(self._detector(check.when_topic)))
            for check in checks
            if check.when_topic
        }
        self._recent: list[tuple[str, Detections]] = []
        self._depths: dict[str, InStep[Frame]] = {}
        for name, camera in recording.cameras.items():
            if camera.depth_topic:
                topic = depth_topic(recording.given, self._bag, camera.depth_topic)
                self.geometry.depths[name] = DepthBuffer(topic, is_read_ahead=True)
                self._depths[name] = InStep(self._depth_images(topic))
        self._transforms: list[InStep[Transform]] = []
        self._read_ahead: list[Placed[Transform]] = []
        if recording.settings.map_frame:
            self.geometry.tree = TransformTree()
            if self._bag:
                self._open_tf(self._bag, self.geometry.tree)

    def read_transforms(self, frame: IndexedFrame) -> None:
        """Bring the tree and the calibration up to this frame."""
        self._present[frame.camera] = frame
        if not (tree := self.geometry.tree):
            return
        for transforms in self._transforms:
            for placed in transforms.placed_until(frame, _AHEAD):
                tree.add(placed.message.content, is_ahead=True)
                self._read_ahead.append(placed)
        waiting = []
        for placed in self._read_ahead:
            if placed.is_due(frame):
                tree.reach(placed.message.content)
            else:
                waiting.append(placed)
        self._read_ahead = waiting

    def read_depth(self, frame: IndexedFrame) -> None:
        """Bring the camera's depth up to this frame."""
        if depth := self.geometry.depths.get(frame.camera):
            for image in self._depths[frame.camera].until(frame, _DEPTH_AHEAD):
                depth.add(image)
            depth.lens = self._lens(depth.topic, depth.topic, frame.camera)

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
        return self._lens(camera, self._recording.topics[camera], camera)

    def _lens(self, key: str, beside: str, camera: str) -> Calibration | None:
        """Return the calibration beside a topic, as of the camera's present frame.

        It is read only when asked for, since most checks never need it.
        """
        due = []
        if key not in self._infos:
            self._infos[key] = InStep(self._infos_beside(beside))
            # A recorder may get the first one only after the first frames.
            due = [first.content] if (first := next(self._infos_beside(beside), None)) else []
        if frame := self._present.get(camera):
            for message in self._infos[key].until(frame):
                due = [message]
        for message in due:
            self._calibrations.take(key, self._recording.topics[camera], message)
        return self._calibrations.get(key)

    def _infos_beside(self, image: str) -> Iterator[Timed[Any]]:
        topics = (messages.info_topic(image), f'{image}/camera_info')
        topic = next((t for t in topics if self._types.get(t) == messages.CAMERA_INFO), None)
        last = 0
        for received, message in self._read(topic) if topic else ():
            stamp = messages.stamp_of(message)
            # Some drivers never stamp it, or only once.
            yield Timed(message, received, None if stamp in (0, last) else stamp)
            last = stamp

    def _open_tf(self, bag: Bag, tree: TransformTree) -> None:
        images = self._recording.topics.values()
        moving, static = (tf_topics(bag, ending, images) for ending in ('tf', 'tf_static'))
        if rivals := next((topics for topics in (moving, static) if len(topics) > 1), None):
            self.geometry.tf_problem = (
                f"TF could be {' or '.join(rivals)}, and the cameras' namespaces do not say which."
            )
            return
        for topic in static:
            # A recorder may get a link only after the first frames, so its first one holds there.
            for message in self._transformed(topic, is_static=True):
                if message.content.child not in tree:
                    tree.add(message.content)
        self._transforms = [
            InStep(self._transformed(topic, topic in static)) for topic in (*static, *moving)
        ]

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

    def _detected(self, topic: str) -> Iterator[Timed[Detections]]:
        for received, message in self._read(topic):
            detections = messages.detections_of(message)
            yield Timed(detections, received, detections.stamp)

    def _depth_images(self, topic: str) -> Iterator[Timed[Frame]]:
        for received, message in self._read(topic):
            image = messages.frame_of(message, received)
            yield Timed(image, received, image.stamp or received)

    def _transformed(self, topic: str, is_static: bool) -> Iterator[Timed[Transform]]:
        for received, message in self._read(topic):
            for each in messages.transforms_of(message, is_static):
                yield Timed(each, received, each.stamp, each.child)
