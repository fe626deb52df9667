"""What the scout costs, and what it finds live."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from support.pictures import DATA, frame, settings_of
from support.robot import Robot
from support.scenes import scene
from support.server import Server
from tools.bench.measure import in_turn, new_picture, peak_megabytes, ratio
from tools.bench.teaching import QUICK_SIZE
from tools.bench.walks import (
    HELD_OUT,
    QUESTIONS,
    Events,
    Records,
    Values,
    checks,
    replayed,
    taught,
)
from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.core.frames import SECOND, Chunk
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.recordings.recording import Recording
from vlm_genai_ros.scout.scout import make_scout

# When a car is in view in cars.mp4, in seconds. Model-labelled.
_PASSES = ((4.4, 8.6), (14.4, 19.2), (25.0, 27.8))


def cost() -> None:
    """Answer five checks on a 640x360 frame: with the model, and taught, at both sizes."""

    def cpu(answer: Callable[..., object], count: int) -> float:
        frames = [frame(0, new_picture((640, 360))) for _ in range(count)]
        started = time.process_time()
        for each in frames:
            answer(each)
        return (time.process_time() - started) / count

    def scout(size: tuple[int, int] | None) -> Callable[[], float]:
        values = checks(second_opinion=False) | {'scout_model': str(prepare('scout', size=size))}
        settings = settings_of(**taught(values))
        look = partial(make_scout(settings).look, camera=settings.active_cameras()[''])
        return partial(cpu, look, 10)

    contestants = {'288x160': scout(None), '192x112': scout(QUICK_SIZE)}
    settings = settings_of(**checks())
    job = partial(Job, camera=settings.active_cameras()[''], settings=settings, constraint=None)
    with closing(make_backend(settings)) as backend:
        backend.load()
        ask = Answerer(OpenCvImaging()).answer
        model = partial(cpu, lambda each: ask(job(Chunk('', (each,)), backend=backend)), 1)
        samples = in_turn({'model': model, **contestants}, 5, 'CPU-s a frame')
    for size in contestants:
        ratio(samples, 'model', size, 'at least 20')


def memory() -> None:
    """Run the node beside a server, without and with the scout, and reword a catching check."""

    def peak(values: Values) -> float:
        with Robot() as robot, closing(Server(remember=False)) as server:
            node, records = robot.vlm(server.parameters | values)
            robot.camera().stream(scene('cat'), 5)
            for question in ('Is there a dog?', 'Is there a door?'):
                robot.next(records)
                robot.set('checks.chair.question', question)
            robot.next(records)
            time.sleep(5)
            return peak_megabytes(node.popen.pid)

    without, scouted = peak(checks()), peak(checks(catch=True))
    print(f'  => {scouted - without:.0f} MB more than {without:.0f} MB at the peak, target 600')


def reaction() -> None:
    """Switch a 30 Hz camera between two scenes, and time five checks' node to the new state."""
    frames = [
        decode(f.image) for _, f in Recording(str(HELD_OUT[0]), settings_of(**checks())).read()
    ]
    values = taught(checks(second_opinion=False))
    own = replayed(values, HELD_OUT[:1])[HELD_OUT[0]]
    ranked = sorted(range(len(own)), key=lambda i: own[i]['checks']['extinguisher']['probability'])
    scenes = {'no': frames[ranked[0]], 'yes': frames[ranked[-1]]}

    def delay(values: Values) -> float:
        with Robot() as robot:
            robot.vlm(values)
            states, camera = robot.texts('/vlm/checks/extinguisher'), robot.camera()
            camera.stream(scenes['no'], 30)
            # A real camera never sends the same pixels twice, and the model would spot that.
            send = camera.send
            camera.send = lambda image, send=send: send(_noisy(image))
            delays = []
            for turn, state in enumerate(['no', *['yes', 'no'] * 4]):
                # The pause varies, so that the change falls anywhere in a look.
                time.sleep(0.3 + turn * 0.37 % 1.5)
                camera.image, started = scenes[state], time.monotonic()
                robot.wait(lambda state=state: states[-1:] == [state])
                delays.append(time.monotonic() - started)
        return sum(delays[1:]) / len(delays[1:])

    nodes = {'model': checks(threshold=0.9), 'scout': values | {'scout_rate': 30}}
    samples = {name: [delay(each)] for name, each in nodes.items()}
    print('  mean of 8 changes:', *(f'{name} {each[0]:.2f} s' for name, each in samples.items()))
    ratio(samples, 'model', 'scout', 'at least 10')


def corridors() -> None:
    """Play walks b and c at real speed to five taught checks, with the model's second opinion."""
    records = _live(taught(checks()), HELD_OUT)
    seen = sum('by' in record for own in records.values() for record in own)
    print(f'  => {Events().add(records, QUESTIONS)}, on {seen} frames; target 90%')


def catch() -> None:
    """Play walks b and c to a model that looks every 5 s, without and with catch."""
    for names in (['extinguisher'], list(QUESTIONS)):
        for catching in (False, True):
            records = _live(checks(names, catch=catching) | {'frame_rate': 0.2}, HELD_OUT)
            print(f'  {len(names)} checks, catch {catching}: {Events().add(records, names)}')


def catch_replayed() -> None:
    """The same in replay, for every check alone and all five, on six grids of looks."""
    for title, groups in (('one check', [[name] for name in QUESTIONS]), ('five', [QUESTIONS])):
        plain, catching = Events(), Events()
        for names, period in ((n, p) for n in groups for p in (4.6, 4.8, 5, 5.2, 5.4, 5.6)):
            plain.add(replayed(checks(names) | {'frame_rate': 1 / period}), names)
            catching.add(replayed(checks(names, catch=True) | {'frame_rate': 1 / period}), names)
        print(f'  {title}: without catch {plain}; with it {catching}')
        print(f'  => {catching.missed / plain.missed:.2f} as many missed, target 0.5', flush=True)


def cars() -> None:
    """Play cars.mp4 to "Is there a car?" at a frame_rate of 0.15, without and with catch."""
    check = {'check_names': ['car'], 'checks.car.question': 'Is there a car?', 'frame_rate': 0.15}
    for catching in (False, True):
        video = DATA / 'videos/cars.mp4'
        records = _live(check | {'checks.car.catch': catching}, [video])[video]
        alarms = [r['timestamp'] / SECOND for r in records if r['checks']['car']['state'] == 'yes']
        found = sum(any(start <= at <= end for at in alarms) for start, end in _PASSES)
        wrong = sum(not any(start <= at <= end for start, end in _PASSES) for at in alarms)
        print(f'  catch {catching}: {found} of 3 passes, {wrong} false alarms; yes at {alarms}')


def _noisy(rgb: np.ndarray) -> np.ndarray:
    rgb = rgb.copy()
    rgb[:8, :8] = time.monotonic_ns() >> 20 & 255
    return rgb


def _live(values: Values, videos: Sequence[Path]) -> Records:
    records = {}
    with Robot() as robot:
        _, heard = robot.vlm(values)
        robot.diagnosis('is ready', 'vlm: model')
        for video in videos:
            robot.start('source_node', {'source': str(video)}).popen.wait()
            time.sleep(8)
            records[video], heard[:] = list(heard), []
    return records
