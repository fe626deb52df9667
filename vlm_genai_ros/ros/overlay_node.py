"""A node that draws the latest answer and its age on every frame, while someone is watching."""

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
from vlm_genai_ros.ros.parameters import SimpleParameters
from vlm_genai_ros.ros.spin import Runnable
from vlm_genai_ros.settings.fields import SPECS
from vlm_genai_ros.settings.specs import Spec
from vlm_genai_ros.settings.values import Rule

_SPECS = {
    'camera': Spec('', 'The named camera whose answers are drawn.', Rule(str)),
    **{name: SPECS[name] for name in ('image_transport', 'image_reliability', 'rotation')},
}
# After so many seconds a record without a caption replaces one, as the prompt may be removed.
_CAPTION_LASTS = 60.0


class OverlayNode(Runnable, Node):
    """Reads `image` and `vlm/metadata`, and publishes `~/image`."""

    def __init__(self) -> None:
        super().__init__('overlay')
        self._params = SimpleParameters(self, _SPECS)
        self._record: dict[str, Any] | None = None
        self._received = 0.0
        # The latest frame, and whether its own answer has come.
        self._frame: Frame | None = None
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
        # Records of the scout, and of the frames that it forwards, do not replace the caption.
        if 'prompt' in record or not self._has_caption():
            self._record = record
            self._received = time.monotonic()
        # A state can turn unknown with no record to say so, so the checks' own topics count.
        for name, entry in record.get('checks', {}).items():
            parts = (self._metadata.rpartition('/')[0], record.get('camera'), 'checks', name)
            if (topic := '/'.join(filter(None, parts))) not in self._watched:
                self._watched.add(topic)
                self.create_subscription(String, topic, partial(self._on_state, topic), LATCHED)
            self._checks[name] = {'by': record.get('by'), **entry, 'topic': topic}
        # Otherwise a slow camera's pictures would all have the boxes of the one before.
        if self._frame and self._frame.stamp == record.get('timestamp'):
            self._is_answered = True
            self._draw(self._frame)

    def _has_caption(self) -> bool:
        recent = time.monotonic() - self._received < _CAPTION_LASTS
        return recent and 'prompt' in (self._record or {})

    def _on_state(self, topic: str, message: String) -> None:
        self._states[topic] = message.data
        if self._frame and self._is_answered:
            self._draw(self._frame)

    def _on_frame(self, frame: Frame) -> None:
        self._frame = frame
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
