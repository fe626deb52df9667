"""`make soak`: runs the node for long, under abuse, and checks its books and its memory."""

import argparse
import itertools
import random
import signal
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import psutil

from support.robot import Robot
from support.server import Server
from tools.bench.latency import PEERS

CAMERAS = ('a', 'b', 'c')
FLAT_MEGABYTES = 30
_CHANGES = {
    'prompt': ('Describe the scene.', 'What is the person holding?'),
    'frame_rate': (0, 2, 10),
    'chunk_size': (1, 2),
    'rotation': (0, 90),
    'vision_mode': ('image', 'video'),
    'metrics': (True, False),
    'max_image_size': (1024, 400),
    'generation_config': ('max_new_tokens=20', 'max_new_tokens=12,do_sample=true'),
    'checks.person.question': ('Is there a person?', 'Is anyone there?'),
    'image_reliability': ('auto', 'reliable'),
    'camera_names': (list(CAMERAS), list(reversed(CAMERAS))),
}


def main() -> int:
    """Soak with the real model, then with a loopback server."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--minutes', type=float, default=20, help='with the real model')
    parser.add_argument('--inferences', type=int, default=10_000, help='with the server')
    options = parser.parse_args()
    passed = True
    if options.minutes:
        end = time.monotonic() + 60 * options.minutes
        passed &= _soak('real model', {}, lambda: time.monotonic() > end)
    if options.inferences:
        with closing(Server(remember=False)) as server:
            values = server.parameters | {'http_concurrency': 4}
            end = time.monotonic() + options.inferences
            passed &= _soak(
                'loopback server',
                values,
                lambda: server.count >= options.inferences or time.monotonic() > end,
            )
            print(f'  {server.count} requests on {server.connections} connections')
            passed &= server.count >= options.inferences
    return 0 if passed else 1


def _soak(title: str, backend: dict[str, Any], done: Callable[[], bool]) -> bool:
    chance = random.Random(0)
    values = {name: choices[0] for name, choices in _CHANGES.items()} | {'check_names': ['person']}
    values |= {f'cameras.{name}.topic': name for name in CAMERAS}
    with Robot() as robot:
        node, records = robot.vlm(values | backend)
        send, answers = robot.asker()
        cameras = {name: robot.run(*PEERS, 'camera', 640, 480, name) for name in CAMERAS}
        memory, sets, asked, deaths = [], [], 0, 0
        for second in itertools.takewhile(lambda _: not done(), itertools.count(1)):
            time.sleep(1)
            memory.append(psutil.Process(node.popen.pid).memory_info().rss / 2**20)
            if second % 5 == 0:
                name, started = chance.choice(list(_CHANGES)), time.monotonic()
                if not (result := robot.set(name, chance.choice(_CHANGES[name]))).successful:
                    raise RuntimeError(result.reason)
                sets.append(time.monotonic() - started)
            if second % 17 == 0:
                send({'question': 'Is it day?', 'camera': chance.choice(CAMERAS), 'timeout': 10})
                asked += 1
            victim = CAMERAS[second // 40 % len(CAMERAS)]
            if second % 40 == 20:
                cameras[victim].stop(chance.choice((signal.SIGKILL, signal.SIGINT)))
                deaths += 1
            if second % 40 == 30:
                cameras[victim] = robot.run(*PEERS, 'camera', 640, 480, victim)
        robot.set('periodic', False)
        time.sleep(12)
        books = [robot.health[f'vlm: camera {name}'] for name in CAMERAS]
        status = node.stop()
        clean = status == 0 and not any(w in node.output for w in ('Traceback', 'callback failed'))
    count = {key: sum(int(book[key]) for book in books) for key in books[0] if 'chunks' in key}
    balanced = count['chunks_pending'] == 0 and len(answers) == asked
    balanced &= len(records) == count['chunks_answered'] + count['chunks_failed']
    quarter = len(memory) // 4
    levels = [statistics.median(memory[i * quarter : (i + 1) * quarter]) for i in range(4)]
    flat = levels[3] - levels[1] < FLAT_MEGABYTES
    print(
        f'{title}, {len(memory)} s:\n'
        f'  {sum(int(book["frames_received"]) for book in books)} frames, {count}\n'
        f'  {len(records)} records, {len(answers)} answers to {asked} questions\n'
        f'  {deaths} camera deaths, {len(sets)} parameter sets, slowest {max(sets):.2f} s\n'
        f'  median memory in each quarter: {", ".join(f"{level:.0f}" for level in levels)} MB\n'
        f'  clean exit: {clean}, all accounted for: {balanced}, memory flat: {flat}',
        flush=True,
    )
    return clean and balanced and flat


if __name__ == '__main__':
    sys.exit(main())
