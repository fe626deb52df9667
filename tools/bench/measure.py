"""Takes turns between contestants, and prints medians, spread and ratios."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.settings.fields import DEFAULT_MODEL
from vlm_genai_ros.sources import load_image
from vlm_genai_ros.sources.samples import sample_path

CAPTION, CAPTION_TOKENS = 'Describe the scene in one sentence.', 20
EXACT_LENGTH = f'max_new_tokens={CAPTION_TOKENS},min_new_tokens={CAPTION_TOKENS}'
# The models that are compared: what `prepare` is given for each.
VARIANTS: dict[str, dict[str, Any]] = {
    'default': {'model': DEFAULT_MODEL},
    'wide': {'model': DEFAULT_MODEL, 'size': (512, 320)},
}
_shifts = itertools.count(1)

Samples = dict[str, list[float]]


def new_picture(size: tuple[int, int] = (512, 512)) -> np.ndarray:
    """Return a photo that no cache has seen."""
    return np.roll(resize(load_image(sample_path('astronaut')), size), next(_shifts), axis=1)


def seconds(action: Callable[..., object], *arguments: object, **keywords: object) -> float:
    """Return how long the call takes."""
    started = time.perf_counter()
    action(*arguments, **keywords)
    return time.perf_counter() - started


def in_turn(
    contestants: Mapping[str, Callable[[], float]], rounds: int, unit: str = 's'
) -> Samples:
    """Measure each in turn, after one round of warm-up, and print the results."""
    samples: Samples = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, measure in contestants.items():
            # Thread pools spin for a while after their work.
            time.sleep(0.3)
            samples[name].append(measure())
    for name, values in samples.items():
        del values[0]
        print(f'  {name}: {_spread(values, ".3g")} {unit}')
    return samples


def ratio(samples: Samples, top: str, bottom: str, target: str = '') -> None:
    """Print the ratio of two contestants, taken within each round."""
    ratios = [a / b for a, b in zip(samples[top], samples[bottom], strict=True)]
    print(
        f'  => {top} / {bottom}: {_spread(ratios, ".2f")}',
        f'target {target}' * bool(target),
        flush=True,
    )


def peak_megabytes(pid: int) -> float:
    """Return a running process's peak resident memory."""
    return int(Path(f'/proc/{pid}/status').read_text().split('VmHWM:')[1].split()[0]) / 1024


def _spread(values: list[float], form: str) -> str:
    return f'{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})'
