"""The corridor checks, taught on one walk, and their records scored on the others."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from support.pictures import DATA, settings_of
from tools.bench.corridors import NOUNS
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.labels.reading import read_labels
from vlm_genai_ros.models.store import cache_root
from vlm_genai_ros.recordings.recording import Recording
from vlm_genai_ros.replay.answer_cache import Cached
from vlm_genai_ros.replay.player import replay
from vlm_genai_ros.replay.scouting import open_scout
from vlm_genai_ros.replay.wrappers import OfflineBackend
from vlm_genai_ros.settings.params_file import read_params
from vlm_genai_ros.teaching.teach import teach

QUESTIONS = {name: f'Is there {noun}?' for name, noun in NOUNS.items()}
TEACHING, *HELD_OUT = (DATA / f'corridors/{name}.mp4' for name in 'abc')
# The model's replies are kept here between runs, since they take most of an hour.
FOLDER = cache_root() / 'bench'
LABELS = 40
# Five frames.
_SHORTEST_EVENT = 0.79

Values = dict[str, Any]
# The JSON records of each video.
Records = Mapping[Path, Sequence[Mapping[str, Any]]]


def checks(names: Iterable[str] = QUESTIONS, **each: Any) -> Values:
    """Return the parameters of these corridor checks, with `each` set for all of them."""
    values = {f'checks.{name}.question': QUESTIONS[name] for name in names}
    more = {f'checks.{name}.{key}': value for name in names for key, value in each.items()}
    return {'check_names': list(names), **values, **more}


def taught(values: Values, sources: Sequence[Path] = (TEACHING,), **course: Any) -> Values:
    """Teach, by default on 40 labels a check, and return the parameters that `teach` wrote."""
    course = {'labels': [sources[0].with_name('labels.csv')], 'max_labels': LABELS} | course
    return read_params(
        teach([*map(str, sources)], settings_of(**values), FOLDER, **course).params_file
    )


def replayed(values: Values, videos: Sequence[Path] = HELD_OUT) -> Records:
    """Return the records of replay."""
    settings, records = settings_of(**values), {}
    FOLDER.mkdir(parents=True, exist_ok=True)
    model = Cached(OfflineBackend(settings), FOLDER / 'cache.sqlite', settings)
    with closing(model), open_scout(settings) as scout:
        for video in videos:
            answers = replay(Recording(str(video), settings), model, scout)
            records[video] = [each.record.as_dict() for each in answers]
    return records


def f1(records: Records, check: str) -> float:
    """Score each frame once: by the scout, or by the model where the scout gave no answer."""
    said: dict[tuple[Path, int], str] = {}
    for video, own in records.items():
        for record in own:
            frame = video, record['timestamp']
            if check in record['checks'] and said.get(frame, 'unknown') == 'unknown':
                said[frame] = record['checks'][check]['answer']
    pairs = [(answer, truth(video, check, stamp)) for (video, stamp), answer in said.items()]
    both = [word for pair in pairs if pair[1] for word in pair]
    return 2 * pairs.count(('yes', 'yes')) / both.count('yes')


def mean_f1(title: str, records: Records) -> float:
    """Print and return the mean F1 of the corridor checks."""
    each = {name: f1(records, name) for name in QUESTIONS}
    shown = ', '.join(f'{name} {value:.2f}' for name, value in each.items())
    print(f'  {title}: {statistics.fmean(each.values()):.3f} ({shown})', flush=True)
    return statistics.fmean(each.values())


@dataclass
class Events:
    """Stretches of five frames or more that are labelled yes, and runs of yes that are in none."""

    found: int = 0
    missed: int = 0
    false_alarms: int = 0

    def add(self, records: Records, names: Iterable[str]) -> 'Events':
        """Count these checks' events. One is found if the state is yes on a frame of it."""
        for video, check in ((video, check) for video in records for check in names):
            own = [r for r in records[video] if check in r.get('checks', {})]
            states = [(r['timestamp'], r['checks'][check]['state'] == 'yes') for r in own]
            for label in _labels(video, check):
                if label.answer == 'yes' and label.end - label.start >= _SHORTEST_EVENT:
                    found = any(yes and label.covers(stamp / SECOND) for stamp, yes in states)
                    self.found, self.missed = self.found + found, self.missed + (not found)
            for yes, run in groupby(states, lambda state: state[1]):
                self.false_alarms += yes and all(truth(video, check, s) == 'no' for s, _ in run)
        return self

    def __str__(self) -> str:
        events = self.found + self.missed
        return f'{self.found} of {events} events found, {self.false_alarms} false alarms'


@cache
def _labels(video: Path, check: str) -> list[Any]:
    labels = read_labels(video.with_name('labels.csv'))
    return [label for label in labels if (label.source, label.check) == (video.name, check)]


def truth(video: Path, check: str, stamp: int) -> str:
    """Return a frame's label, or nothing."""
    return next((row.answer for row in _labels(video, check) if row.covers(stamp / SECOND)), '')
