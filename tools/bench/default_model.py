"""Which input size and threshold the default model should have."""

import numpy as np

from tools.bench.measure import VARIANTS
from tools.bench.sets import CORRIDORS, SETS, LabelledSet, Said, f1_of, mean_f1, model_answers
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.models.store import measured_threshold


def default_model() -> None:
    """Score each size on five sets: the F1 of yes, or with choices their mean. `a` chooses."""
    for name, variant in VARIANTS.items():
        folder = prepare(**variant)
        for part in 'ab':
            said = {each.name: model_answers(each, part, str(folder)) for each in SETS}
            for threshold in (0.5, measured_threshold(folder) or 0.5):
                scores = {each.name: score(each, said[each.name], threshold) for each in SETS}
                print(
                    f'  {name} on {part} at {threshold}: mean {np.mean([*scores.values()]):.2f};',
                    ', '.join(f'{own} {value:.2f}' for own, value in scores.items()),
                    flush=True,
                )
    print(f'  target: 0.82 on {CORRIDORS.name} b')


def score(each: LabelledSet, said: dict[str, Said], threshold: float) -> float:
    """Return a set's mean over its checks."""
    if each.choices:
        return float(np.mean([mean_f1(own.answers, own.truth) for own in said.values()]))
    cut = [(np.where(own.chances >= threshold, 'yes', 'no'), own.truth) for own in said.values()]
    return float(np.mean([f1_of('yes', *pair) for pair in cut]))


def unknown() -> None:
    """Give the share of the default model's answers about each set's part b that are unknown."""
    for each in SETS:
        said = model_answers(each, 'b').values()
        answers = np.concatenate([own.answers for own in said])
        chances = np.concatenate([own.chances for own in said])
        print(
            f'  {each.name}: {np.mean(answers == "unknown"):.0%} of {len(answers)} unknown;',
            f'{np.sum(answers == "yes")} yes, {np.sum(answers == "unknown")} unknown, and',
            f'{np.sum((answers == "no") & (chances >= 0.5))} no although the model said yes',
            flush=True,
        )
