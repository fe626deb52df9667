"""Runs a node: quick callbacks on the main thread, and its slow callback groups on a pool.

rclpy's MultiThreadedExecutor hands every frame to a thread, which costs more CPU: see `executors`
in docs/performance.md. Its other executors have one thread, which an inference would block. This
loop uses the same wait set and callback groups, and hands over only what blocks.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import rclpy
import rclpy.logging
from rclpy.callback_groups import CallbackGroup
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.signals import SignalHandlerOptions

from vlm_genai_ros.core.errors import InputError, describe
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.allocator import keep_frame_buffers
from vlm_genai_ros.pipeline.looks.questions import MAX_QUESTIONS
from vlm_genai_ros.ros.redaction import shown
from vlm_genai_ros.settings.fields import MAX_CONCURRENCY

_log = logging.getLogger(__name__)
# Threads start only when needed. There can be one for each request, trigger and transition.
_THREADS = MAX_CONCURRENCY + MAX_QUESTIONS + 8
_GRACE = 1.5


class Runnable:
    """What `run_node` needs of a node."""

    slow_groups: Collection[CallbackGroup] = ()
    # Set by a node that wants the process to end.
    exit_status: int | None = None

    def stop(self) -> None:
        """Make slow callbacks return. Publishing still works."""

    def close(self) -> None:
        """Free resources. No callback is running."""


def run_node(make_node: Callable[[], Any], interrupted: Callable[[], bool]) -> int:
    """Spin until interrupted, then cancel, wait and close, in that order."""
    keep_frame_buffers()
    handler = _RosLog()
    package_log = logging.getLogger('vlm_genai_ros')
    package_log.addHandler(handler)
    package_log.setLevel(logging.INFO)
    package_log.propagate = False
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except Exception as error:
        # rcl repeats the argument that it could not parse, which may hold a key.
        detail = 'the one with http_api_key' if 'http_api_key' in str(error) else error
        _log.error('ROS cannot use an argument; text with a colon needs inner quotes: %s', detail)
        return 2
    try:
        node = make_node()
    except InputError as error:
        _log.error('%s', error)
        rclpy.shutdown()
        return 2
    handler.logger = node.get_logger()
    running = _spin(node, lambda: interrupted() or node.exit_status is not None)
    node.stop()
    status: int = node.exit_status or 0
    if wait(running, _GRACE).not_done:
        # A vision pass or a model load cannot be interrupted, and must not be freed while it runs.
        rclpy.shutdown()
        sys.stderr.flush()
        os._exit(status)
    node.close()
    node.destroy_node()
    rclpy.shutdown()
    return status


def _spin(node: Any, done: Callable[[], bool]) -> list[Future[None]]:
    executor = SingleThreadedExecutor()
    pool = ThreadPoolExecutor(_THREADS)
    executor.add_node(node)
    warnings = ThrottledLog(_log)
    running: list[Future[None]] = []

    def call(task: Any) -> None:
        task()
        if error := task.exception():
            warnings.throttled(
                'callback', f'A callback failed: {describe(error)}', time.monotonic()
            )

    while not done():
        try:
            task, entity, _ = executor.wait_for_ready_callbacks(timeout_sec=0.2)
        except TimeoutException:
            continue
        if getattr(entity, 'callback_group', None) in node.slow_groups:
            running = [future for future in running if not future.done()]
            running.append(pool.submit(call, task))
            # Until the task has started, the executor would offer it again.
            while not (task.executing() or task.done() or running[-1].done() or done()):
                time.sleep(0.0002)
        else:
            call(task)
    pool.shutdown(wait=False, cancel_futures=True)
    return [future for future in running if not future.cancelled()]


class _RosLog(logging.Handler):
    """Sends the package's log records to the ROS log."""

    def __init__(self) -> None:
        super().__init__()
        self.logger = rclpy.logging.get_logger('vlm_genai_ros')

    def emit(self, record: logging.LogRecord) -> None:
        text = shown(record.getMessage())
        # rclpy ties a severity to each call site.
        if record.levelno >= logging.ERROR:
            self.logger.error(text)
        elif record.levelno >= logging.WARNING:
            self.logger.warning(text)
        else:
            self.logger.info(text)
