"""How often the intervals of `evaluate` hold the truth, on simulated recordings."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import signal, special

from vlm_genai_ros.offline.evaluation.comparing import compare
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.labels.truth import Truth

FIGURES = ('accuracy', 'precision', 'recall', 'f1', 'auc', 'event_recall', 'false_alarms_per_hour')


@dataclass(frozen=True)
class World:
    """Events and gaps of random length, and a model whose error drifts. Times are seconds."""

    seconds: int
    rate: float
    event: float
    gap: float
    # How long the error takes to drift, and the share of it that lasts for a whole event or gap.
    drift: float
    lasting: float = 0.0
    skill: float = 1.0

    def runs(self, seed: int, skills: tuple[float, ...], seconds: int = 0) -> list[Scored]:
        """Return a run for each factor on the skill. They share half their error."""
        random = np.random.default_rng(seed)
        count = round((seconds or self.seconds) * self.rate)
        kinds = (np.arange(count) + (random.random() < self.event / (self.event + self.gap))) % 2
        lengths = random.geometric(1 / (np.where(kinds, self.event, self.gap) * self.rate))
        part = np.searchsorted(lengths.cumsum(), np.arange(count), 'right')
        times, truth = np.arange(count) / self.rate, kinds[part]
        firsts = np.flatnonzero(np.diff(part, prepend=-1))
        labels = [
            Label(times[first], times[after - 1] + 1e-3, 'c', 'yes' if truth[first] else 'no')
            for first, after in zip(firsts, [*firsts[1:], count], strict=True)
        ]

        def error() -> np.ndarray:
            kept = np.exp(-1 / (self.drift * self.rate))
            noise = random.normal(size=count) * np.r_[1, np.full(count - 1, (1 - kept**2) ** 0.5)]
            drifting = signal.lfilter([1], [1, -kept], noise)
            held = random.normal(size=count)[part]
            return (1 - self.lasting) ** 0.5 * drifting + self.lasting**0.5 * held

        shared, runs = error(), []
        for factor in skills:
            logits = factor * self.skill * (2 * truth - 1) + (shared + error()) / 2**0.5
            track = Track('s', Truth(labels, times.tolist()))
            for time, true, p in zip(times.tolist(), truth, special.expit(logits), strict=True):
                said, word = 'yes' if p >= 0.5 else 'no', 'yes' if true else 'no'
                track.replayed.append(Observation([time], said, said, time, word, probability=p))
            runs.append(Scored([track]))
        return runs


WORLDS = {
    'a walk: 90 s, events of 3 s': World(90, 5, event=3, gap=6, drift=1),
    'visits: 140 s, few mistakes': World(140, 1, event=18, gap=6, drift=3, skill=2),
    'whole events right or wrong': World(600, 1, event=20, gap=20, drift=1, lasting=0.95),
    'errors that outlast events': World(600, 1, event=4, gap=8, drift=15),
    'rare events: 30 min': World(1800, 0.5, event=10, gap=150, drift=4, skill=2),
    'independent frames': World(300, 1, event=10, gap=10, drift=0.01),
}


def measure(world: World, trials: int, reference: int = 200) -> dict[str, float]:
    """Return the share of trials in which each interval held, and in which a run won."""
    # A recording that is many times as long stands for the truth.
    true, worse = (vars(run.figures) for run in world.runs(0, (1, 0.5), reference * world.seconds))
    held: Counter[str] = Counter()
    tried: Counter[str] = Counter()
    for seed in range(1000, 1000 + trials):
        run, equal, weaker = world.runs(seed, (1, 1, 0.5))
        (tie,) = compare({'a': {'c': run}, 'b': {'c': equal}})
        (lead,) = compare({'a': {'c': run}, 'b': {'c': weaker}})
        found = {name: (run.figures.intervals[name], true[name]) for name in FIGURES}
        found['difference'] = (lead.interval, true[lead.figure] - worse[lead.figure])
        results = {name: ends[0] <= x <= ends[1] for name, (ends, x) in found.items() if ends}
        results |= {'false winner': bool(tie.winner), 'true winner': lead.winner == 'a'}
        tried.update(results.keys())
        held.update(name for name, result in results.items() if result)
    return {name: held[name] / count for name, count in tried.items()}


def coverage(trials: int = 200) -> None:
    """Count how often 95% intervals hold, and how often one of two equal runs is said to win."""
    for name, world in WORLDS.items():
        shares = (f'{figure} {share:.1%}' for figure, share in measure(world, trials).items())
        print(f'  {name}: {", ".join(shares)}', flush=True)
