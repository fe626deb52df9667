"""The list of things, and its changes from round to round."""

import csv
import json
import math
import shutil
from dataclasses import replace

import pytest

from support.pictures import ROOT
from support.rounds import BINS, ROW, write_round
from support.watch import serve_colours
from support.world import Body
from vlm_genai_ros import InputError, Vlm

ADDED = Body((7, 2.0, 0.5), answer='green')


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def changes(things, bodies=(*ROW, ADDED)):
    """Return the change of the thing at each body's place, or None."""
    things = list(things)
    return [
        next(
            (x['change'] for x in things if math.dist(x['position']['xyz'], body.place) < 0.6),
            None,
        )
        for body in bodies
    ]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob('[!.]*') if file.is_file()}


@pytest.fixture(scope='module')
def rounds(tmp_path_factory):
    """A first round, and a second that is 0.3 m off, has one bin moved, and stops early."""
    folder = tmp_path_factory.mktemp('rounds')
    first = write_round(folder / 'first')
    list(Vlm(BINS).things(first, output=folder / 'monday'))
    bodies = [ROW[0], *ROW[2:], ADDED]
    write_round(folder / 'second', bodies, end=11, seed=1, shift=(0.2, -0.2), at=600)
    return folder


def test_several_bags_make_one_list_with_the_models_answers(cli, server, tmp_path):
    server.respond = serve_colours
    bags = [
        write_round(tmp_path / 'a', end=9),
        write_round(tmp_path / 'b', start=4, seed=1, at=60),
    ]
    about = {
        'check_names': '[bin, red]',
        'checks.red.about': 'bin',
        'checks.red.question': 'Is it red?',
        'checks.bin.describe': 'What?',
    }
    done = cli('things', *bags, '--output', tmp_path / 'out', **BINS | about, **server.parameters)
    things = lines(done)
    assert [round(thing['position']['xyz'][0]) for thing in things[::2]] == [5, 11]
    assert ([len(thing['events']) for thing in things], done.returncode) == ([1, 2, 2, 1], 0)
    for thing in things:
        assert (thing['answers'], thing['description']) == (
            {'red': {'answer': 'yes'}},
            'It is red.',
        )
        assert (tmp_path / 'out' / thing['picture']).exists() and 'change' not in thing
    with (tmp_path / 'out/things.csv').open(encoding='utf-8-sig') as file:
        assert [row['answers.red'] for row in csv.DictReader(file)] == ['yes'] * 4
    assert lines(cli('things', tmp_path / 'out')) == things
    assert lines(cli('things', tmp_path / 'out', '--check', 'red')) == things


def test_a_second_round_tells_gone_from_never_there(cli, rounds, tmp_path):
    arguments = ('--since', rounds / 'monday', '--output', tmp_path / 'tuesday')
    things = lines(cli('things', rounds / 'second', *arguments, **BINS))
    assert (changes(things), len(things)) == (['same', 'missing', 'same', 'not_seen', 'new'], 5)
    before = {thing['id'] for thing in Vlm().things(rounds / 'monday')}
    assert {thing['id'] for thing in things if thing['change'] != 'new'} == before
    # Each but the one that was not seen has a picture from either round.
    assert len(list((tmp_path / 'tuesday').glob('thing-*-earlier.jpg'))) == 4
    assert lines(cli('things', tmp_path / 'tuesday')) == things

    third = write_round(tmp_path / 'third', [ROW[0], ROW[2], ADDED], seed=2, at=1200)
    things = list(Vlm(BINS).things(third, since=tmp_path / 'tuesday', output=tmp_path / 'tuesday'))
    assert changes(things) == ['same', None, 'same', 'missing', 'same']


def test_events_have_the_change_and_a_missing_thing_is_one(rounds):
    vlm = Vlm(BINS, known_things=str(rounds / 'monday'))
    events = list(vlm.events(rounds / 'second'))
    assert changes(events) == ['same', 'missing', 'same', None, 'new']
    assert [event['state'] for event in events].count('missing') == 1


