"""Stretches that are labelled in real Chromium, through `teach` and `evaluate`."""

import json
from itertools import groupby

import pytest

from support.labelling import Person, chromium, labelling
from support.recordings import START, write_bag
from support.scenes import CAT, NO_MODEL, SHOWN, scene, seeing_server
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.models.store import find_scout
from vlm_genai_ros.offline.labels.reading import read_labels

# Which photo each frame shows. The cat comes four times in the first, and twice in the second.
RUNS = {
    'run1': SHOWN,
    'run2': [name for name in ('rocket', 'cat', 'coffee', 'cat', 'astronaut') for _ in range(4)],
}
DAY = 86_400 * SECOND


@pytest.fixture(scope='module')
def scout():
    return str(find_scout(''))


def stretches(shown):
    first = 0
    for has_cat, frames in groupby(shown, lambda name: name == 'cat'):
        last = first + len(list(frames)) - 1
        yield first, last, 'yes' if has_cat else 'no'
        first = last + 1


def test_stretches_from_the_page_teach_and_count_as_if_they_were_typed(
    scout, cli, server, tmp_path
):
    bags = []
    for day, (name, shown) in enumerate(RUNS.items()):
        stamps = (START + day * DAY + index * SECOND for index in range(len(shown)))
        pictures = (scene(photo, index + 3 * day) for index, photo in enumerate(shown))
        frames = [('/image', *pair) for pair in zip(stamps, pictures, strict=True)]
        bags.append(write_bag(tmp_path / name, frames))
    said = [(name, *each) for name, shown in RUNS.items() for each in stretches(shown)]
    labels, typed = tmp_path / 'labels.csv', tmp_path / 'typed.csv'
    rows = (f'{name},{first},{last},cat,{answer}' for name, first, last, answer in said)
    typed.write_text('\n'.join(['source,start,end,check,answer', *rows]))

    values = {name.replace('__', '.'): value for name, value in CAT.items()}
    with labelling(*bags, '--labels', labels, values=values) as process, chromium() as browser:
        person = Person(browser, process.url)
        person.page.wait_for_selector('#working:not(:has-text("Reading"))')
        for name, first, last, answer in said:
            person.label_stretch(first, last, answer[0], timeline=list(RUNS).index(name))
        assert 'That is enough' in person.text('verdict') and not person.errors
    assert [(x.source, x.start, x.end, x.answer) for x in read_labels(labels)] == said

    def evaluate(sources, *options, **values):
        """Return the events and their recall, which typed rows must give too, and warnings."""
        found = []
        for file in (labels, typed):
            output = tmp_path / f'results-{file.stem}'
            given = ('--labels', file, '--output', output, *options)
            warnings = cli('evaluate', *sources, *given, **values).stderr
            scores = json.loads((output / 'scores.json').read_text())['runs'][0]['checks']['cat']
            found.append((scores['events'], scores['event_recall']))
        assert found[0] == found[1]
        return found[0], warnings

    figures, _ = evaluate(bags, **CAT, **seeing_server(server, yes=0.99), frame_rate=1)
    assert figures == (6, 1)

    teaching = ('--labels', labels, '--output', tmp_path / 'taught')
    done = cli('teach', bags[0], *teaching, **CAT, **NO_MODEL, scout_model=scout)
    assert 'each held out: 27 of 27 right' in done.stdout
    assert 'evaluate leaves out the frames and events that taught' in done.stdout
    taught = ('--params-file', tmp_path / 'taught/params.yaml')
    figures, warnings = evaluate(bags, *taught)
    assert figures == (2, 1)
    assert '4 of the 6 labelled events of cat are left out' in warnings
    figures, warnings = evaluate(bags[:1], *taught)
    assert figures == (0, None)
    assert 'every labelled frame taught cat' in warnings
