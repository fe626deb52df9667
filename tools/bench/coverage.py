"""How often the intervals of `evaluate` hold the truth, on simulated recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy import signal, special

from vlm_genai_ros.offline.evaluation.comparing import compare
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.verdict import decide
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.labels.truth import Truth

FIGURES = ('accuracy', 'precision', 'recall', 'f1', 'auc', 'event_recall', 'false_alarms_per_hour')
# The factor on the skill of the run that really is worse.
_WEAKER = 0.5
# The checks of each file, where two equal files with several checks are compared.
_CHECKS = 5


@dataclass(frozen=True)
class World:
    """Events and gaps of random length, and a model whose error drifts. Times are seconds."""

    seconds: int
    rate: float
    event: float
    gap: float
    # How long the error takes to drift.
    drift: float
    # The share of the error that lasts for a whole event or gap.
    lasting: float = 0.0
    skill: float = 1.0

    def runs(
        self, seed: int, skills: Sequence[float], seconds: int = 0, check: str = 'c'
    ) -> list[Scored]:
        """Return a run for each factor on the skill. They share half their error."""
        random = np.random.default_rng(seed)
        count = round((seconds or self.seconds) * self.rate)
        times = np.arange(count) / self.rate
        # Events and gaps take turns. Each frame is in one such part.
        starts_with_event = random.random() < self.event / (self.event + self.gap)
        is_event = (np.arange(count) + starts_with_event) % 2
        lengths = random.geometric(1 / (np.where(is_event, self.event, self.gap) * self.rate))
        part = np.searchsorted(lengths.cumsum(), np.arange(count), side='right')
        truth = is_event[part]
        firsts = np.flatnonzero(np.diff(part, prepend=-1))
        labels = [
            Label(times[first], times[after - 1] + 1e-3, check, _word(truth[first]))
            for first, after in zip(firsts, [*firsts[1:], count], strict=True)
        ]

        shared = self._error(random, part)
        runs = []
        for factor in skills:
            error = (shared + self._error(random, part)) / 2**0.5
            chances = special.expit(factor * self.skill * (2 * truth - 1) + error)
            track = Track('s', Truth(labels, times.tolist()), check=check)
            track.replayed = _observations(times, truth, chances)
            runs.append(Scored([track]))
        return runs

    def _error(self, random: np.random.Generator, part: np.ndarray) -> np.ndarray:
        """Return an error in logits for each frame, with a variance of one."""
        kept = np.exp(-1 / (self.drift * self.rate))
        noise = random.normal(size=len(part))
        noise[1:] *= (1 - kept**2) ** 0.5
        drifting = signal.lfilter([1], [1, -kept], noise)
        held = random.normal(size=len(part))[part]
        return (1 - self.lasting) ** 0.5 * drifting + self.lasting**0.5 * held


WORLDS = {
    'a walk: 90 s, events of 3 s': World(90, rate=5, event=3, gap=6, drift=1),
    'visits: 140 s, few mistakes': World(140, rate=1, event=18, gap=6, drift=3, skill=2),
    'whole events right or wrong': World(600, rate=1, event=20, gap=20, drift=1, lasting=0.95),
    'errors that outlast events': World(600, rate=1, event=4, gap=8, drift=15),
    'rare events: 30 min': World(1800, rate=0.5, event=10, gap=150, drift=4, skill=2),
    'independent frames': World(300, rate=1, event=10, gap=10, drift=0.01),
}


def measure(world: World, trials: int, reference: int = 200) -> dict[str, float]:
    """Return the share of trials in which each interval held, and in which a run won."""
    # A recording that is many times as long stands for the truth.
    long_runs = world.runs(seed=0, skills=(1, _WEAKER), seconds=reference * world.seconds)
    true, true_of_weaker = (vars(run.figures) for run in long_runs)
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for seed in range(1000, 1000 + trials):
        run, equal, weaker = world.runs(seed, skills=(1, 1, _WEAKER))
        for name in FIGURES:
            if ends := run.figures.intervals[name]:
                outcomes[name].append(ends[0] <= true[name] <= ends[1])
        unequal = {'a': {'c': run}, 'b': {'c': weaker}}
        (lead,) = compare(unequal)
        if ends := lead.interval:
            true_lead = true[lead.figure] - true_of_weaker[lead.figure]
            outcomes['difference'].append(ends[0] <= true_lead <= ends[1])
        outcomes['false winner'].append(bool(decide({'a': {'c': run}, 'b': {'c': equal}}).better))
        outcomes['true winner'].append(decide(unequal).better == 'a')
    return {name: fmean(own) for name, own in outcomes.items()}


def false_winners(world: World, trials: int) -> float:
    """Return how often one of two equal files with several checks is said to be better."""
    winners = []
    for trial in range(trials):
        first = {}
        second = {}
        for number in range(_CHECKS):
            check = f'c{number}'
            seed = 1000 + trial * _CHECKS + number
            first[check], second[check] = world.runs(seed, skills=(1, 1), check=check)
        winners.append(bool(decide({'a': first, 'b': second}).better))
    return fmean(winners)


def coverage(trials: int = 200) -> None:
    """Count how often 95% intervals hold, and how often one of two equal runs is said to win."""
    for name, world in WORLDS.items():
        found = measure(world, trials)
        found[f'false winner with {_CHECKS} checks'] = false_winners(world, trials)
        shares = (f'{figure} {share:.1%}' for figure, share in found.items())
        print(f'  {name}: {", ".join(shares)}', flush=True)


def _observations(times: np.ndarray, truth: np.ndarray, chances: np.ndarray) -> list[Observation]:
    """Each answer is the state, and each row of yes answers is one alert."""
    observations = []
    event = None
    for time, is_true, chance in zip(times.tolist(), truth, chances, strict=True):
        is_yes = chance >= 0.5
        event = (event or f'at {time}') if is_yes else None
        observations.append(
            Observation(
                times=[time],
                answer=_word(is_yes),
                state=_word(is_yes),
                known_at=time,
                truth=_word(is_true),
                probability=chance,
                event=event,
            )
        )
    return observations


def _word(is_yes: bool) -> str:
    return 'yes' if is_yes else 'no'