@pytest.mark.parametrize('is_compared', [True, False])
def test_a_robots_evidence_serves_for_either_round(rounds, tmp_path, is_compared):
    list(Vlm(BINS, evidence_path=str(tmp_path / 'one')).events(rounds / 'first'))
    list(Vlm().things(tmp_path / 'one', output=tmp_path / 'monday'))
    known = {'known_things': str(tmp_path / 'monday')} if is_compared else {}
    list(Vlm(BINS | known, evidence_path=str(tmp_path / 'two')).events(rounds / 'second'))
    things = Vlm().things(tmp_path / 'two', since=tmp_path / 'monday')
    # Evidence has no frames in which to look, so only the robot itself can find a thing missing.
    gone = 'missing' if is_compared else 'not_seen'
    assert changes(things) == ['same', gone, 'same', 'not_seen', 'new']


def test_evidence_from_before_and_after_a_restart_gives_each_thing_once(rounds, tmp_path):
    vlm = Vlm(BINS, evidence_path=str(tmp_path / 'evidence'))
    for bag in (rounds / 'first', write_round(tmp_path / 'again', seed=3, at=600)):
        list(vlm.events(bag))
    assert [len(x['events']) for x in Vlm().things(tmp_path / 'evidence')] == [2] * 4


@pytest.mark.parametrize(
    ('error', 'message'),
    [
        ({'shift': (2, 1)}, 'does not line up'),
        ({'shift': (100, 0), 'yaw': 2}, 'does not line up'),
        ({'parent': 'odom'}, 'in the frame map, and this round is in odom'),
    ],
)
def test_a_round_on_another_map_is_an_error(cli, rounds, tmp_path, error, message):
    monday = shutil.copytree(rounds / 'monday', tmp_path / 'monday')
    bag = write_round(tmp_path / 'bag', seed=1, at=600, **error)
    values = BINS | {'map_frame': error.get('parent', 'map')}
    done = cli('things', bag, '--since', monday, '--output', monday, **values)
    assert (done.returncode, done.stdout, message in done.stderr) == (2, '', True)
    assert contents(monday) == contents(rounds / 'monday')


def test_a_round_whose_tf_does_not_connect_keeps_yesterdays_folder(cli, rounds, tmp_path):
    monday = shutil.copytree(rounds / 'monday', tmp_path / 'monday')
    bag = write_round(tmp_path / 'bag', parent='odom', at=600)
    done = cli('things', bag, '--since', monday, '--output', monday, **BINS)
    assert (done.returncode, 'TF does not connect' in done.stderr) == (1, True)
    assert 'missing' not in {thing['change'] for thing in lines(done)}
    assert contents(monday) == contents(rounds / 'monday')


def test_a_thing_with_no_place_is_not_seen_once(rounds, tmp_path):
    standing = write_round(tmp_path / 'bag', [replace(ROW[0], place=(5, 0, 0.5))], end=1)
    (thing,) = Vlm(BINS).things(standing, output=tmp_path / 'out')
    empty = write_round(tmp_path / 'empty', [], end=1)
    again = [
        list(Vlm(BINS).things(empty, since=tmp_path / 'out', output=tmp_path / 'out'))
        for _ in 'ab'
    ]
    assert [[(x['id'], x['change']) for x in own] for own in again] == [
        [(thing['id'], 'not_seen')],
        [],
    ]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (None, 'no folder with a things.json'),
        ('{"schema": 1, "things": [', 'is damaged'),
        ('{"schema": 1, "map_frame": "map", "things": [{"id": 1}]}', 'is damaged'),
        ('{"schema": 2}', 'A newer release'),
        ('{"schema": 1, "map_frame": "", "things": []}', 'have no places'),
    ],
)
def test_an_earlier_round_that_cannot_be_used_says_why(rounds, tmp_path, text, message):
    if text:
        (tmp_path / 'things.json').write_text(text)
    with pytest.raises(InputError, match=message):
        Vlm(BINS).things(rounds / 'second', since=tmp_path)


def test_events_reads_its_own_output_and_so_does_things(cli, rounds, tmp_path):
    events = lines(cli('events', rounds / 'first', '--output', tmp_path / 'out', **BINS))
    assert lines(cli('events', tmp_path / 'out', '--output', tmp_path / 'again')) == events
    assert [x['id'] for x in Vlm().things(tmp_path / 'out')] == [x['thing'] for x in events]
    assert 'holds things' in cli('events', rounds / 'monday').stderr


