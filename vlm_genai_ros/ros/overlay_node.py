"""A node that draws the latest answer and its age on the frames, while someone is watching."""

import json
import logging
import time
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import String

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.draw import draw_record
from vlm_genai_ros.imaging.pictures import Picture, from_rgb
from vlm_genai_ros.ros.camera import CameraLink
from vlm_genai_ros.ros.messages import LATCHED, to_message
from vlm_genai_ros.ros.overlay_frames import OverlayFrames
from vlm_genai_ros.ros.parameters import SimpleParameters
from vlm_genai_ros.ros.spin import Runnable
from vlm_genai_ros.settings.fields import SPECS
from vlm_genai_ros.settings.specs import Spec
from vlm_genai_ros.settings.values import Rule

_SPECS = {
    'camera': Spec('', 'The named camera whose answers are drawn.', Rule(str)),
    'wait_for_boxes': Spec(
        True, 'While boxes come, show only the frames that they are from.', Rule(bool)
    ),
    **{name: SPECS[name] for name in ('image_transport', 'image_reliability', 'rotation')},
}
# After so many seconds a record without a caption replaces one, as the prompt may be removed.
_CAPTION_LASTS = 60.0


def _has_boxes(entry: dict[str, Any]) -> bool:
    return 'box' in entry or 'boxes' in entry


class OverlayNode(Runnable, Node):
    """Reads `image` and `vlm/metadata`, and publishes `~/image`."""

    def __init__(self) -> None:
        super().__init__('overlay')
        self._params = SimpleParameters(self, _SPECS)
        self._record: dict[str, Any] | None = None
        self._received = 0.0
        self._frames = OverlayFrames()
        # Whether the shown frame's own answer has come.
        self._is_answered = False
        self._states: dict[str, str] = {}
        # Each check's latest entry. One record need not have them all.
        self._checks: dict[str, dict[str, Any]] = {}
        self._watched: set[str] = set()
        self._warnings = ThrottledLog(logging.getLogger(__name__))
        self._publisher = self.create_publisher(Image, '~/image', 1)
        self._link = CameraLink(self, self._on_frame)
        self._metadata = self.resolve_topic_name('vlm/metadata')
        self.create_subscription(String, 'vlm/metadata', self._on_record, 10)
        self.create_timer(0.25, self._follow, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _follow(self) -> None:
        watched = self._publisher.get_subscription_count() > 0
        get = self._params.get
        # A check that was removed has lost its publisher.
        self._checks = {n: e for n, e in self._checks.items() if self.count_publishers(e['topic'])}
        self._link.follow('image', get('image_transport'), get('image_reliability'), watched)

    def _on_record(self, message: String) -> None:
        record = json.loads(message.data)
        if record.get('camera', '') != self._params.get('camera'):
            return
        # An answer about one thing comes again with the next frame's boxes.
        if 'close_up' in record:
            return
        # Records of the scout, and of the frames that it forwards, do not replace the caption.
        if 'prompt' in record or not self._has_caption():
            self._record = record
            self._received = time.monotonic()
        stamp = record.get('timestamp', 0)
        checks = record.get('checks', {})
        is_scouts = 'by' in record
        has_boxes = any(map(_has_boxes, checks.values()))
        has_waited = is_scouts and self._frames.answer(stamp, has_boxes, time.monotonic())
        shown = self._frames.shown
        is_about_shown = has_waited or (shown is not None and shown.stamp == stamp)
        for name, entry in checks.items():
            # A second opinion comes late, and its boxes are those of a frame that has passed.
            if is_scouts or is_about_shown or not _has_boxes(entry):
                topic = self._watch(record.get('camera', ''), name)
                self._checks[name] = {'by': record.get('by'), **entry, 'topic': topic}
        # Otherwise a slow camera's pictures would all have the boxes of the one before.
        if shown and is_about_shown:
            self._is_answered = True
            self._draw(shown)

    def _watch(self, camera: str, check: str) -> str:
        """Follow a check's topic, since a state can turn unknown with no record to say so."""
        parts = (self._metadata.rpartition('/')[0], camera, 'checks', check)
        topic = '/'.join(filter(None, parts))
        if topic not in self._watched:
            self._watched.add(topic)
            self.create_subscription(String, topic, partial(self._on_state, topic), LATCHED)
        return topic

    def _has_caption(self) -> bool:
        recent = time.monotonic() - self._received < _CAPTION_LASTS
        return recent and 'prompt' in (self._record or {})

    def _on_state(self, topic: str, message: String) -> None:
        self._states[topic] = message.data
        if self._frames.shown and self._is_answered:
            self._draw(self._frames.shown)

    def _on_frame(self, frame: Frame) -> None:
        now = time.monotonic()
        if not self._frames.add(frame, now, may_wait=self._params.get('wait_for_boxes')):
            return
        if not self._frames.has_fresh_boxes(now):
            for entry in self._checks.values():
                entry.pop('box', None)
                entry.pop('boxes', None)
        self._is_answered = False
        self._draw(frame)

    def _draw(self, frame: Frame) -> None:
        try:
            rgb = Picture(frame.image, self._params.get('rotation'), 0).rgb
        except FrameError as error:
            self._warnings.throttled('frame', f'Cannot draw on a frame: {error}', time.monotonic())
            return
        for entry in self._checks.values():
            entry['state'] = self._states.get(entry['topic'], entry['state'])
        record = self._record and {**self._record, 'checks': self._checks}
        drawn = draw_record(rgb, record, self._age(frame))
        self._publisher.publish(to_message(from_rgb(drawn), frame.stamp, frame.frame_id))

    def _age(self, frame: Frame) -> float | None:
        """Return the time since the frame that the model saw, by the stamps where they tell."""
        if self._record is None:
            return None
        seen = self._record.get('frame_timestamps', [self._record.get('timestamp', 0)])[-1]
        if 0 < seen < frame.stamp and not self._record.get('stamps_estimated'):
            return float((frame.stamp - seen) / SECOND)
        return float(time.monotonic() - self._received + self._record.get('latency_ms', 0) / 1000)
