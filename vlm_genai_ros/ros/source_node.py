"""A node that publishes a bag, video, image or device as a camera."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import CompressedImage, Frame, Image
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.pictures import from_rgb, to_jpeg
from vlm_genai_ros.ros.messages import IMAGE_TYPES, to_header, to_message
from vlm_genai_ros.ros.parameters import SimpleParameters
from vlm_genai_ros.ros.spin import Runnable
from vlm_genai_ros.settings.cameras_and_checks import with_transport
from vlm_genai_ros.settings.fields import SPECS
from vlm_genai_ros.settings.specs import Spec
from vlm_genai_ros.settings.values import Rule
from vlm_genai_ros.sources.opening import choose_topic, open_source

_log = logging.getLogger(__name__)
_STILL_RATE = 10
# Seconds between two frames' recorded times. A step back beyond the first, or forward beyond the
# second, is taken for a change of the recorder's clock. A wait over the third is logged.
_LONGEST_STEP_BACK, _LONGEST_WAIT, _QUIET_WAIT = 5.0, 60.0, 5.0
_SPECS = {
    'source': Spec(
        'sample:slideshow', 'A bag, video, image, folder, device or sample.', Rule(str)
    ),
    'topic': Spec('', "The bag's image topic, if it has several.", Rule(str)),
    'rate': Spec(1.0, 'Speed of play. 1 is real time.', Rule(float, above=0)),
    'loop': Spec(False, 'Starts again at the end. A single image always repeats.', Rule(bool)),
    'restamp': Spec(False, 'Stamps frames with the current time, as a camera does.', Rule(bool)),
    'publish_clock': Spec(False, "Publishes each frame's stamp on /clock.", Rule(bool)),
    'wait_for_subscriber': Spec(True, 'Holds the first frame until someone listens.', Rule(bool)),
    'image_transport': replace(
        SPECS['image_transport'],
        help='With compressed, frames go out on image/compressed.',
        rule=Rule(str, choices=tuple(IMAGE_TYPES)),
    ),
}


def wait_between(step: float, rate: float) -> float:
    """Return the seconds to wait between two frames that were recorded `step` seconds apart."""
    wait = step / rate
    if step < -_LONGEST_STEP_BACK or min(step, wait) > _LONGEST_WAIT:
        _log.warning(
            "The recording's time jumps %s by %s, as it does when a clock is set. Playing on.",
            'forward' if step > 0 else 'back',
            timedelta(seconds=round(abs(step))),
        )
        return 1.0
    if min(step, wait) > _QUIET_WAIT:
        _log.info('The recording has no frame for %.0f s. The next is due in %.0f s.', step, wait)
    return wait


class SourceNode(Runnable, Node):
    """Publishes `image`, and ends with its source."""

    def __init__(self) -> None:
        super().__init__('source')
        self._get = SimpleParameters(self, _SPECS, read_only=True).get
        self._source = open_source(self._get('source'))
        self._topic = choose_topic(self._source, self._get('topic'))
        self._is_still = self._source.topics[self._topic] == 1
        transport = self._get('image_transport')
        topic = with_transport(self.resolve_topic_name('image'), transport)
        self._publisher = self.create_publisher(IMAGE_TYPES[transport], topic, 10)
        wants_clock = self._get('publish_clock')
        self._clock_out = self.create_publisher(Clock, '/clock', 10) if wants_clock else None
        self._stopping = threading.Event()
        self._warnings = ThrottledLog(_log)
        group = MutuallyExclusiveCallbackGroup()
        self.slow_groups = (group,)
        self.create_guard_condition(self._play, group).trigger()

    def stop(self) -> None:
        """See `Runnable`."""
        self._stopping.set()

    def _play(self) -> None:
        status = 2
        try:
            while (
                self._get('wait_for_subscriber') and not self._publisher.get_subscription_count()
            ):
                if self._stopping.wait(0.05):
                    break
            # The subscriber learns of the match a moment after the publisher does.
            self._stopping.wait(0.3)
            while self._play_once() and (self._get('loop') or self._is_still):
                self._stopping.wait(1 / _STILL_RATE)
            self._stopping.wait(0.5)
            status = 0
        except InputError as error:
            _log.error('%s', error)
        finally:
            self.exit_status = status

    def _play_once(self) -> bool:
        """Say whether the source played to its end."""
        last = None
        due = 0.0
        for frame in self._frames():
            if last is None:
                due = time.monotonic()
            else:
                due += wait_between(frame.arrival - last, self._get('rate'))
            last = frame.arrival
            if self._stopping.wait(max(due - time.monotonic(), 0)):
                return False
            try:
                self._publish(frame)
            except FrameError as error:
                self._warnings.throttled('frame', f'Skipped a frame: {error}', time.monotonic())
        if last is None:
            raise InputError(f'{self._get("source")} has no frame that can be read.')
        return True

    def _frames(self) -> Iterator[Frame]:
        return (frame for _, frame in self._source.frames([self._topic]))

    def _publish(self, frame: Frame) -> None:
        stamp = frame.stamp
        if frame.received is None:
            # In ROS, a stamp of zero means that the frame has none.
            stamp = max(stamp, 1)
        if self._get('restamp') or (self._is_still and frame.received is None):
            stamp = time.time_ns()
        if self._clock_out:
            self._clock_out.publish(Clock(clock=to_header(stamp, '').stamp))
        self._publisher.publish(
            to_message(self._for_transport(frame.image), stamp, frame.frame_id)
        )

    def _for_transport(self, image: Image) -> Image:
        compress = self._get('image_transport') == 'compressed'
        if compress == isinstance(image, CompressedImage):
            return image
        rgb = decode(image)
        return (
            CompressedImage('rgb8; jpeg compressed bgr8', to_jpeg(rgb))
            if compress
            else from_rgb(rgb)
        )
