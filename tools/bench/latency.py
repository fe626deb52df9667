"""From a frame's publication to its answer's arrival, through the real node."""

import json
import queue
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing

from std_msgs.msg import String

from support.robot import Robot
from tools.bench.measure import (
    CAPTION,
    CAPTION_TOKENS,
    EXACT_LENGTH,
    VARIANTS,
    in_turn,
    new_picture,
    peak_megabytes,
    ratio,
)
from tools.harness import PATIENCE
from tools.reference import Reference
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.models.store import find_model
from vlm_genai_ros.settings.fields import DEFAULT_MODEL

PEERS = (sys.executable, '-m', 'tools.bench.peers')
_CAPTIONING = {'prompt': CAPTION, 'generation_config': EXACT_LENGTH}


def caption() -> None:
    """Caption one 512 px tile in 20 tokens, in a node with each model variant."""
    # Even idle nodes take time from the one that is measured, so few of them run at once.
    _caption({'default': 'at least 2', 'square384': 'at least 3'}, rounds=9)
    _caption({'wide448': '', 'int4': '', 'small': ''}, rounds=5)


def _caption(targets: dict[str, str], rounds: int) -> None:
    with Robot() as robot, closing(Reference(DEFAULT_MODEL, robot.folder)) as reference:

        def node(name: str, model: str) -> Callable[[], float]:
            values = _CAPTIONING | {'model_path': model}
            records: queue.SimpleQueue[String] = queue.SimpleQueue()
            robot.listen(f'/{name}/vlm/metadata', String, records.put)
            robot.vlm(values, '-r', f'__ns:=/{name}', node=f'/{name}/vlm')
            camera = robot.camera(f'/{name}/image').matched()

            def measure() -> float:
                stamp = camera.send(new_picture())
                if error := json.loads(records.get(timeout=PATIENCE).data).get('error'):
                    raise RuntimeError(error)
                return (time.time_ns() - stamp) / 1e9

            return measure

        samples = in_turn(
            {
                'transformers': lambda: reference.generate(
                    new_picture(), CAPTION, CAPTION_TOKENS, exact=True
                )['seconds'],
                **{name: node(name, str(prepare(**VARIANTS[name]))) for name in targets},
            },
            rounds,
        )
    for name, target in targets.items():
        ratio(samples, 'transformers', name, target)


def overhead() -> None:
    """Caption beside a 30 Hz camera, against a bare pipeline that is handed its tile."""
    _overhead(640, 480, 'at most 1.10')
    _overhead(1920, 1080, 'at most 1.25')


def _overhead(width: int, height: int, target: str) -> None:
    command, pipe = [*PEERS, 'bare', find_model('')], subprocess.PIPE
    with Robot() as robot, subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as bare:
        robot.run(*PEERS, 'camera', width, height, '/image')
        # Each activation samples the first frame, and takes in all others while it answers.
        node, records = robot.vlm(_CAPTIONING | {'frame_rate': 0.001, 'autostart': False})
        robot.transition('configure')

        def measure_bare() -> float:
            print(file=bare.stdin, flush=True)
            return float(bare.stdout.readline())

        def measure_node() -> float:
            robot.transition('activate')
            record = robot.next(records, lambda record: record['result'])
            elapsed = (time.time_ns() - record['timestamp']) / 1e9
            robot.transition('deactivate')
            return elapsed

        name = f'node at {width}x{height}'
        ratio(in_turn({'bare': measure_bare, name: measure_node}, rounds=25), name, 'bare', target)
        ours, theirs = peak_megabytes(node.popen.pid), peak_megabytes(bare.pid)
        print(
            f'  => peak memory {ours:.0f} MB against {theirs:.0f} MB: '
            f'{ours - theirs:+.0f} MB, target at most +200'
        )
