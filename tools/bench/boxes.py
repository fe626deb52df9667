"""How well the scout finds every thing, taught with boxes on 40 frames a check from `a`."""

import csv
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from support.pictures import DATA, frame
from tools.bench.measure import in_turn, ratio, seconds
from tools.bench.sets import (
    CORRIDORS,
    DIVES,
    LIGHTS,
    STREETS,
    THERMAL,
    LabelledSet,
    boxes_of,
    mean_f1,
)
from vlm_genai_ros.core.boxes import Box, centre, contains, iou, matches
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, open_recordings, read_frames
from vlm_genai_ros.offline.teaching.teach import teach
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.configuration import at_startup
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import read_params

# Frames with boxes, and frames without the thing.
_WITH = 28
_WITHOUT = 12
_SEEDS = range(2)
# The frames of `b` that the scout is scored on, at most.
_MOST_SCORED = 160
_TARGETS = {'streets': 0.88, 'corridors': 0.8, 'thermal': 0.72, 'dives': 0.65}
# A street's car must be found if it is this share of the picture high, which is 40 pixels.
_HIGH_ENOUGH = 40 / 375
_ABSENT = ('no', 'no light')
# A frame's things that must be found, and those on which a box is neither right nor wrong.
Things = tuple[Sequence[Box], Sequence[Box]]


@dataclass
class Tally:
    """What came of the boxes so far."""

    counts: Counter[str] = field(default_factory=Counter)
    ious: list[float] = field(default_factory=list)

    def add(self, answer: CheckAnswer, things: Things) -> None:
        """Count one frame."""
        due, others = things
        found = [each.box for each in answer.boxes or ()]
        self.counts['things'] += len(due)
        for box, index in zip(found, matches(found, due), strict=True):
            if index is not None:
                self.ious.append(iou(box, due[index]))
            elif not any(contains(other, centre(box)) for other in others):
                self.counts['wrong'] += 1

    def __str__(self) -> str:
        right = len(self.ious)
        boxes = right + self.counts['wrong']
        things = self.counts['things']
        return (
            f'F1 {2 * right / (boxes + things):.3f}, recall {right / things:.2f}, precision '
            f'{right / max(boxes, 1):.2f}, median IoU {np.median(self.ious or [0]):.2f}'
        )


def boxes() -> None:
    """Score the things in `b`, of all checks together and of each, and the frames too."""
    for each in (STREETS, CORRIDORS, DIVES, THERMAL, LIGHTS):
        with tempfile.TemporaryDirectory() as scratch:
            seeds = _SEEDS[:1] if each is STREETS else _SEEDS
            _score(each, [taught(each, Path(scratch, str(seed)), seed) for seed in seeds])


def cost() -> None:
    """Teach with boxes on two cores, and answer one check and five on frames of a corridor."""

    def teaching(each: LabelledSet, name: str, second_opinion: bool) -> None:
        alone = replace(each, questions={name: each.questions[name]})
        with tempfile.TemporaryDirectory() as scratch:
            took = seconds(taught, alone, Path(scratch), 0, second_opinion)
        trial = 'with' if second_opinion else 'without'
        print(
            f'  teach {each.name} {name}, {trial} a trial of the model: {took:.0f} s', flush=True
        )

    teaching(CORRIDORS, 'chair', False)
    teaching(CORRIDORS, 'chair', True)
    teaching(THERMAL, 'person', False)
    with tempfile.TemporaryDirectory() as scratch:
        five = taught(CORRIDORS, Path(scratch), 0)
        scouts = {'one': replace(five, check_names=five.check_names[:1]), 'five': five}
        looks = {
            name: partial(make_scout(own).look, camera=own.active_cameras()[''])
            for name, own in scouts.items()
        }
    (recording,) = open_recordings(CORRIDORS.sources('b')[:1], five, None)
    pictures = [Picture(each.image, 0, 0).rgb for _, each in recording.read()]
    frames = [frame(0, rgb) for rgb in spread(pictures, 20)]

    def cpu(name: str) -> float:
        started = time.process_time()
        for each in frames:
            looks[name](each)
        return (time.process_time() - started) / len(frames)

    samples = in_turn({name: partial(cpu, name) for name in looks}, 5, 'CPU-s a frame')
    ratio(samples, 'five', 'one', 'at most 1.2')


