"""Which model, wording and threshold suit a moving camera: chosen on a walk, scored on others."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit, logit

from support.pictures import DATA
from tools.bench.answers import Answers, gain, shown
from tools.bench.corridors import NOUNS
from tools.bench.measure import RECOMMENDED, VARIANTS
from tools.bench.walks import HELD_OUT, QUESTIONS, TEACHING, Values, checks, replayed, taught
from vlm_genai_ros.models.prepare import prepare

_RIDES = tuple(sorted(DATA.glob('rides/*.mp4')))
_OBSTACLE = {'obstacle': 'Is there an obstacle close ahead?'}
# Frames a second: about 230 frames to choose on, as many to report on, and 110 from the rides.
_RATES = {(TEACHING,): 1, tuple(HELD_OUT): 2.5, _RIDES: 1}
_WORDINGS = (
    'Is there {}?',
    'Is there {} in the image?',
    'Is {} clearly visible?',
    'Answer yes or no: is there {}?',
)
_OPPOSITE = 'Is the image without {}?'


def variants() -> None:
    """Score each model variant. Its threshold is chosen on walk a; the figures are on b and c."""
    _, default = _walks('default')
    baseline = default.f1(_walks('default')[0].best_threshold())
    for name in VARIANTS:
        chosen_on, held_out = _walks(name)
        threshold, ridden = chosen_on.best_threshold(), _asked(name, _OBSTACLE, _RIDES)
        print(
            f'  {name}\n'
            f'    walk a: F1 {chosen_on.f1().value:.3f}, and '
            f'{chosen_on.f1(threshold).value:.3f} at {threshold}; AUC {chosen_on.auc()}\n'
            f'    b and c: F1 {shown(held_out.f1())}, against the default '
            f'{gain(held_out.f1(), default.f1())}; AUC {held_out.auc()}\n'
            f'    at {threshold}: F1 {shown(held_out.f1(threshold))}, against the default at its '
            f'own {gain(held_out.f1(threshold), baseline)}\n'
            f'    rides: F1 {shown(ridden.f1())}, AUC {ridden.auc()}',
            flush=True,
        )


def scout_variant() -> None:
    """Score the scout, taught on 40 labels a check, on the frames of `variants`."""
    alone = taught(checks(second_opinion=False))
    walked = Answers.of(replayed(alone | {'scout_rate': 2.5}), {name: name for name in QUESTIONS})
    records = {}
    for ride in _RIDES:
        values = _values(_OBSTACLE) | {'checks.obstacle.second_opinion': False}
        values = taught(values, [other for other in _RIDES if other != ride])
        records |= replayed(values | {'scout_rate': _RATES[_RIDES]}, [ride])
    ridden = Answers.of(records, {'obstacle': 'obstacle'})
    print(
        f'  b and c: F1 {shown(walked.f1())}, AUC {walked.auc()}\n'
        f'  rides, each held out in turn: F1 {shown(ridden.f1())}, AUC {ridden.auc()}'
    )


def wording() -> None:
    """Score ways to put the five questions to the recommended variant."""
    _, plain = _walks(RECOMMENDED)
    for template, (chosen_on, held_out) in _worded().items():
        threshold = chosen_on.best_threshold()
        print(
            f'  {template}\n    walk a: F1 {chosen_on.f1().value:.3f}, and '
            f'{chosen_on.f1(threshold).value:.3f} at {threshold}; AUC {chosen_on.auc()}\n'
            f'    b and c: F1 {shown(held_out.f1())}, against the first '
            f'{gain(held_out.f1(), plain.f1())}; at {threshold}: {shown(held_out.f1(threshold))}',
            flush=True,
        )


def bias() -> None:
    """Correct the bias to yes with no labels, from walk a, and score that on b and c."""
    for name in ('default', RECOMMENDED):
        unlabelled, held_out = _walks(name)
        values = taught(checks() | _model(name), labels=(), max_labels=())
        corrections = {
            'teach, with no labels': [float(values[f'checks.{c}.threshold']) for c in QUESTIONS],
            "Otsu's cut": [_otsu(column) for column in unlabelled.probability.T],
        }
        for title, thresholds in corrections.items():
            print(
                f'  {name}, {title}, {np.round(thresholds, 2)}: walk a '
                f'{unlabelled.f1(thresholds).value:.3f}; b and c {shown(held_out.f1(thresholds))}'
                f', against 0.5 {gain(held_out.f1(thresholds), held_out.f1())}',
                flush=True,
            )


def _worded() -> dict[str, list[Answers]]:
    """Ask all wordings about a frame at once, so that they share its vision pass."""
    templates = (*_WORDINGS, _OPPOSITE)
    questions = {
        f'{name}{index}': template.format(noun)
        for index, template in enumerate(templates)
        for name, noun in NOUNS.items()
    }
    values = _values(questions) | _model(RECOMMENDED)
    walks = [
        replayed(values | {'frame_rate': _RATES[videos]}, videos)
        for videos in ((TEACHING,), tuple(HELD_OUT))
    ]
    found = {
        template: [Answers.of(walk, {f'{name}{index}': name for name in NOUNS}) for walk in walks]
        for index, template in enumerate(templates)
    }
    pairs = zip(found[templates[0]], found.pop(_OPPOSITE), strict=True)
    return found | {f'The first, against "{_OPPOSITE}"': [a.against(b) for a, b in pairs]}


@cache
def _walks(variant: str) -> tuple[Answers, Answers]:
    return _asked(variant, QUESTIONS, (TEACHING,)), _asked(variant, QUESTIONS, HELD_OUT)


def _asked(variant: str, questions: Mapping[str, str], videos: Sequence[Path]) -> Answers:
    values = _values(questions) | _model(variant) | {'frame_rate': _RATES[tuple(videos)]}
    return Answers.of(replayed(values, videos), {name: name for name in questions})


def _values(questions: Mapping[str, str]) -> Values:
    return {'check_names': list(questions)} | {
        f'checks.{name}.question': question for name, question in questions.items()
    }


def _model(variant: str) -> Values:
    return {'model_path': str(prepare(**VARIANTS[variant]))}


def _otsu(probability: np.ndarray) -> float:
    """Return the threshold that parts the answers' logits into the two tightest groups."""
    levels = np.clip(16 * logit(probability) + 128, 0, 255).astype(np.uint8)
    return float(expit((cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] - 128) / 16))
