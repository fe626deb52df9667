"""The `~/evidence` topic and the `~/flag` service."""

import time

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from sensor_msgs import msg
from std_srvs.srv import Trigger

from vlm_genai_ros.core.frames import CompressedImage, Frame
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.ros.messages import to_message
from vlm_genai_ros.things.evidence import Evidence, Saving

# `~/flag` waits so long for the disk.
_FLAG_SECONDS = 3.0


class EvidenceTopic:
    """The `PictureSink` of the node's evidence."""

    def __init__(self, node: Node) -> None:
        self.publisher = node.create_publisher(msg.CompressedImage, '~/evidence', 32)

    def is_listening(self) -> bool:
        """See `PictureSink`."""
        return self.publisher.get_subscription_count() > 0

    def show(self, frame: Frame, event: str, jpeg: bytes) -> None:
        """See `PictureSink`."""
        # With a semicolon, image_transport would take what stands before it for an encoding.
        image = CompressedImage(f'jpeg, event {event}', jpeg)
        self.publisher.publish(to_message(image, frame.stamp, frame.frame_id))


def serve_flag(node: Node, schedule: Schedule, evidence: Evidence, group: CallbackGroup) -> None:
    """Offer `~/flag`. It blocks its thread in `group` until the pictures are on the disk."""

    def on_flag(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success, response.message = flag(schedule, evidence)
        return response

    node.create_service(Trigger, '~/flag', on_flag, callback_group=group)


def flag(schedule: Schedule, evidence: Evidence) -> tuple[bool, str]:
    """Save each camera's picture. Return True with their names, or False with the reason."""
    if not evidence.folder:
        return False, 'Set evidence_path first.'
    if not (names := schedule.flag()):
        return False, 'No camera is sending.'
    deadline = time.monotonic() + _FLAG_SECONDS
    for name in names:
        saving = evidence.await_saving(name, deadline - time.monotonic()) if name else Saving.LOST
        if saving is Saving.PENDING:
            return False, f'The disk is slow, and {name} has not been saved yet.'
        if saving is Saving.LOST:
            return False, evidence.problem
    return True, ' '.join(filter(None, names))
