"""How well alerts follow the things that a camera passes, and how well they are placed."""

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from support.drives import Drive
from support.pictures import DATA
from tools.bench.boxes import taught as taught_with_boxes
from tools.bench.pointing import taught
from tools.bench.sets import ANSWERS, CORRIDORS, boxes_of
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.offline.labels.reading import read_labels
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.settings.fields import Settings

# A labelled event lasts at least five frames, and gaps of up to a second do not end it.
_SHORTEST, _JOINED = 0.79, 1.21
_DRIVES = 30
# Frames a second of the corridors.
_RATE = 5
_Span = tuple[float, float]


@dataclass
class Alerts:
    """An alert is false if none of its frames is labelled yes."""

    events: int = 0
    alerts: int = 0
    false: int = 0
    repeats: int = 0
    # The most things that one frame of each labelled range shows, added up.
    things: int = 0
    # The events that only an alert which was open already has found. `evaluate` misses those.
    merged: int = 0
    delays: list[float] = field(default_factory=list)

    def add(self, alerts: Sequence[Sequence[float]], labelled: Sequence[_Span]) -> None:
        """Count one check on one walk. Each alert is the times at which its state was yes."""
        told: set[_Span] = set()
        for times in alerts:
            about = {own for own in labelled for t in times if own[0] <= t <= own[1]}
            self.alerts, self.false = self.alerts + 1, self.false + (not about)
            self.repeats += bool(about) and about <= told
            told |= about
        unused = list(alerts)
        for start, end in (own for own in labelled if own[1] - own[0] >= _SHORTEST):
            self.events += 1
            if inside := [t for times in alerts for t in times if start <= t <= end]:
                self.delays.append(min(inside) - start)
                own = [times for times in unused if any(start <= t <= end for t in times)]
                self.merged += not own
                unused = [times for times in unused if times not in own[:1]]

    def __str__(self) -> str:
        return (
            f'{len(self.delays)} of {self.events} events found ({self.merged} within an earlier '
            f"event's alert), after a median of "
            f'{statistics.median(self.delays):.1f} s; of {self.alerts} alerts, {self.false} are '
            f'false and {self.repeats} are not the first in their range. The ranges show at least '
            f'{self.things} things'
        )


def events() -> None:
    """Replay the corridors b and c to five checks that were taught on 40 labels each from a."""
    ways = {
        'with boxes': taught_with_boxes,
        'with points': taught,
        'with neither': partial(taught, points=False),
    }
    for title, teach in ways.items():
        with tempfile.TemporaryDirectory() as scratch:
            settings = teach(CORRIDORS, Path(scratch), 0, second_opinion=True)
            print(f'  {title}: {alerts_of(settings)}', flush=True)
    print('  targets: 94% found, within 0.4 s, and at most 22% false')


def catch() -> None:
    """Replay b and c to a model that looks every 5 s, for each check alone, and with catch."""
    for catching in (False, True):
        total = Alerts()
        for name, question in CORRIDORS.questions.items():
            alone = replace(CORRIDORS, questions={name: question})
            own = {f'checks.{name}.catch': catching, 'scout_rate': None}
            alerts_of(alone.settings(**own, frame_rate=0.2), total=total)
        print(f'  catch {catching}: {total}', flush=True)


def alerts_of(settings: Settings, part: str = 'b', total: Alerts | None = None) -> Alerts:
    """Replay a part of the corridors, and hold its alerts against the labels."""
    total, model = total or Alerts(), Cached(OfflineBackend(settings), ANSWERS, settings)
    with closing(model), open_scout(settings) as scout:
        for source in CORRIDORS.sources(part):
            times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
            for answered in replay(Recording(source, settings), model, scout):
                for name, entry in answered.record.answers.items():
                    own = {box.event for box in entry.boxes or ()} | {entry.event}
                    for event in filter(None, own if entry.state == entry.answer == 'yes' else ()):
                        times[name][event].append(answered.record.timestamp / SECOND)
            for name in settings.check_names:
                labelled = _labelled(Path(source).name, name)
                total.add(list(times[name].values()), labelled)
                total.things += sum(_most_at_once(Path(source).name, name, x) for x in labelled)
    return total


def _most_at_once(source: str, check: str, span: _Span) -> int:
    boxes = boxes_of(CORRIDORS)
    numbers = range(round(_RATE * span[0]), round(_RATE * span[1]) + 1)
    return max(len(boxes.get((source, number, check), ())) for number in numbers)


def _labelled(source: str, check: str) -> list[_Span]:
    spans: list[_Span] = []
    for x in sorted(read_labels(DATA / 'corridors/labels.csv'), key=lambda x: x.start):
        if (x.source, x.check, x.answer) == (source, check, 'yes'):
            joins = bool(spans) and x.start - spans[-1][1] <= _JOINED
            spans[len(spans) - joins :] = [
                (spans[-1][0] if joins else x.start - 1e-3, x.end + 1e-3)
            ]
    return spans


def positions() -> None:
    """Drive past crops of real things that stand 5 m ahead, with noise in the poses."""
    misses, errors, random = [], [], np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for number, (check, drive) in enumerate(drives()):
            folder = Path(scratch, check)
            folder.mkdir()
            own = {'question': CORRIDORS.questions[check], 'second_opinion': False}
            lesson = replace(drive, place=(4.0, -0.9, 0.6), seconds=10)
            labels = lesson.write_labels(folder / 'labels.csv', check)
            done = Vlm(checks={check: own}).teach(
                lesson.write(folder / 'a'), labels=labels, output=folder
            )
            for seed in range(_DRIVES // len(CORRIDORS.questions)):
                place = (
                    5.0,
                    random.choice((-1, 1)) * random.uniform(1, 2),
                    random.uniform(0.3, 1),
                )
                past = replace(drive, place=place, backgrounds=drive.backgrounds[::-1], seconds=7)
                bag = past.write(folder / str(seed), noise=1, seed=100 * number + seed)
                for event in Vlm(params_file=done.params_file, map_frame='map').events(bag):
                    if position := event.get('position'):
                        misses.append(np.linalg.norm(np.subtract(position['xyz'], place)))
                        errors.append(position['error_m'])
    print(
        f'  {len(misses)} positions on {_DRIVES} drives: median miss {np.median(misses):.2f} m, '
        f'{np.mean(np.less_equal(misses, 0.3)):.0%} within 0.3 m, and '
        f'{np.mean(np.less_equal(misses, errors)):.0%} within their error_m of '
        f'{np.median(errors):.2f} m (median)'
    )


def drives() -> Iterator[tuple[str, Drive]]:
    """Yield for each check a drive past its largest whole example, before frames without one."""
    boxes, (source,) = boxes_of(CORRIDORS), CORRIDORS.sources('a')
    frames = [decode(frame.image) for _, frame in Recording(source, CORRIDORS.settings()).read()]
    for check in CORRIDORS.questions:
        own = {n: found for (name, n, c), found in boxes.items() if (name, c) == ('a.mp4', check)}
        whole = [(n, b) for n in own for b in own[n] if b.min() > 0.02 and b.max() < 0.98]
        number, box = max(whole, key=lambda each: np.prod(each[1][2:] - each[1][:2]))
        left, top, right, bottom = (box * np.tile(frames[0].shape[1::-1], 2)).astype(int)
        without = [rgb for n, rgb in enumerate(frames) if n not in own]
        yield check, Drive(frames[number][top:bottom, left:right], without[::9], size=0.6)
