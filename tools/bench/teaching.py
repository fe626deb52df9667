"""How good taught checks are, on walks and rides that they were not taught on."""

import statistics

import numpy as np

from support.pictures import DATA
from tools.bench.walks import QUESTIONS, checks, f1, mean_f1, replayed, taught
from vlm_genai_ros.models.prepare import prepare

QUICK_SIZE = (192, 112)
_SEEDS = range(4)


def taught_alone() -> None:
    """Teach five checks on 40 labels each from walk a, and score the scout alone on b and c."""
    for title, size in (('288x160', None), ('192x112', QUICK_SIZE)):
        values = checks(second_opinion=False) | {'scout_model': str(prepare('scout', size=size))}
        scores = [mean_f1(f'{title}, seed {s}', replayed(taught(values, seed=s))) for s in _SEEDS]
        print(f'  => {title}: {statistics.fmean(scores):.3f}, target 0.85', flush=True)


def second_opinion() -> None:
    """The same with the model deciding doubts, against the model on every frame."""
    values = taught(checks())
    records = replayed(values)
    both = mean_f1('scout and model', records)
    mean_f1('scout alone', replayed(values | checks(second_opinion=False)))
    alone = mean_f1('model at its fitted thresholds', replayed(values | checks(taught='')))
    by_scout = np.array(['by' in record for own in records.values() for record in own])
    share = (~by_scout).sum() / by_scout.sum()
    print(f'  => {both - alone:+.3f}, with the model on {share:.0%} of the frames; target 20%')


def model_taught() -> None:
    """Let the model label walk a, and score the scout alone on b and c."""
    values = taught(checks(), labels=(), max_labels=())
    print('  thresholds:', *(values[f'checks.{name}.threshold'] for name in QUESTIONS))
    score = mean_f1('scout alone', replayed(values | checks(second_opinion=False)))
    print(f'  => {score:.3f}, target 0.80')


def rides() -> None:
    """Teach "an obstacle close ahead" on 40 labels from four rides, and score the fifth."""
    videos, records = sorted(DATA.glob('rides/*.mp4')), {}
    check = {'check_names': ['obstacle']}
    check['checks.obstacle.question'] = 'Is there an obstacle close ahead?'
    for video in videos:
        # The model's part is the same for each ride, so it is tried once.
        values = check | {'checks.obstacle.second_opinion': video == videos[0]}
        values = taught(values, [other for other in videos if other != video])
        records |= replayed(values | {'checks.obstacle.second_opinion': False}, [video])
    print(f'  => F1 {f1(records, "obstacle"):.2f}')
