"""Drives on while the check `person` is no, and stops to ask. See docs/behaviour-trees.md."""

from contextlib import suppress
from functools import lru_cache

import rclpy
from py_trees import behaviours, composites, decorators, trees

from vlm_genai_ros.ros.behaviours import Ask, Check

ask = decorators.FailureIsRunning('until answered', Ask('What is the person doing?', name='ask'))
inspect = composites.Sequence('inspect', memory=False, children=[Check('person'), ask])
drive = behaviours.Running('drive')  # Your navigation leaf goes here.
tree = trees.BehaviourTree(composites.Selector('patrol', memory=False, children=[inspect, drive]))

rclpy.init()
node = rclpy.create_node('patrol')
tree.setup(node=node)
log_change = lru_cache(maxsize=1)(node.get_logger().info)
tree.add_post_tick_handler(lambda t: log_change(f'{t.tip().name}: {t.tip().feedback_message}'))
node.create_timer(0.1, tree.tick)
with suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
    rclpy.spin(node)
