"""The `~/ask` topic and the `trigger` services."""

import queue
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

from vlm_genai_ros.core.record import Record
from vlm_genai_ros.pipeline.looks.questions import Question
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.ros.redaction import shown_json
from vlm_genai_ros.ros.vlm.outputs import BURST, LINGER, camera_topic


class QuestionServer:
    """Hands questions to the schedule. A trigger blocks its thread in `group` for the answer."""

    def __init__(
        self,
        node: Node,
        schedule: Schedule,
        on_answer: Callable[[Record], None],
        group: CallbackGroup,
    ) -> None:
        self._node = node
        self._schedule = schedule
        self._on_answer = on_answer
        self._group = group
        self._services: dict[str, Any] = {}
        self._needed_at: dict[str, float] = {}
        node.create_subscription(String, '~/ask', self._on_ask, BURST)

    def arrange(self, cameras: Collection[str]) -> None:
        """Offer a trigger for each named camera, and `~/trigger` for the first one."""
        now = time.monotonic()
        self._needed_at |= dict.fromkeys(('', *cameras), now)
        # A removed camera's triggers have been failed, and their replies must get out first.
        for camera in [name for name, then in self._needed_at.items() if now - then > LINGER]:
            self._node.destroy_service(self._services.pop(camera))
            del self._needed_at[camera]
        for camera in self._needed_at.keys() - self._services.keys():
            self._services[camera] = self._node.create_service(
                Trigger,
                camera_topic(camera, 'trigger'),
                partial(self._on_trigger, camera),
                qos_profile=QoSProfile(depth=BURST),
                callback_group=self._group,
            )

    def _question(self, reply: Callable[[Record], None], camera: str = '') -> Question:
        return Question(reply, camera=camera, stamp=self._node.get_clock().now().nanoseconds)

    def _on_ask(self, message: String) -> None:
        self._schedule.ask(self._question(self._on_answer), message.data)

    def _on_trigger(
        self, camera: str, request: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        replies: queue.SimpleQueue[Record] = queue.SimpleQueue()
        self._schedule.ask(self._question(replies.put, camera))
        record = replies.get()
        response.success = record.status == 'ok'
        response.message = shown_json(record)
        return response
