"""What the speed-ups cost in right answers, on real videos."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import Any

from std_msgs.msg import String

from support.pictures import DATA, settings_of
from support.robot import Robot
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.runs import Run
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend

# After a video's end, the node is given so long to answer what it holds.
_LAST_ANSWER_SECONDS = 20
_VIDEOS = {
    'visitors': (DATA / 'videos/visitors.labels.csv', {'person': 'Is there a person?'}),
    'bottles': (
        Path(__file__).with_name('bottles.labels.csv'),
        {'hand': 'Is there a hand?', 'three': 'Are there three bottles?'},
    ),
}
_THRESHOLDS = (0, 0.001, 0.01, 0.05, 0.08)


def _with_videos(benchmark: Callable[[Path], None]) -> Callable[[], None]:
    @wraps(benchmark)
    def run() -> None:
        with tempfile.TemporaryDirectory() as scratch:
            benchmark(Path(scratch))

    return run


@_with_videos
def gate(scratch: Path) -> None:
    """Count inferences at 2 frames a second with the change gate. Target: 4 times fewer."""
    for video, rate in (('visitors', 2), ('bottles', 1)):
        for threshold in _THRESHOLDS:
            run, records = _evaluate(scratch, video, frame_rate=rate, change_threshold=threshold)
            looks = sum(not record.reused for record in records)
            tracks = [track for scored in run.checks.values() for track in scored.tracks]
            lost = sum(_ranges_lost(track, track.replayed) for track in tracks)
            print(
                f'  {video} at {rate}/s, change_threshold {threshold}: {looks} of {len(records)} '
                f'({len(records) / looks:.1f}x fewer), {lost} ranges lost; {_right(run)}',
                flush=True,
            )


@_with_videos
def live(scratch: Path) -> None:
    """Play visitors.mp4 into the real node, against the live estimate of `evaluate`."""
    values = {'frame_rate': 1, 'checks.person.timeout': 12}
    (estimated,) = _evaluate(scratch, 'visitors', **values)[0].checks['person'].tracks
    measured = Track('live', estimated.labels)

    def observe(message: String) -> None:
        record = json.loads(message.data)
        seen, entry = record['timestamp'] / SECOND, record['checks']['person']
        known = seen + record['latency_ms'] / 1000
        measured.live.append(
            Observation([seen], entry['answer'], entry['state'], known, event=entry.get('event'))
        )

    with Robot() as robot:
        robot.listen('/vlm/metadata', String, observe)
        robot.vlm(_check_values('visitors') | values)
        states = robot.texts('/vlm/checks/person')
        robot.start('source_node', {'source': str(DATA / 'videos/visitors.mp4')}).popen.wait()
        time.sleep(values['checks.person.timeout'] + 1)
    for name, track in (('estimate', estimated), ('live node', measured)):
        figures = Scored([track]).figures.live
        print(
            f'  {name}: {len(track.live)} answers, event recall {figures.event_recall:.2f}, '
            f'time to detect {figures.time_to_detect_s:.2f} s, '
            f'{_ranges_lost(track, track.live)} ranges lost'
        )
    print('  published states:', *states)


def catch_up() -> None:
    """Play visitors.mp4 into the real node, with its check alone and beside a caption."""
    for prompt in ('', 'Describe the scene.'):
        with Robot() as robot:
            _, records = robot.vlm(_check_values('visitors') | {'prompt': prompt})
            events = robot.records('/vlm/events')
            robot.wait(lambda: robot.state() == 'active')
            robot.start('source_node', {'source': str(DATA / 'videos/visitors.mp4')}).popen.wait()
            time.sleep(_LAST_ANSWER_SECONDS)
        starts = [round(x['start'] / SECOND) for x in events if x['phase'] == 'start']
        latencies = [record['latency_ms'] / 1000 for record in records]
        print(
            f'  {prompt or "No prompt."} {len(starts)} events, from the seconds {starts}. '
            f'{len(records)} records, {sum("result" in record for record in records)} with a '
            f'caption, and a median latency of {statistics.median(latencies):.1f} s',
            flush=True,
        )
    print('  target: six events in both')


def _check_values(video: str) -> dict[str, Any]:
    questions = _VIDEOS[video][1]
    return {'check_names': list(questions)} | {
        f'checks.{k}.question': q for k, q in questions.items()
    }


def _evaluate(scratch: Path, video: str, **values: Any) -> tuple[Run, list[Record]]:
    settings = settings_of(**_check_values(video), **values)
    labels = LabelSet.open([_VIDEOS[video][0]], [f'{DATA}/videos/{video}.mp4'], settings)
    run = Run(video, labels, settings)
    with closing(Cached(OfflineBackend(settings), scratch / 'cache.sqlite', settings)) as model:
        return run, [record for _, record in run.play(model, None, lambda: None)]


def _right(run: Run) -> str:
    checks = run.scores.checks.items()
    return ' '.join(f'{name} {f.accuracy * f.chunks:.0f}/{f.chunks}' for name, f in checks)


def _ranges_lost(track: Track, observations: list[Observation]) -> int:
    """Count the visits and gaps in which the state was never right."""
    return sum(
        not any(o.state == label.answer and label.covers(o.times[-1]) for o in observations)
        for label in track.labels.rows
    )