def taught(each: LabelledSet, folder: Path, seed: int, second_opinion: bool = False) -> Settings:
    """Teach a set's checks with boxes on `a`, and return the settings that `teach` wrote."""
    asks = {f'checks.{name}.second_opinion': second_opinion for name in each.questions}
    settings = each.settings(**asks)
    labels = DATA / each.name / 'labels.csv'
    if each is not STREETS:
        folder.mkdir(parents=True, exist_ok=True)
        labels = _write_labels(each, folder / 'labels.csv', np.random.default_rng(seed))
    done = teach(each.sources('a'), settings, folder, [labels])
    return at_startup(read_params(done.params_file) | {'scout_rate': None})


def _write_labels(each: LabelledSet, path: Path, random: np.random.Generator) -> Path:
    """Draw each check's frames at random, with as many of each choice as there can be."""
    known = boxes_of(each)
    with path.open('w') as file:
        writer = csv.writer(file)
        writer.writerow(['start', 'end', 'check', 'answer', 'left', 'top', 'right', 'bottom'])
        for check, labels in each.labelled('a', each.settings()).items():
            by_answer = defaultdict(list)
            for entry, answer in labels.items():
                own = known.get((entry.recording.name, entry.number, check), [])
                if own or answer in _ABSENT:
                    by_answer[answer].append((entry.time, own))
            for answer, frames in by_answer.items():
                count = _WITHOUT if answer in _ABSENT else _WITH // (len(by_answer) - 1)
                for index in random.permutation(len(frames))[:count]:
                    at, own = frames[index]
                    writer.writerows([at, at, check, answer, *box] for box in own or [()])
    return path


def _score(each: LabelledSet, runs: Sequence[Settings]) -> None:
    things, truth = (_street_things(), {}) if each is STREETS else _things(each)
    frames = spread(list({entry: None for own in things.values() for entry in own}), _MOST_SCORED)
    # All seeds as checks of one camera, so that they share each frame's pass.
    checks = {f'{n}_{s}': c for s, run in enumerate(runs) for n, c in run.checks.items()}
    settings = replace(runs[0], check_names=tuple(checks), checks=checks)
    tallies: dict[str, Tally] = defaultdict(Tally)
    said = defaultdict(list)
    with closing(CachedEncoder(settings)) as encoder:
        scout = make_scout(settings, encoder=encoder)
        for entry, picture in read_frames(frames):
            for name, answer in scout.look(picture, settings.active_cameras()['']).answers.items():
                check = name.rpartition('_')[0]
                if entry in things[check]:
                    tallies['all'].add(answer, things[check][entry])
                    tallies[check].add(answer, things[check][entry])
                if entry in truth.get(check, ()):
                    said[name].append((answer.answer, truth[check][entry]))
    print(f'  {each.name}, target {_TARGETS.get(each.name, "none")}: {tallies.pop("all")}')
    for check, tally in tallies.items():
        patches = scout.taught[f'{check}_0'].thing_head.patches
        count = tally.counts['things'] // len(runs)
        print(f'    {check}, {count} things, {patches} patches: {tally}')
    if said:
        f1 = np.mean([mean_f1(*np.array(own).T) for own in said.values()])
        print(f'    over frames, as with points: {f1:.3f}', flush=True)


def _things(
    each: LabelledSet,
) -> tuple[Mapping[str, Mapping[IndexedFrame, Things]], Mapping[str, Mapping[IndexedFrame, str]]]:
    """Return, by check, the things of each frame in which they are known, and the answers."""
    known = boxes_of(each)
    truth = each.labelled('b', each.settings())
    things: dict[str, dict[IndexedFrame, Things]] = defaultdict(dict)
    for check, labels in truth.items():
        for entry, answer in labels.items():
            own = known.get((entry.recording.name, entry.number, check), [])
            if own or answer in _ABSENT:
                things[check][entry] = ([tuple(box) for box in own], [])
    return things, truth


def _street_things() -> Mapping[str, Mapping[IndexedFrame, Things]]:
    """A car is due if it is high enough, uncut, and at most partly hidden. A van is not."""
    (recording,) = open_recordings(STREETS.sources('b'), STREETS.settings(), None)
    by_time = {round(entry.time, 1): entry for entry, _ in recording.read()}
    things: dict[IndexedFrame, tuple[list[Box], list[Box]]] = defaultdict(lambda: ([], []))
    with (DATA / 'streets/boxes.csv').open() as file:
        for row in (row for row in csv.DictReader(file) if row['source'] == 'b'):
            due, others = things[by_time[float(row['time'])]]
            box = tuple(float(row[side]) for side in ('left', 'top', 'right', 'bottom'))
            is_clear = float(row['occluded']) <= 1 and not float(row['truncated'])
            if row['kind'] == 'Car' and is_clear and box[3] - box[1] >= _HIGH_ENOUGH:
                due.append(box)
            elif row['kind'] in ('Car', 'Van'):
                others.append(box)
    return {'car': things}
