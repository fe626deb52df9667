"""From a frame's publication to its answer's arrival, through the real node."""

import base64
import itertools
import json
import os
import queue
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import httpx
from std_msgs.msg import String

from support.real_server import serving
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
    seconds,
)
from tools.harness import PATIENCE
from tools.reference import Reference
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.models.store import find_model
from vlm_genai_ros.pipeline.answering.verdicts import worded
from vlm_genai_ros.settings.fields import DEFAULT_MODEL

PEERS = (sys.executable, '-m', 'tools.bench.peers')
_CAPTIONING = {'prompt': CAPTION, 'generation_config': EXACT_LENGTH}
_QUESTION = 'Is there a person?'
# The faster one is last. A CPU that has to emulate bfloat16 is many times slower in it.
_PRECISIONS = ['float32', *['bfloat16'] * ('bf16' in Path('/proc/cpuinfo').read_text())]

Measure = Callable[[], float]


def check() -> None:
    """Answer a check about one 512 px tile, against transformers, servers and a bare pipeline.

    VLM_BENCH_SERVER names one more server on the default model, such as http://127.0.0.1:8080/v1.
    """
    prompt = worded(_QUESTION)
    values = {'check_names': ['person'], 'checks.person.question': _QUESTION}
    with Robot() as robot:
        baselines = _transformers(robot, prompt, 1)
        server = robot.enter_context(serving(robot.folder / 'served', _PRECISIONS[-1]))
        urls = {'transformers serve': server['http_server_url']}
        if other := os.environ.get('VLM_BENCH_SERVER'):
            urls['the other server'] = other
        for name, url in urls.items():
            baselines[name] = _server(robot, url, server['model_path'], prompt)
        baselines['bare pipeline'] = _bare(robot, prompt, '1')[0]
        nodes = {name: _node(robot, name, values) for name in VARIANTS}
        samples = in_turn(baselines | nodes, rounds=15)
    for node, baseline in itertools.product(nodes, baselines):
        ratio(samples, baseline, node)


def caption() -> None:
    """Caption one 512 px tile in 20 tokens, against transformers."""
    with Robot() as robot:
        baselines = _transformers(robot, CAPTION, CAPTION_TOKENS)
        nodes = {name: _node(robot, name, _CAPTIONING) for name in VARIANTS}
        samples = in_turn(baselines | nodes, rounds=9)
    for node, baseline in itertools.product(nodes, baselines):
        ratio(samples, baseline, node)


def _node(robot: Robot, variant: str, values: dict[str, Any]) -> Measure:
    values = values | {'model_path': str(prepare(**VARIANTS[variant]))}
    records: queue.SimpleQueue[String] = queue.SimpleQueue()
    robot.listen(f'/{variant}/vlm/metadata', String, records.put)
    robot.vlm(values, '-r', f'__ns:=/{variant}', node=f'/{variant}/vlm')
    camera = robot.camera(f'/{variant}/image').matched()

    def measure() -> float:
        stamp = camera.send(new_picture())
        if error := json.loads(records.get(timeout=PATIENCE).data).get('error'):
            raise RuntimeError(error)
        return (time.time_ns() - stamp) / 1e9

    return measure


def _transformers(robot: Robot, prompt: str, tokens: int) -> dict[str, Measure]:
    def loaded(precision: str) -> Measure:
        model = robot.enter_context(closing(Reference(DEFAULT_MODEL, robot.folder, precision)))
        return lambda: model.generate(new_picture(), prompt, tokens, exact=True)['seconds']

    return {f'transformers, {precision}': loaded(precision) for precision in _PRECISIONS}


def _server(robot: Robot, url: str, model: str, prompt: str) -> Measure:
    """Post a ready-made JPEG, so that the server's time includes nothing of ours."""
    client = robot.enter_context(httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False))

    def measure() -> float:
        jpeg = base64.b64encode(cv2.imencode('.jpg', new_picture()[..., ::-1])[1]).decode()
        picture = {'type': 'image_url', 'image_url': {'url': f'data:image/jpeg;base64,{jpeg}'}}
        messages = [{'role': 'user', 'content': [picture, {'type': 'text', 'text': prompt}]}]
        body = {'model': model, 'messages': messages, 'max_tokens': 1, 'temperature': 0}
        return seconds(lambda: client.post('chat/completions', json=body).raise_for_status())

    return measure


def _bare(robot: Robot, *arguments: str) -> tuple[Measure, int]:
    """Return a bare pipeline on the default model, and its process id."""
    command, pipe = [*PEERS, 'bare', find_model(''), *arguments], subprocess.PIPE
    bare = robot.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

    def measure() -> float:
        print(file=bare.stdin, flush=True)
        return float(bare.stdout.readline())

    return measure, bare.pid


def overhead() -> None:
    """Caption beside a 30 Hz camera, against a bare pipeline that is handed its tile."""
    _overhead(640, 480, 'at most 1.10')
    _overhead(1920, 1080, 'at most 1.25')


def _overhead(width: int, height: int, target: str) -> None:
    with Robot() as robot:
        measure_bare, bare = _bare(robot)
        robot.run(*PEERS, 'camera', width, height, '/image')
        # Each activation samples the first frame, and takes in all others while it answers.
        node, records = robot.vlm(_CAPTIONING | {'frame_rate': 0.001, 'autostart': False})
        robot.transition('configure')

        def measure_node() -> float:
            robot.transition('activate')
            record = robot.next(records, lambda record: record['result'])
            elapsed = (time.time_ns() - record['timestamp']) / 1e9
            robot.transition('deactivate')
            return elapsed

        name = f'node at {width}x{height}'
        ratio(in_turn({'bare': measure_bare, name: measure_node}, rounds=25), name, 'bare', target)
        ours, theirs = peak_megabytes(node.popen.pid), peak_megabytes(bare)
        print(
            f'  => peak memory {ours:.0f} MB against {theirs:.0f} MB: '
            f'{ours - theirs:+.0f} MB, target at most +200'
        )
