r"""Waits for the check `person`, then asks the model about whoever has come.

Run it beside a node that has the check:

    ros2 run vlm_genai_ros vlm_node --ros-args -r image:=/camera/image_raw \
        -p check_names:=[person] -p checks.person.question:="Is there a person?"
    python3 examples/greet_visitors.py
"""

import json
import uuid
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String


class Greeter(Node):
    """Asks one question a visit."""

    def __init__(self) -> None:
        super().__init__('greeter')
        self._state, self._question_id = 'unknown', ''
        self._ask = self.create_publisher(String, 'vlm/ask', 10)
        self.create_subscription(String, 'vlm/answer', self._on_answer, 10)
        # Transient local, so that the current state arrives at once.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(String, 'vlm/checks/person', self._on_state, latched)
        self.create_timer(0.5, self._ask_if_due)

    def _on_state(self, message: String) -> None:
        self._state, self._question_id = message.data, ''
        self.get_logger().info(f'person: {self._state}')

    def _ask_if_due(self) -> None:
        # Compare with "yes". "unknown" means that the robot cannot tell, which is not "no".
        if self._state == 'yes' and not self._question_id and self._ask.get_subscription_count():
            self._question_id = uuid.uuid4().hex
            question = {'id': self._question_id, 'question': 'What is the person wearing?'}
            self._ask.publish(String(data=json.dumps(question)))

    def _on_answer(self, message: String) -> None:
        record = json.loads(message.data)
        if record['id'] == self._question_id:
            self.get_logger().info(f'answer: {record.get("result") or record["error"]}')


if __name__ == '__main__':
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Greeter())
