"""Turns on the spot until the thing of the check `bin` is straight ahead. See docs/events.md."""

from contextlib import suppress
from typing import Any

import rclpy
from geometry_msgs.msg import Twist
from py_trees import behaviour, common, composites, trees

from vlm_genai_ros.ros.behaviours import Check

# Radians that count as straight ahead, and the fastest turn in radians a second.
AHEAD, FASTEST = 0.05, 0.4


class TurnTowards(behaviour.Behaviour):
    """Steers by a check's bearing, so the camera must face forwards."""

    def __init__(self, check: Check) -> None:
        super().__init__('turn')
        self.check = check

    def setup(self, **kwargs: Any) -> None:
        """Make the publisher."""
        self.velocity = kwargs['node'].create_publisher(Twist, 'cmd_vel', 1)

    def update(self) -> common.Status:
        """Turn, or stand still where the latest frame has no bearing."""
        bearing, twist = self.check.bearing, Twist()
        if bearing is not None and abs(bearing) < AHEAD:
            return common.Status.SUCCESS
        twist.angular.z = max(min(bearing or 0.0, FASTEST), -FASTEST)
        self.velocity.publish(twist)
        return common.Status.RUNNING

    def terminate(self, new_status: common.Status) -> None:
        """Stop, however the turn has ended."""
        self.velocity.publish(Twist())


seen = Check('bin')
turn = TurnTowards(seen)
tree = trees.BehaviourTree(composites.Sequence('face it', memory=False, children=[seen, turn]))

rclpy.init()
node = rclpy.create_node('turn_towards')
tree.setup(node=node)
node.create_timer(0.1, tree.tick)
with suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
    rclpy.spin(node)
