"""Publishes all checks' states on `~/states`, while someone listens."""

from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.pipeline.answering.states import Reading
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.ros.messages import sendable


class StatesTopic:
    """Only the main thread calls `publish`, so that no older message follows a newer one."""

    def __init__(self, node: Node, schedule: Schedule) -> None:
        self._node = node
        self._schedule = schedule
        self.publisher = node.create_publisher(DiagnosticArray, '~/states', 10)
        # Making messages is slow in Python, and an unknown check's status stays the same.
        self._last: Mapping[tuple[str, str], tuple[Reading, DiagnosticStatus]] = {}

    def publish(self) -> None:
        """Send the current states."""
        if not self.publisher.get_subscription_count():
            return
        made = {}
        for camera, readings in self._schedule.readings().items():
            for check, reading in readings.items():
                last = self._last.get((camera, check))
                if last is None or last[0] != reading:
                    last = reading, _status(camera, check, reading)
                made[camera, check] = last
        self._last = made
        message = DiagnosticArray(status=[status for _, status in made.values()])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self.publisher.publish(message)


def _status(camera: str, check: str, reading: Reading) -> DiagnosticStatus:
    values = {
        'state': reading.state,
        'probability': reading.probability,
        'age': None if reading.age is None else f'{reading.age:.3f}',
        'bearing': reading.bearing,
        'by': reading.by,
        'model': reading.model,
        **{f'probabilities.{name}': p for name, p in (reading.probabilities or {}).items()},
    }
    return DiagnosticStatus(
        level=DiagnosticStatus.STALE if reading.state == UNKNOWN else DiagnosticStatus.OK,
        name=f'{camera}/{check}' if camera else check,
        message=reading.state,
        hardware_id=camera,
        values=[
            KeyValue(key=key, value=sendable(str(value)))
            for key, value in values.items()
            if value is not None
        ],
    )
