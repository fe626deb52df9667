"""A detector's things and the model's answers about them, through the verbs."""

import json

import pytest

from support.watch import PERSON, RED, person, serve_colours, write_visits
from vlm_genai_ros import InputError, Vlm

CHECKS = {key.replace('__', '.'): value for key, value in (PERSON | RED).items()}
BOTH = [person(100, 'red'), person(300, 'green')]


@pytest.fixture
def vlm(server):
    server.respond = serve_colours
    return Vlm(server.parameters | CHECKS, check_names=['person', 'red'])


@pytest.fixture
def visits(tmp_path):
    scenes = ((1, []), (2, BOTH), (3, []), (2, BOTH[1:]), (3, []), (0.4, BOTH[:1]))
    return write_visits(tmp_path / 'bag', *scenes)


def test_each_thing_has_its_answer_also_as_the_recording_ends(vlm, visits, server, tmp_path):
    events = vlm.events(visits, check='person', output=tmp_path / 'out')
    assert [event['answers']['red']['answer'] for event in events] == ['yes', 'no', 'no', 'yes']
    assert (events.problems, server.count) == ([], 4)
    assert [event['time'] for event in vlm.events(visits, check='red')] == [1, 11]


def test_evidence_keeps_the_answers(server, visits, tmp_path):
    server.respond = serve_colours
    values = server.parameters | CHECKS | {'checks.person.describe': 'Describe it.'}
    vlm = Vlm(values, check_names=['person', 'red'], evidence_path=str(tmp_path / 'evidence'))

    def said(events):
        return {x['id']: (x['thing'], x.get('answers'), x.get('description')) for x in events}

    replayed = said(vlm.events(visits))
    assert len(replayed) == 6 and replayed == said(Vlm().events(tmp_path / 'evidence'))


def test_things_whose_answers_failed_are_a_problem(vlm, visits, server):
    server.respond = lambda body: (400, {'error': {'message': 'No such model.'}})
    events = vlm.events(visits)
    assert all('No such model' in event['answers']['red']['error'] for event in events)
    assert '4 of 4 events went unjudged for red' in events.problems[0]


def test_evaluate_scores_both_checks(vlm, visits, tmp_path):
    rows = ['1.8,2.8,red,yes', '6.8,7.8,red,no', '3.6,5.8,red,no', '0,0.8,person,no']
    rows += [f'2,2,person,yes,{x / 640},0.42,{(x + 60) / 640},0.58' for x in (70, 270)]
    (tmp_path / 'l.csv').write_text(
        'start,end,check,answer,left,top,right,bottom\n' + '\n'.join(rows)
    )
    vlm.evaluate(visits, labels=tmp_path / 'l.csv', output=tmp_path / 'out')
    (run,) = json.loads((tmp_path / 'out/scores.json').read_text())['runs']
    red, people = run['checks']['red'], run['checks']['person']
    assert (red['accuracy'], red['event_recall'], red['live']['event_recall']) == (1, 1, 1)
    assert (people['accuracy'], people['things']['recall']) == (1, 1)


def test_evaluate_asks_about_the_things_of_a_frame_that_replay_skips(server, visits, tmp_path):
    server.respond = serve_colours
    vlm = Vlm(server.parameters | CHECKS, check_names=['person', 'red'], scout_rate=0.2)
    rows = ['2,2,red,yes', '7,7,red,no', '4,4,red,no', '7,7,person,yes', '4,4,person,no']
    (tmp_path / 'l.csv').write_text('start,end,check,answer\n' + '\n'.join(rows))
    vlm.evaluate(visits, labels=tmp_path / 'l.csv', output=tmp_path / 'out')
    (run,) = json.loads((tmp_path / 'out/scores.json').read_text())['runs']
    assert [(own['chunks'], own['accuracy']) for own in run['checks'].values()] == [(2, 1), (3, 1)]


def test_teach_says_that_these_checks_need_none(vlm, visits, tmp_path):
    (tmp_path / 'l.csv').write_text('start,end,check,answer\n1.8,2.8,red,yes\n4,5,red,no\n')
    with pytest.raises(InputError, match='needs no teaching'):
        vlm.teach(visits, labels=tmp_path / 'l.csv', output=tmp_path / 'out')


def test_one_chunk_of_the_whole_recording_is_refused(vlm, visits):
    with pytest.raises(InputError, match='--num-frames cannot apply'):
        vlm.replay(visits, num_frames=2)
