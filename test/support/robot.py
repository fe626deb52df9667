"""The rest of a robot, as the node sees it: cameras, and listeners to its topics."""

import json
import threading
import time

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from support.pictures import solid
from tools.harness import Session
from vlm_genai_ros.core.frames import SECOND, CompressedImage, RawImage
from vlm_genai_ros.imaging.pictures import from_rgb
from vlm_genai_ros.ros.messages import IMAGE_TYPES, LATCHED, to_message


class Camera:
    def __init__(self, session, topic, reliable, transport):
        self._session = session
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=50, reliability=policy)
        self.publisher = session.node.create_publisher(IMAGE_TYPES[transport], topic, qos)
        self.image = 'red'
        self._stopping = threading.Event()
        self._thread = None
        session.callback(self.stop)

    def matched(self):
        self._session.wait(self.publisher.get_subscription_count)
        self._session.meet(self._session.vlm_name)
        return self

    def send(self, image, seconds=None):
        if not isinstance(image, (RawImage, CompressedImage)):
            image = from_rgb(solid(image) if isinstance(image, str) else image)
        stamp = time.time_ns() if seconds is None else round(seconds * SECOND)
        self.publisher.publish(to_message(image, stamp, 'optical'))
        return stamp

    def stream(self, image='red', rate=20):
        self.image = image
        self._stopping.clear()

        def run():
            due = time.monotonic()
            while not self._stopping.wait(max(due - time.monotonic(), 0)):
                self.send(self.image)
                due = max(due + 1 / rate, time.monotonic())

        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()
        return self

    def stop(self):
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def unplug(self):
        self.stop()
        self._session.node.destroy_publisher(self.publisher)


class Robot(Session):
    def __init__(self):
        super().__init__()
        self.health = {}
        self.vlm_name = '/vlm'
        self.node.create_subscription(DiagnosticArray, '/diagnostics', self._on_diagnostics, 10)

    def vlm(self, parameters, *arguments, node='/vlm', **more):
        """Start the node, and return it with the list of its records."""
        records = self.records(f'{node}/metadata')
        process = self.start('vlm_node', parameters, *arguments, **more)
        self.wait(lambda: self.node.count_publishers(f'{node}/metadata'))
        self.vlm_name = node
        self.meet(node)
        return process, records

    def camera(self, topic='/image', reliable=True, transport='raw'):
        return Camera(self, topic, reliable, transport)

    def texts(self, topic):
        return self.listen(
            topic, String, lambda m: m.data, QoSProfile(depth=50, durability=LATCHED.durability)
        )

    def states(self):
        """Return a growing list of the messages on ~/states, each as statuses by name."""
        return self.listen('/vlm/states', DiagnosticArray, _by_name)

    def next(self, records, wanted=lambda record: True):
        """Return the first record from now on that is as wanted."""
        start = len(records)
        return self.wait(lambda: next(filter(wanted, records[start:]), None))

    def diagnosis(self, words, part='vlm: camera'):
        return self.wait(
            lambda: words in self.health.get(part, {}).get('message', '') and self.health[part]
        )

    def asker(self):
        """Return a function that sends a question, and the list of answers."""
        answers = self.records('/vlm/answer')
        publisher = self.node.create_publisher(String, '/vlm/ask', 100)
        self.wait(
            lambda: (
                publisher.get_subscription_count() and self.node.count_publishers('/vlm/answer')
            )
        )
        self.meet()

        def send(question):
            publisher.publish(
                String(data=question if isinstance(question, str) else json.dumps(question))
            )

        return send, answers

    def transition(self, label):
        return self.call(
            '/vlm/change_state', ChangeState, transition=Transition(label=label)
        ).success

    def state(self):
        return self.call('/vlm/get_state', GetState).current_state.label

    def _on_diagnostics(self, message):
        self.health.update(_by_name(message))


def _by_name(message):
    return {
        status.name: {
            'level': status.level[0],
            'message': status.message,
            **{pair.key: pair.value for pair in status.values},
        }
        for status in message.status
    }
