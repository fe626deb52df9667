"""The messages that a test publishes beside its frames."""

from geometry_msgs.msg import TransformStamped
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.ros.messages import to_header


def transforms(seconds, parent, child, position, orientation):
    made = TransformStamped(
        header=to_header(round(seconds * SECOND), parent), child_frame_id=child
    )
    at, turn = made.transform.translation, made.transform.rotation
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = map(float, (*position, *orientation))
    return TFMessage(transforms=[made])


def detections(seconds, things):
    found = Detection2DArray(header=to_header(round(seconds * SECOND), 'optical'))
    for detected in things:
        left, top, right, bottom = detected.pixels
        detection = Detection2D(results=[ObjectHypothesisWithPose()])
        detection.results[0].hypothesis.class_id = detected.class_id
        detection.results[0].hypothesis.score = detected.score
        detection.bbox.center.position.x = (left + right) / 2
        detection.bbox.center.position.y = (top + bottom) / 2
        detection.bbox.size_x = float(right - left)
        detection.bbox.size_y = float(bottom - top)
        found.detections.append(detection)
    return found
