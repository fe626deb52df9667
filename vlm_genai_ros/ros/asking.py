"""Asks a running node one question, for `vlm-genai ask`."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import rclpy
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.pipeline.looks.questions import Question

_DISCOVERY = 10.0


def ask(target: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record that the node named `target` gives for a question with these fields."""
    own_id = uuid.uuid4().hex
    target = '/' + target.strip('/')
    text = json.dumps({**fields, 'id': own_id})
    question = Question(lambda record: None)
    question.read(text)
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(f'vlm_ask_{own_id[:8]}', start_parameter_services=False)
    records: list[dict[str, Any]] = []

    def on_answer(message: String) -> None:
        if (record := json.loads(message.data)).get('id') == own_id:
            records.append(record)

    def wait(until: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            rclpy.spin_once(node, timeout_sec=0.05)
        return bool(until())

    try:
        node.create_subscription(String, f'{target}/answer', on_answer, 100)
        asker = node.create_publisher(String, f'{target}/ask', 2)
        if not wait(
            lambda: asker.get_subscription_count() and node.count_publishers(f'{target}/answer'),
            _DISCOVERY,
        ):
            raise InputError(f'No node {target} is running. Check --node and ROS_DOMAIN_ID.')
        # The node learns of this process a moment after this process learns of the node.
        wait(lambda: False, 0.3)
        try:
            asker.publish(String(data=text))
            if wait(lambda: records, question.timeout + 3):
                return records[0]
        except KeyboardInterrupt:
            asker.publish(String(data=json.dumps({'id': own_id, 'cancel': True})))
            asker.wait_for_all_acked(Duration(seconds=1))
            raise
        return Record(error=f'{target} did not reply. Has it stopped?', id=own_id).as_dict()
    except InvalidTopicNameException:
        raise InputError(f'{target!r} is not a node name, such as /robot/vlm.') from None
    finally:
        node.destroy_node()
        rclpy.shutdown()
