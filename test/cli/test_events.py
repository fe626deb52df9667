"""The patrol's list, from recordings and from evidence."""

import csv
import json
import shutil

import numpy as np
import pytest

from support.drives import past_a_cat
from support.pictures import ROOT
from support.recordings import START, coloured, write_bag
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.frames import SECOND

RED = {'check_names': '[red]', 'checks.red.question': 'Is it red?'}


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def bag(tmp_path):
    return write_bag(tmp_path / '=<b>ag', coloured('grrgrggggrrg'))


def test_a_recording_gives_each_event_once_and_costs_no_caption(cli, server, bag, tmp_path):
    done = cli('events', bag, '--output', tmp_path / 'out', prompt='P', **RED, **server.parameters)
    first, second = events = lines(done)
    assert [(x['time'], x['end_time'], x['phase']) for x in events] == [
        (1, 4, 'end'),
        (9, 10, 'end'),
    ]
    assert (first['source'], first['start'], server.count) == (str(bag), START + SECOND, 12)
    assert (tmp_path / 'out' / second['evidence']).exists() and done.returncode == 0
    page = (tmp_path / 'out/events.html').read_text()
    assert page.count('src="data:image/jpeg') == page.count('src=') == 2 and '<b>ag' not in page
    again = list(Vlm(RED | server.parameters).events(bag, last=True))
    assert again == [{key: value for key, value in second.items() if key != 'evidence'}]


def test_a_name_stays_text_in_the_spreadsheet(cli, server, bag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli('events', bag.name, '--output', 'out', **RED, **server.parameters)
    with (tmp_path / 'out/events.csv').open(encoding='utf-8-sig') as file:
        rows = [(row['source'], row['seconds']) for row in csv.DictReader(file)]
    assert rows == [("'=<b>ag", '3.0'), ("'=<b>ag", '1.0')]


def test_evidence_gives_the_same_events_with_no_model(cli, server, bag, tmp_path):
    recorded = lines(cli('events', bag, **RED, **server.parameters))
    cli('replay', bag, evidence_path=tmp_path / 'evidence', **RED, **server.parameters)
    saved = lines(cli('events', tmp_path / 'evidence'))
    keys = ('id', 'start', 'end', 'timestamp', 'probability')
    assert [[x[k] for k in keys] for x in saved] == [[x[k] for k in keys] for x in recorded]
    # The bag's stamps count from 1970.
    assert saved[0]['evidence'].startswith('19700101T001641')
    assert lines(cli('events', tmp_path / 'evidence', '--check', 'red', '--last')) == saved[1:]
    assert 'no event of bin' in cli('events', tmp_path / 'evidence', '--check', 'bin').stderr
    (tmp_path / 'evidence' / saved[0]['evidence']).with_suffix('.json').write_text('{')
    done = cli('events', tmp_path / 'evidence')
    assert (done.returncode, lines(done), 'damaged' in done.stderr) == (1, saved[1:], True)


@pytest.mark.parametrize('version', [1, 2])
def test_stored_evidence_is_listed(cli, tmp_path, version):
    folder = shutil.copytree(ROOT / f'test/stored/evidence_v{version}', tmp_path / 'evidence')
    (event,) = lines(cli('events', folder, '--output', tmp_path / 'out'))
    assert (event['check'], event['state'], event['evidence']) == ('red', 'yes', 'event-001.jpg')
    assert cli('events', folder, '--output', folder).returncode == 2


def test_failed_answers_and_bad_input_are_no_empty_list(cli, server, bag):
    assert 'needs checks' in cli('events', bag).stderr
    assert 'Did you mean' in cli('events', bag, '--check', 'rde', **RED).stderr
    server.script = [(400, 'no such model')]
    done = cli('events', bag, **RED, **server.parameters)
    assert (done.returncode, 'no such model' in done.stderr) == (1, True)


def test_a_thing_that_was_pointed_at_is_put_on_the_map(cli, pointed_cat, tmp_path):
    drive = past_a_cat()
    arguments = ('--params-file', pointed_cat / 'params.yaml', '--output', tmp_path / 'out')
    (event,) = lines(
        cli('events', drive.write(tmp_path / 'bag', 0.3), *arguments, map_frame='map')
    )
    miss = np.linalg.norm(np.subtract(event['position']['xyz'], drive.place))
    assert miss < min(0.3, event['position']['error_m'])
    x, y = drive.view((event['timestamp'] - START) / SECOND)[1]
    assert event['box'][0] < x < event['box'][2] and event['box'][1] < y < event['box'][3]
    assert event['bearing'] == pytest.approx(np.arctan((0.5 - x) * 1.6), abs=0.08)
    page = (tmp_path / 'out/events.html').read_text()
    assert '<polyline' in page and 'class="mark filled"' in page


def test_a_picture_of_a_folder_is_named_on_the_page(cli, server, tmp_path):
    cli('events', ROOT / 'test/stored/colours', '--output', tmp_path, **RED, **server.parameters)
    names = [file.name for file in (ROOT / 'test/stored/colours').iterdir()]
    assert any(name in (tmp_path / 'events.html').read_text() for name in names)
