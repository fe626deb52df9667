"""The topics that go with the frames: poses, `camera_info`, TF, depth and detections."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from rclpy.node import Node

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.health import Level, Status
from vlm_genai_ros.pipeline.health.diagnosis import Condition
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.ros.messages import to_frame
from vlm_genai_ros.ros.subscriptions import Follower, message_class
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources import messages
from vlm_genai_ros.sources.calibrations import Calibrations
from vlm_genai_ros.things.depth_buffer import DepthBuffer
from vlm_genai_ros.things.poses import PoseTrack
from vlm_genai_ros.things.transforms import TransformTree

_SILENCE = 3.0
_POSE = 'pose_topic'
_INFO = 'camera_info'
_TF = 'TF'
_DETECTOR = 'when_topic'
_DEPTH = 'depth_topic'
_DEPTH_INFO = 'the camera_info of depth_topic'
# Depth images are large, so only this many may wait to be taken.
_DEPTH_QUEUE = 10
# What a subscription is for, its topic, and its camera if it is for only one.
_Key = tuple[str, str, str]


class Companions:
    """Call `follow` now and then, from the executor's main thread."""

    def __init__(self, node: Node, schedule: Schedule) -> None:
        self._node = node
        self._schedule = schedule
        self._context = schedule.context
        self._followers: dict[_Key, Follower] = {}
        self._calibrations = Calibrations()
        self._depth_calibrations = Calibrations()
        # The image topic of each camera with boxes.
        self._locating: Mapping[str, str] = {}
        self._context.geometry.calibration = self._calibrations.get
        self._context.geometry.lens_problems = self._calibrations.problems
        self._poses = 0
        self._pose_heard_at = 0.0
        # Each camera's frame at the last report. By now, its transform should have come.
        self._earlier: Mapping[str, Frame | None] = {}

    def check(self, settings: Settings, names: Collection[str]) -> None:
        """Refuse a topic that is being set, if it has another type or its package is missing."""
        if _POSE in names and settings.pose_topic:
            self._new((_POSE, settings.pose_topic, '')).offered()
        for name, camera in settings.active_cameras().items():
            if camera.depth_topic and (_DEPTH in names or f'cameras.{name}.{_DEPTH}' in names):
                self._new((_DEPTH, camera.depth_topic, name)).offered()
        for name, check in settings.checks.items():
            if check.when_topic and f'checks.{name}.{_DETECTOR}' in names:
                message_class(messages.DETECTIONS, _DETECTOR)
                self._new((_DETECTOR, check.when_topic, '')).offered()

    def follow(self, settings: Settings, locating: Mapping[str, str]) -> None:
        """Subscribe to what is needed. `locating` has the topic of each camera with boxes."""
        checks = (check for c in settings.active_cameras().values() for check in c.checks.values())
        wanted = {(_DETECTOR, check.when_topic, '') for check in checks if check.when_topic}
        for camera in locating:
            if self._locating.get(camera) != locating[camera]:
                self._close(key for key in self._followers if key[2] == camera)
        self._locating = locating
        for camera in locating:
            wanted |= self._of_camera(settings, camera)
        wanted |= {(_TF, topic, '') for topic in ('/tf', '/tf_static') if settings.map_frame}
        wanted |= {(_POSE, settings.pose_topic, '')} if settings.pose_topic else set()
        self._close(self._followers.keys() - wanted)
        for key in wanted - self._followers.keys():
            self._followers[key] = self._new(key)
            if key[0] == _POSE:
                self._context.poses = PoseTrack()
                self._poses = 0
            elif key[0] == _DEPTH:
                self._context.geometry.depths[key[2]] = DepthBuffer(self._followers[key].topic)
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
        has_depth = any(camera.depth_topic for camera in settings.active_cameras().values())
        if (settings.map_frame or has_depth) and not self._locating:
            unused = 'map_frame' if settings.map_frame else _DEPTH
            text = f'{unused} has no effect, since no check gives boxes.'
            yield 'position', (Level.WARN, text), {}
        if earlier := self._context.things.earlier:
            values = {'folder': str(earlier.path), 'things': len(earlier.things)}
            yield 'known things', self._comparison_health(settings), values
        self._earlier = {camera: own.latest_frame for camera, own in conditions.items()}

    def _of_camera(self, settings: Settings, name: str) -> set[_Key]:
        """Return what a camera with boxes needs."""
        cameras = settings.active_cameras()
        # A remapping of the name that the user knows wins over the topic beside the image.
        known = [messages.info_topic(cameras[name].topic), *[_INFO] * (len(cameras) == 1)]
        beside = messages.info_topic(self._locating[name])
        keys = {(_INFO, next(filter(self._is_remapped, known), beside), name)}
        if topic := cameras[name].depth_topic:
            resolved = self._node.resolve_topic_name(topic)
            packed = f'{resolved}/compressedDepth'
            is_followed = (_DEPTH, packed, name) in self._followers
            count = self._node.count_publishers
            if not count(resolved) and (is_followed or count(packed)):
                topic = packed
            keys |= {(_DEPTH, topic, name), (_DEPTH_INFO, messages.info_topic(resolved), name)}
        return keys

    def _is_remapped(self, topic: str) -> bool:
        resolve = self._node.resolve_topic_name
        return resolve(topic) != resolve(topic, only_expand=True)

    def _close(self, keys: Iterable[_Key]) -> None:
        for key in list(keys):
            self._followers.pop(key).close()
            what, _, camera = key
            if what == _INFO:
                self._calibrations.forget(camera)
            elif what == _DEPTH_INFO:
                self._depth_calibrations.forget(camera)
            elif what == _DEPTH:
                del self._context.geometry.depths[camera]

    def _new(self, key: _Key) -> Follower:
        what, topic, camera = key
        follow = partial(Follower, self._node, what)
        if what == _POSE:
            return follow(topic, messages.POSE_TYPES, self._on_pose)
        if what == _TF:
            is_static = topic != '/tf'
            take = partial(self._on_tf, is_static)
            return follow(topic, messages.TF_TYPES[:1], take, keeps_latched=is_static)
        if what == _DEPTH:
            take = partial(self._on_depth, camera)
            return follow(topic, messages.DEPTH_TYPES, take, depth=_DEPTH_QUEUE)
        if what in (_INFO, _DEPTH_INFO):
            lenses = self._calibrations if what == _INFO else self._depth_calibrations
            take = partial(lenses.take, camera, self._locating[camera])
            return follow(topic, [messages.CAMERA_INFO], take, keeps_latched=True)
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

    def _on_depth(self, camera: str, message: Any) -> None:
        if depth := self._context.geometry.depths.get(camera):
            depth.lens = self._depth_calibrations.get(camera)
            depth.add(to_frame(message, self._node.get_clock().now().nanoseconds))

    def _on_detections(self, topic: str, message: Any) -> None:
        self._schedule.detect(topic, messages.detections_of(message))

    def _comparison_health(self, settings: Settings) -> tuple[Level, str]:
        if not settings.map_frame:
            return Level.WARN, 'known_things has no effect without map_frame.'
        problem = self._context.things.problem
        return (Level.ERROR, problem) if problem else (Level.OK, 'Comparing.')

    def _pose_health(self, follower: Follower) -> tuple[Level, str]:
        if follower.problem:
            return Level.ERROR if follower.refusal else Level.WARN, follower.problem
        if not self._poses or time.monotonic() - self._pose_heard_at > _SILENCE:
            return Level.WARN, f'No pose has arrived on {follower.topic} lately.'
        if (poses := self._context.poses) is not None and (text := poses.warning(follower.topic)):
            return Level.WARN, text
        return Level.OK, 'Receiving.'

    def _place_health(self, info: Follower, camera: str, map_frame: str) -> tuple[Level, str]:
        followers = self._followers.items()
        depths = [each for key, each in followers if (key[0], key[2]) == (_DEPTH, camera)]
        refusals = [each.refusal for key, each in followers if key[0] == _TF or each in depths]
        if refusal := next(filter(None, (info.refusal, *refusals)), ''):
            return Level.ERROR, refusal
        if problem := self._calibrations.problems.get(camera):
            return Level.WARN, f'{problem} Events have no bearing and no position.'
        if not self._calibrations.get(camera):
            lack = 'a bearing or a position' if map_frame else 'a bearing'
            text = f'No calibration has come on {info.topic}, so no event has {lack}.'
            return Level.WARN if map_frame else Level.OK, text
        if depths and depths[0].problem:
            return Level.WARN, depths[0].problem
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
