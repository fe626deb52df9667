"""What it costs to ask the model about each thing, and what comes of it."""

import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

import numpy as np

from support.pictures import DATA
from tools.bench.boxes import taught
from tools.bench.events import alerts_of
from tools.bench.sets import CORRIDORS, STREETS
from tools.bench.things import judged
from tools.detector_bag import with_detections
from vlm_genai_ros.core.boxes import iou
from vlm_genai_ros.core.event import END, Event
from vlm_genai_ros.models.store import cache_root
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.settings.configuration import at_startup, changed
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources.messages import detections_of
from vlm_genai_ros.sources.opening import open_source

_STREET_SIZE = (1242, 375)
_COLOUR = {
    'check_names': ['car', 'colour'],
    'checks.colour.about': 'car',
    'checks.colour.question': 'What colour is this car?',
    'checks.colour.choices': ['black', 'blue', 'red', 'silver', 'white', 'yellow'],
    'map_frame': 'map',
}
DETECTOR = {
    'checks.car.when_topic': '/detections',
    'checks.car.when_classes': ['car', 'truck'],
    'checks.car.when_score': 0.9,
}


@dataclass
class Run:
    """One replay with no cache. Its CPU seconds include loading the models."""

    events: list[Event] = field(default_factory=list)
    close_ups: int = 0
    calls: int = 0
    seconds: float = 0.0


def opinions() -> None:
    """List the events of corridors/c.mp4 with and without second opinions, in one run."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = taught(CORRIDORS, Path(scratch), 0, second_opinion=True)
        asking = [name for name, check in settings.checks.items() if check.second_opinion]
        print(f'  teach leaves second opinions on for {", ".join(asking) or "none"}')
        ways = {
            'without': _with_opinions(settings, False),
            'as taught': settings,
            'for all five': _with_opinions(settings, True),
        }
        runs = {title: _run(DATA / 'corridors/c.mp4', own) for title, own in ways.items()}
        for title, run in runs.items():
            print(
                f'  {title}: {len(run.events)} events, {run.calls} model calls, and '
                f'{run.seconds:.0f} CPU s, which is {run.seconds / runs["without"].seconds:.1f} x'
            )
            print(f'    on b and c, {alerts_of(ways[title])}', flush=True)
    print('  targets: 1.5 calls an event, 3 x, and no fewer found')


def about() -> None:
    """Ask the colour of each car on streets/b, as the scout finds them and as DETR does."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = changed(taught(STREETS, Path(scratch), 0, second_opinion=True), _COLOUR)
        print(f'  second opinions are {"on" if settings.checks["car"].second_opinion else "off"}')
        _colours('scout', _run(DATA / 'streets/b', settings))
    _colours('DETR', _run(street_with_detections(), at_startup(_COLOUR | DETECTOR)))
    print('  targets: no person listed as a car, and each car has a colour')


def street_with_detections() -> Path:
    """Return streets/b with DETR's boxes, which are kept between runs."""
    path = cache_root() / 'bench/street_with_detections'
    return path if path.exists() else with_detections(DATA / 'streets/b', path)


def _with_opinions(settings: Settings, are_on: bool) -> Settings:
    checks = {name: replace(own, second_opinion=are_on) for name, own in settings.checks.items()}
    return replace(settings, checks=checks)


def _run(source: Path, settings: Settings) -> Run:
    run = Run()
    started = time.process_time()
    with (
        closing(OfflineBackend(settings)) as model,
        open_scout(settings) as scout,
        mock.patch.object(CachedEncoder, 'recall', return_value=None),
    ):
        recording = Recording(str(source), settings)
        for answered in replay(recording, model, scout, on_event=run.events.append):
            run.close_ups += answered.record.close_up is not None
            run.calls += len(answered.requests)
    run.seconds = time.process_time() - started
    run.events = [event for event in run.events if event.phase == END]
    return run


def _colours(title: str, run: Run) -> None:
    cars = [event for event in run.events if event.check == 'car']
    colours = Counter((event.answers or {})['colour'].answer for event in cars)
    print(f'  {title}: {judged([event.as_dict() for event in cars], "b")}')
    print(f'    DETR takes their best boxes for {_classes(cars)}')
    print(
        f'    {run.close_ups} close-ups and {run.seconds:.0f} CPU s give {dict(colours)}',
        flush=True,
    )


def _classes(events: Sequence[Event]) -> dict[str, int]:
    """Count DETR's class for each event's best box, since few of the frames have labels."""
    bag = open_source(str(street_with_detections()))
    messages = (detections_of(message) for _, message in bag.messages('/detections'))
    found = {each.stamp: each.found for each in messages}
    classes: Counter[str] = Counter()
    for event in events:
        pixels = tuple(np.multiply(event.box, _STREET_SIZE * 2))
        classes[max(found[event.timestamp], key=lambda x: iou(x.pixels, pixels)).class_id] += 1
    return dict(classes)
