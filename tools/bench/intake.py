"""What the node costs and manages with no model in it."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import psutil

from support.robot import Robot
from support.server import Server
from tools.bench.latency import PEERS
from tools.bench.measure import in_turn, ratio
from tools.harness import Process


def intake_cpu() -> None:
    """Take in 1080p at 30 Hz, against a plain node that converts every frame."""
    with Robot() as robot, closing(Server(remember=False)) as server:
        robot.run(*PEERS, 'camera', 1920, 1080, '/image')

        def plain(mode: str = 'convert') -> float:
            process = robot.run(*PEERS, 'plain', mode)
            return _cpu_a_frame(robot, process, lambda: process.output.count('\n'))

        def node() -> float:
            # No frame is sampled while it is measured, so this is the intake alone.
            robot.health.clear()
            process = robot.start(
                'vlm_node', {**server.parameters, 'prompt': 'P', 'frame_rate': 0.01}
            )
            return _cpu_a_frame(robot, process, partial(_frames_received, robot))

        contestants = {'plain': plain, 'node': node, 'empty callback': lambda: plain('idle')}
        samples = in_turn(contestants, 5, 'ms of CPU a frame')
    ratio(samples, 'node', 'plain')
    ratio(samples, 'empty callback', 'plain')


def executors() -> None:
    """Take in 640x480 at 30 Hz while a server takes 1 s, on our loop and on rclpy's threads."""
    with Robot() as robot, closing(Server(remember=False)) as server:
        server.delay = 1
        robot.run(*PEERS, 'camera', 640, 480, '/image')
        values = {**server.parameters, 'prompt': 'P'}
        arguments = [word for name, value in values.items() for word in ('-p', f'{name}:={value}')]

        def cost(start: Callable[[], Process]) -> float:
            robot.health.clear()
            return _cpu_a_frame(robot, start(), partial(_frames_received, robot))

        ours = partial(robot.start, 'vlm_node', values)
        theirs = partial(robot.run, *PEERS, 'threaded', '--ros-args', *arguments)
        contestants = {'ours': partial(cost, ours), 'MultiThreadedExecutor': partial(cost, theirs)}
        samples = in_turn(contestants, 3, 'ms of CPU a frame')
    ratio(samples, 'MultiThreadedExecutor', 'ours')


def fleet() -> None:
    """Serve four 30 Hz cameras from a server that takes 1 s, with http_concurrency 4."""
    names = list('abcd')
    with Robot() as robot, closing(Server(remember=False)) as server:
        server.delay = 1
        robot.run(*PEERS, 'camera', 640, 480, *names)
        values = {'prompt': 'P', 'http_concurrency': 4, 'camera_names': names}
        _, records = robot.vlm(
            server.parameters | values | {f'cameras.{n}.topic': n for n in names}
        )

        def rate() -> float:
            robot.next(records)
            count, started = len(records), time.perf_counter()
            robot.wait(lambda: len(records) >= count + 24)
            return 24 / (time.perf_counter() - started)

        samples = in_turn({'node': rate, 'ideal': lambda: 4.0}, 5, 'answers a second')
        print(
            '  by camera:',
            [sum(r['camera'] == n and 'result' in r for r in records) for n in names],
        )
    ratio(samples, 'node', 'ideal', 'at least 0.95')


def _cpu_a_frame(robot: Robot, process: Process, frames: Callable[[], int]) -> float:
    def snapshot() -> tuple[int, float]:
        before = frames()
        robot.wait(lambda: frames() > before)
        return frames(), sum(psutil.Process(process.popen.pid).cpu_times()[:2])

    robot.wait(lambda: frames() > 30)
    first = snapshot()
    time.sleep(4)
    last = snapshot()
    robot.vital.clear()
    process.stop()
    return 1000 * (last[1] - first[1]) / (last[0] - first[0])


def _frames_received(robot: Robot) -> int:
    return int(robot.health.get('vlm: camera', {}).get('frames_received', 0))