def test_a_stored_list_opens_and_is_compared_with(rounds, tmp_path):
    stored = ROOT / 'test/stored/things_v1'
    things = Vlm().things(stored, output=tmp_path / 'out')
    assert changes(things) == ['same', 'missing', 'same', 'not_seen', 'new']
    assert contents(tmp_path / 'out').keys() - {'things.html'} == contents(stored).keys()
    assert changes(Vlm(BINS).things(rounds / 'first', since=stored)) == [
        'same',
        'new',
        'same',
        'same',
        'missing',
    ]
    assert len(list(Vlm().events(ROOT / 'test/stored/events_v1'))) == 4


def test_a_thing_says_why_it_has_no_description(server, rounds):
    server.respond = lambda body: (400, 'No such model.')
    things = Vlm(BINS | server.parameters | {'checks.bin.describe': 'What?'}).things(
        rounds / 'second'
    )
    assert all('No such model' in thing['description_error'] for thing in list(things) or [{}])


def test_a_damaged_route_costs_only_its_pictures(rounds, tmp_path):
    monday = shutil.copytree(rounds / 'monday', tmp_path / 'monday')
    content = bytearray((monday / 'things-route.zip').read_bytes())
    content[200:210] = b'x' * 10
    (monday / 'things-route.zip').write_bytes(content)
    assert list(Vlm().things(monday)) == list(Vlm().things(rounds / 'monday'))


def test_the_rest_of_a_round_finds_what_its_list_had_not_seen(rounds, tmp_path):
    list(Vlm(BINS).things(rounds / 'second', since=rounds / 'monday', output=tmp_path / 'half'))
    rest = write_round(tmp_path / 'rest', ROW[3:], start=11, seed=2, at=700)
    things = list(Vlm(BINS).things([tmp_path / 'half', rest]))
    assert [len(thing['events']) for thing in things] == [1] * 5


def test_a_thing_just_below_when_score_is_not_missing(rounds, tmp_path):
    bag = write_round(tmp_path / 'bag', ROW[1:], seed=1, at=600, score=0.75)
    things = Vlm(BINS | {'checks.bin.when_score': 0.8}).things(bag, since=rounds / 'monday')
    assert changes(things, ROW) == ['missing', 'not_seen', 'not_seen', 'not_seen']


def test_a_check_that_the_earlier_round_lacked_is_pointed_out(rounds):
    vlm = Vlm(checks={'box': {'when_topic': '/d'}}, map_frame='map')
    things = vlm.things(rounds / 'second', since=rounds / 'monday')
    assert things.notes == ['The earlier round did not look for box, so all of those are new.']


@pytest.mark.parametrize('placed_first', [True, False])
def test_a_thing_that_only_one_round_could_place_is_the_same(cli, tmp_path, placed_first):
    rounds = [
        write_round(tmp_path / 'passing', ROW[:1], end=6),
        write_round(tmp_path / 'glimpse', ROW[:1], start=0.3, end=1, seed=1, at=600),
    ]
    first, second = rounds if placed_first else reversed(rounds)
    (before,) = Vlm(BINS).things(first, output=tmp_path / 'monday')
    assert ('position' in before) == placed_first
    done = cli('things', second, '--since', tmp_path / 'monday', **BINS)
    (thing,) = lines(done)
    assert (thing['id'], changes([thing], ROW[:1])) == (before['id'], ['same'])
    assert 'Nothing has changed (1 same).' in done.stderr


@pytest.mark.parametrize('place', [(5, -1.2, 0.5), (9.2, 2.9, 0.5)])
def test_a_thing_beside_or_behind_one_with_no_place_is_new(tmp_path, place):
    glimpse = write_round(tmp_path / 'glimpse', ROW[:1], start=0.3, end=1)
    list(Vlm(BINS).things(glimpse, output=tmp_path / 'monday'))
    second = write_round(tmp_path / 'second', [replace(ROW[0], place=place)], end=10, at=600)
    listing = Vlm(BINS).things(second, since=tmp_path / 'monday')
    found = [(x['change'], 'position' in x) for x in listing]
    assert found == [
        ('new', True),
        ('not_seen', False),
    ]
    assert listing.summary == '1 thing is new (1 not compared).'
