"""How well the scout does on four kinds of footage, taught on 40 labels a check from `a`."""

import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.boxes import boxes as with_boxes
from tools.bench.sets import (
    CORRIDORS,
    DIVES,
    LIGHTS,
    THERMAL,
    Boxes,
    LabelledSet,
    boxes_of,
    mean_f1,
    model_answers,
)
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames
from vlm_genai_ros.offline.teaching.teach import teach
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.configuration import at_startup
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import read_params

LABELS, SEEDS = 40, range(4)
# The frames of `b` that the scout is scored on, at most.
_MOST_SCORED = 160
# A box is on the thing if its centre is within this share of the picture from a labelled box.
_NEAR = 0.02
_TARGETS = {'corridors': 0.93, 'dives': 0.92, 'thermal': 0.82, 'lights': 0.85}


def pointing() -> None:
    """Score the scout with boxes, with points and with neither, and the large model, on `b`."""
    with_boxes()
    print('  The mean F1 over frames:')
    for each in (CORRIDORS, DIVES, THERMAL, LIGHTS):
        rows = {'with points': _scout(each, True), 'without': _scout(each, False)}
        said = model_answers(each, 'b')
        model = np.mean([mean_f1(own.answers, own.truth) for own in said.values()])
        print(
            f'  {each.name}, target {_TARGETS[each.name]}:',
            *(f'{k} {v};' for k, v in rows.items()),
        )
        print(f'    the large model {model:.2f}', flush=True)


def taught(
    each: LabelledSet, folder: Path, seed: int, points: bool = True, second_opinion: bool = False
) -> Settings:
    """Teach a set's checks on `a`, and return the settings that `teach` wrote."""
    asks = {f'checks.{name}.second_opinion': second_opinion for name in each.questions}
    settings, boxes = each.settings(**asks), boxes_of(each)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / 'labels.csv').open('w') as file:
        writer = csv.writer(file)
        writer.writerow(['start', 'end', 'check', 'answer', 'x', 'y'])
        for check, labels in each.labelled('a', settings).items():
            for frame, box in _drawn(check, labels, boxes, np.random.default_rng(seed)):
                point = (box[:2] + box[2:]) / 2 if points and box is not None else ('', '')
                writer.writerow([frame.time, frame.time, check, labels[frame], *point])
    done = teach(each.sources('a'), settings, folder, [folder / 'labels.csv'])
    return at_startup(read_params(done.params_file) | {'scout_rate': None})


def _drawn(
    check: str, labels: Mapping[IndexedFrame, str], boxes: Boxes, random: np.random.Generator
) -> Iterator[tuple[IndexedFrame, Any]]:
    """Yield frames of each answer alike, each with its largest box, for the click."""
    by_answer = defaultdict(list)
    for frame, answer in labels.items():
        own = boxes.get((frame.recording.name, frame.number, check), [])
        if answer in ('no', 'no light'):
            by_answer[answer].append((frame, None))
        elif own:
            by_answer[answer].append((frame, max(own, key=lambda box: np.prod(box[2:] - box[:2]))))
    left = LABELS
    for done, own in enumerate(sorted(by_answer.values(), key=len)):
        chosen = random.permutation(len(own))[: left // (len(by_answer) - done)]
        left -= len(chosen)
        yield from (own[index] for index in chosen)


def _scout(each: LabelledSet, points: bool) -> str:
    truth, boxes = each.labelled('b', each.settings()), boxes_of(each)
    frames = spread(list(next(iter(truth.values()))), _MOST_SCORED)
    said: dict[tuple[int, str], dict[IndexedFrame, CheckAnswer]] = defaultdict(dict)
    with tempfile.TemporaryDirectory() as scratch:
        # All seeds as checks of one camera, so that they share each frame's pass.
        runs = [taught(each, Path(scratch, str(seed)), seed, points) for seed in SEEDS]
        checks = {f'{n}_{s}': c for s, run in enumerate(runs) for n, c in run.checks.items()}
        settings = replace(runs[0], check_names=tuple(checks), checks=checks)
        with closing(CachedEncoder(settings)) as encoder:
            scout, camera = make_scout(settings, encoder=encoder), settings.active_cameras()['']
            for entry, frame in read_frames(frames):
                for name, answer in scout.look(frame, camera).answers.items():
                    check, _, seed = name.rpartition('_')
                    if entry in truth[check]:
                        said[int(seed), check][entry] = answer
    scores, hits = defaultdict(list), []
    for (seed, check), own in said.items():
        answers = np.array([[answer.answer, truth[check][f]] for f, answer in own.items()])
        scores[seed].append(mean_f1(*answers.T))
        for frame, answer in own.items():
            if answer.box and (real := boxes.get((frame.recording.name, frame.number, check))):
                centre = np.add(answer.box[:2], answer.box[2:]) / 2
                hits.append(
                    any((abs(centre - centre.clip(b[:2], b[2:])) <= _NEAR).all() for b in real)
                )
    means = [np.mean(own) for own in scores.values()]
    checks = ', '.join(f'{x:.2f}' for x in np.mean(list(scores.values()), 0))
    text = f'{np.mean(means):.3f} ({min(means):.2f} to {max(means):.2f}; by check {checks})'
    return text + (f', box on the thing {np.mean(hits):.2f}' if hits else '')
