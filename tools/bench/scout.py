"""What the scout costs."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from support.pictures import DATA, frame, settings_of
from support.questions import job_of
from support.robot import Robot
from support.scenes import scene
from support.server import Server
from tools.bench import boxes
from tools.bench.measure import in_turn, new_picture, peak_megabytes, ratio, seconds
from tools.bench.pointing import taught
from tools.bench.sets import CORRIDORS, STREETS, THERMAL
from vlm_genai_ros import Vlm
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.scout.stillness import Still
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import read_params

_KINDS = {'without points': False, 'with points': True}
_WALK = 'with boxes and tracks, on a walk'
_DRIVE = 'with boxes, tracks and places, on a drive where all five find each car'
# The frames of a replay that are timed.
_REPLAYED = 50


def cost() -> None:
    """Answer five checks on a frame: with the model, and with the scout in each way."""

    def cpu(answer: Callable[..., object], count: int) -> float:
        frames = [frame(0, new_picture((640, 360))) for _ in range(count)]
        started = time.process_time()
        for each in frames:
            answer(each)
        return (time.process_time() - started) / count

    def scout(points: bool) -> Callable[[], float]:
        with tempfile.TemporaryDirectory() as scratch:
            settings = taught(CORRIDORS, Path(scratch), 0, points)
            look = partial(make_scout(settings).look, camera=settings.active_cameras()[''])
        return partial(cpu, look, 10)

    contestants = {name: scout(points) for name, points in _KINDS.items()}
    with tempfile.TemporaryDirectory() as scratch:
        five = boxes.taught(CORRIDORS, Path(scratch, 'corridors'), 0)
        contestants[_WALK] = _replaying(DATA / 'corridors/b.mp4', five)
        car = boxes.taught(STREETS, Path(scratch, 'streets'), 0)
        cars = dict.fromkeys(CORRIDORS.questions, car.checks['car'])
        five = replace(car, check_names=tuple(cars), checks=cars, map_frame='map')
        contestants[_DRIVE] = _replaying(DATA / 'streets/b', five)
    settings = CORRIDORS.settings()
    with closing(make_backend(settings)) as backend:
        backend.load()
        ask = Answerer().answer
        model = partial(cpu, lambda each: ask(job_of(backend, settings, [each])), 1)
        samples = in_turn({'model': model, **contestants}, 5, 'CPU-s a frame')
    for name in contestants:
        ratio(samples, 'model', name, 'at least 20')


def _replaying(source: Path, settings: Settings) -> Callable[[], float]:
    """Return what measures the CPU for a frame of a replay, from its bytes to its events."""
    scout = make_scout(settings)
    backend = make_backend(settings)

    def cpu() -> float:
        started = time.process_time()
        with closing(replay(Recording(str(source), settings), backend, scout)) as played:
            count = len(list(itertools.islice(played, _REPLAYED)))
        return (time.process_time() - started) / count

    return cpu


def memory() -> None:
    """Run the node beside a server: with no scout, and with both its encoders at work."""

    def peak(values: dict[str, object]) -> float:
        with Robot() as robot, closing(Server(remember=False)) as server:
            node, records = robot.vlm(values | server.parameters)
            robot.camera().stream(scene('cat'), 5)
            for question in ('Is there a dog?', 'Is there a door?'):
                robot.next(records)
                robot.set('checks.other.question', question)
            robot.next(records)
            time.sleep(5)
            return peak_megabytes(node.popen.pid)

    other = {'check_names': ['other'], 'checks.other.question': 'Is there a cat?'}
    with tempfile.TemporaryDirectory() as scratch:
        taught(CORRIDORS, Path(scratch), 0)
        pointed = read_params(Path(scratch, 'params.yaml'))
        catching = {'check_names': [*CORRIDORS.questions, 'other'], 'checks.other.catch': True}
        without, scouted = peak(other), peak(pointed | other | catching)
    print(f'  => {scouted - without:.0f} MB more than {without:.0f} MB at the peak, target 700')


def fixed_camera() -> None:
    """Replay visitors.mp4 to a taught check, and again with no frame skipped."""
    video = DATA / 'videos/visitors.mp4'
    check = {'question': 'Is there a person?', 'second_opinion': False}
    with tempfile.TemporaryDirectory() as scratch:
        labels = video.with_suffix('.labels.csv')
        done = Vlm(checks={'person': check}).teach(
            video, labels=labels, max_labels=40, output=scratch
        )
        settings, used = settings_of(**read_params(done.params_file)), {}
        for name in ('skipping', 'every frame'):
            with ExitStack() as stack:
                if name == 'every frame':
                    stack.enter_context(patch.object(Still, 'stands_for', lambda *_: False))
                (scout := make_scout(settings)).load()
                events, started = [], time.process_time()
                recording, backend = Recording(str(video), settings), make_backend(settings)
                list(replay(recording, backend, scout, on_event=events.append))
                used[name] = time.process_time() - started
            print(f'  {name}: {used[name]:.0f} CPU-s, {len(events) // 2} events', flush=True)
    print(f'  => {used["skipping"] / used["every frame"]:.2f} of the CPU, target 0.33')


def fitting() -> None:
    """Teach three checks with points, on idle cores and beside a busy process on each core."""

    def teach(busy: int) -> float:
        with ExitStack() as stack:
            for _ in range(busy):
                process = stack.enter_context(
                    subprocess.Popen([sys.executable, '-c', 'while 1: 0'])
                )
                stack.callback(process.kill)
            return seconds(
                taught, THERMAL, Path(stack.enter_context(tempfile.TemporaryDirectory())), 0
            )

    samples = in_turn({'idle': lambda: teach(0), 'busy': lambda: teach(os.cpu_count() or 1)}, 1)
    ratio(samples, 'busy', 'idle', 'at most 3')
