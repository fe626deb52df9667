"""The topics that go with the frames: poses, `camera_info`, TF and detections."""

import time
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from rclpy.node import Node

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.core.health import Level, Status
from vlm_genai_ros.pipeline.health.diagnosis import Condition
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.ros.subscriptions import Follower, message_class
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources import messages
from vlm_genai_ros.things.poses import PoseTrack
from vlm_genai_ros.things.transforms import TransformTree

_SILENCE = 3.0
_POSE = 'pose_topic'
_INFO = 'camera_info'
_TF = 'TF'
_DETECTOR = 'when_topic'
# What a subscription is for, its topic as it was set, and for `camera_info` its camera.
_Key = tuple[str, str, str]


class Companions:
    """Call `follow` now and then, from the executor's main thread."""

    def __init__(self, node: Node, schedule: Schedule) -> None:
        self._node = node
        self._schedule = schedule
        self._context = schedule.context
        self._followers: dict[_Key, Follower] = {}
        self._calibrations: dict[str, Calibration | None] = {}
        self._context.geometry.calibration = self._calibrations.get
        self._poses = 0
        self._pose_heard_at = 0.0
        # Each camera's frame at the last report. By now, its transform should have come.
        self._earlier: Mapping[str, Frame | None] = {}

    def check(self, settings: Settings, names: Collection[str]) -> None:
        """Refuse a topic that is being set, if it has another type or its package is missing."""
        if _POSE in names and settings.pose_topic:
            self._new((_POSE, settings.pose_topic, '')).offered()
        for name, check in settings.checks.items():
            if check.when_topic and f'checks.{name}.{_DETECTOR}' in names:
                message_class(messages.DETECTIONS, _DETECTOR)
                self._new((_DETECTOR, check.when_topic, '')).offered()

    def follow(self, settings: Settings, locating: Mapping[str, str]) -> None:
        """Subscribe to what is needed. `locating` has the topic of each camera with boxes."""
        checks = (check for c in settings.active_cameras().values() for check in c.checks.values())
        wanted = {(_DETECTOR, check.when_topic, '') for check in checks if check.when_topic}
        wanted |= {(_INFO, topic, camera) for camera, topic in locating.items()}
        wanted |= {(_TF, topic, '') for topic in ('/tf', '/tf_static') if settings.map_frame}
        wanted |= {(_POSE, settings.pose_topic, '')} if settings.pose_topic else set()
        for key in self._followers.keys() - wanted:
            self._followers.pop(key).close()
            if key[0] == _INFO:
                self._calibrations.pop(key[2], None)
        for key in wanted - self._followers.keys():
            self._followers[key] = self._new(key)
            if key[0] == _POSE:
                self._context.poses = PoseTrack()
                self._poses = 0
        if not settings.pose_topic:
            self._context.poses = None
        geometry = self._context.geometry
        geometry.tree = (geometry.tree or TransformTree()) if settings.map_frame else None
        for follower in self._followers.values():
            follower.follow()

    def statuses(self, settings: Settings) -> Iterator[Status]:
        """Yield how each of them does."""
        conditions = self._schedule.conditions()
        for (what, topic, camera), follower in sorted(self._followers.items()):
            if what == _POSE:
                values = {'topic': follower.topic, 'poses_received': self._poses}
                yield 'pose', self._pose_health(follower), values
            elif what == _INFO:
                health = self._place_health(follower, camera, settings.map_frame)
                yield f'position {camera}', health, {'camera_info': follower.topic}
            elif what == _DETECTOR:
                yield _detector_status(topic, follower, conditions.values())
        if settings.map_frame and not any(key[0] == _INFO for key in self._followers):
            text = 'map_frame has no effect, since no check was taught with points.'
            yield 'position', (Level.WARN, text), {}
        self._earlier = {camera: own.latest_frame for camera, own in conditions.items()}

    def _new(self, key: _Key) -> Follower:
        what, topic, camera = key
        follow = partial(Follower, self._node, what)
        if what == _POSE:
            return follow(topic, messages.POSE_TYPES, self._on_pose)
        if what == _TF:
            return follow(topic, messages.TF_TYPES[:1], partial(self._on_tf, topic != '/tf'))
        if what == _INFO:
            take = partial(self._on_info, camera, topic)
            return follow(messages.info_topic(topic), [messages.CAMERA_INFO], take)
        return follow(topic, [messages.DETECTIONS], partial(self._on_detections, topic))

    def _on_pose(self, message: Any) -> None:
        stamp, pose = messages.pose_of(message)
        self._poses = self._poses + 1
        self._pose_heard_at = time.monotonic()
        if (poses := self._context.poses) is not None:
            # As for a frame, the receive time stands in for a stamp of zero.
            poses.add(stamp or self._node.get_clock().now().nanoseconds, pose)

    def _on_tf(self, is_static: bool, message: Any) -> None:
        if tree := self._context.geometry.tree:
            for transform in messages.transforms_of(message, is_static):
                tree.add(transform)

    def _on_info(self, camera: str, image_topic: str, message: Any) -> None:
        self._calibrations[camera] = messages.calibration_of(message, image_topic)

    def _on_detections(self, topic: str, message: Any) -> None:
        self._schedule.detect(topic, messages.detections_of(message))

    def _pose_health(self, follower: Follower) -> tuple[Level, str]:
        if follower.problem:
            return Level.ERROR if follower.refusal else Level.WARN, follower.problem
        if not self._poses or time.monotonic() - self._pose_heard_at > _SILENCE:
            return Level.WARN, f'No pose has arrived on {follower.topic} lately.'
        if (poses := self._context.poses) is not None and (text := poses.warning(follower.topic)):
            return Level.WARN, text
        return Level.OK, 'Receiving.'

    def _place_health(self, info: Follower, camera: str, map_frame: str) -> tuple[Level, str]:
        refusals = [each.refusal for key, each in self._followers.items() if key[0] == _TF]
        if refusal := next(filter(None, (info.refusal, *refusals)), ''):
            return Level.ERROR, refusal
        if not self._calibrations.get(camera):
            lack = 'a bearing or a position' if map_frame else 'a bearing'
            text = f'No calibration has come on {info.topic}, so no event has {lack}.'
            return Level.WARN if map_frame else Level.OK, text
        frame = self._earlier.get(camera)
        problem = self._context.geometry.problem(camera, frame, map_frame) if frame else ''
        return (Level.WARN, problem) if problem else (Level.OK, 'Locating.')


def _detector_status(topic: str, follower: Follower, cameras: Collection[Condition]) -> Status:
    problems = (camera.detector_problems.get(topic) for camera in cameras)
    problem = follower.problem or next(filter(None, problems), '')
    classes = {name for camera in cameras for name in camera.detector_classes.get(topic, ())}
    values = {'topic': follower.topic, 'classes': ', '.join(sorted(classes))}
    if problem:
        health = (Level.ERROR if follower.refusal else Level.WARN, problem)
    else:
        health = (Level.OK, f'Receiving. Classes so far: {values["classes"] or "none"}.')
    return f'detector {topic}', health, values
