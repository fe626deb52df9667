import json

import cv2
import numpy as np
import pytest

from support.labelling import RED
from support.pictures import settings_of, solid
from support.recordings import START, coloured, write_bag, write_video
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import to_jpeg
from vlm_genai_ros.offline.labelling import previews
from vlm_genai_ros.offline.labelling.opening import open_session
from vlm_genai_ros.offline.labelling.standing import GOAL
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.reading import read_labels
from vlm_genai_ros.things.evidence_folder import EvidenceFolder


@pytest.fixture(scope='module')
def bag(tmp_path_factory):
    """Four minutes at 5 frames a second."""
    return write_bag(tmp_path_factory.mktemp('bags') / 'run', coloured('rg' * 600, rate=5))


def offer(session):
    return next(iter(session.state('red', [], [])['offers']), None)


def follow(session, most, answer=lambda index: ('yes', 'no')[index % 2]):
    for _ in range(most):
        if not (offered := offer(session)):
            break
        stream, index = offered
        session.workbook.answer('red', stream, range(index, index + 1), answer(index))


def standing(session):
    return session.state('red', [], [])['checks'][0]


def times(tmp_path):
    return np.sort([x.start for x in read_labels(tmp_path / 'labels.csv')])


def pictures(folder, count):
    folder.mkdir()
    for number in range(count):
        cv2.imwrite(str(folder / f'{number:02}.png'), solid('red'))
    return folder


def test_frames_are_spread_out_and_get_no_use(start, bag, tmp_path):
    follow(session := start(bag), GOAL - 1)
    assert not standing(session)['enough']
    # A later session goes on where this one stopped.
    follow(session := start(bag), 1)
    assert standing(session)['enough']
    steps = np.diff([0, *times(tmp_path), 240])
    assert len(steps) == GOAL + 1 and steps.min() > 3 and steps.max() < 8
    assert 'use' not in (tmp_path / 'labels.csv').read_text()


def test_past_the_goal_it_asks_for_what_is_lacking(start, bag):
    follow(session := start(bag), GOAL, lambda index: 'no')
    assert not standing(session)['enough']
    assert 'needs 3 more "yes". Go on' in standing(session)['advice']
    follow(session, 3, lambda index: 'yes')
    assert standing(session)['enough']
    assert 'teach also needs 2 more "yes".' in standing(session)['advice']


def test_it_asks_for_no_more_frames_than_there_are(start, tmp_path):
    session = start(pictures(tmp_path / 'shots', 12))
    assert standing(session)['advice'].endswith('on 12 frames, or answer yes or no on 12.')
    session.workbook.skip('red', offer(session))
    assert standing(session)['advice'].endswith('on 11 frames, or answer yes or no on 11.')
    follow(session, 99)
    assert standing(session)['enough'] and standing(session)['frames'] == 11
    assert standing(session)['advice'].startswith('That is all that these recordings give')


def test_both_ways_are_offered_before_the_first_label(start, bag):
    assert standing(start(bag, checks__red__choices='[a,b]'))['advice'] == (
        'To teach red, draw boxes on 12 frames, or choose an answer on 40.'
    )
    session = start(bag)
    assert standing(session)['advice'] == (
        'To teach red, draw boxes on 12 frames, or answer yes or no on 40.'
    )
    follow(session, 3, lambda index: 'no')
    assert standing(session)['advice'] == (
        'Goal for red: 37 more frames. Minimum to teach it: 3 more "yes".'
    )


@pytest.mark.parametrize('frames', [10, 100, 1200])
def test_where_every_label_is_yes_it_offers_boxes(start, bag, frames):
    session = start(bag)
    session.workbook.answer('red', 0, range(frames), 'yes')
    assert standing(session)['advice'].endswith('Or draw boxes on 12 frames: boxes need no "no".')


def test_one_frame_is_said_to_be_too_few_from_the_start(start):
    assert standing(start('sample:cat'))['advice'] == (
        'To be taught, red needs 3 more "no" and 3 more "yes". These recordings have too few '
        'frames left for that, so add another.'
    )


def test_a_skipped_frame_stays_skipped_in_a_later_session(start, bag):
    first = offer(session := start(bag))
    session.workbook.skip('red', first)
    later = start(bag)
    assert offer(later) != first
    later.workbook.skip('red', first, is_skipped=False)
    assert offer(start(bag)) == first


def test_a_damaged_list_of_skips_costs_only_the_skips(start, bag, tmp_path, caplog):
    (tmp_path / '.labels.csv.skipped').write_text('[3')
    assert offer(start(bag)) and 'skipped frames come again' in caplog.text


def test_rows_that_were_there_are_not_asked_again(start, bag, tmp_path):
    (tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,200,red,no\n')
    follow(start(bag), 10)
    assert len(times(tmp_path)) == 11 and times(tmp_path)[1] > 200


def test_stretches_count_as_the_frames_that_teach_finds_in_them(start, bag, tmp_path):
    (tmp_path / 'labels.csv').write_text('start,end,check,answer,use\n10,12,red,no,score\n')
    session = start(bag)
    session.workbook.answer('red', 0, range(300), 'no')
    session.workbook.answer('red', 0, range(300, 400), 'yes')
    labels = LabelSet.open([tmp_path / 'labels.csv'], [str(bag)], settings_of(**RED))
    split = labels.split('red', labels.recordings[0].sample())
    assert standing(session)['frames'] == len(split.teaching) == 400 - 17


def test_the_part_that_is_still_unread_keeps_its_share(start, bag, monkeypatch):
    session = start(bag)
    monkeypatch.setattr(previews.Previews, 'progress', 0.25)
    follow(session, 99)
    assert standing(session)['frames'] == GOAL / 4


def test_the_command_says_which_check_it_leaves_out_and_why(bag, tmp_path):
    settings = settings_of(**RED | {'check_names': '[red,b]', 'checks.b.question': 'B?'})
    with open_session([str(bag)], settings, tmp_path / 'l.csv', command='teach') as session:
        while (state := session.state('', [], []))['read'] < 1:
            assert not state['command']
        for check, noes in (('red', 300), ('b', 2)):
            session.workbook.answer(check, 0, range(noes), 'no')
            session.workbook.answer(check, 0, range(300, 400), 'yes')
        state = session.state('', [], [])
    assert state['command'] == "teach -p 'check_names:=[red]'"
    assert state['leftOut'] == 'It leaves out b, which needs 1 more "no".'


def test_a_flagged_picture_is_asked_about_first(start, tmp_path):
    folder, jpeg = EvidenceFolder(str(tmp_path / 'evidence'), 'vlm'), to_jpeg(solid('red'))
    for number in range(30):
        record = json.dumps({'flagged': number == 17}).encode()
        folder.save(folder.new_stem(['c'], number * SECOND), jpeg, record, 1 << 20)
    assert offer(start(folder.path)) == (0, 17)


def test_sources_of_one_name_and_of_any_length(start, tmp_path):
    for name in 'ab':
        (tmp_path / name).mkdir()
    video = write_video(tmp_path / 'a/x.avi', [solid('red')] * 40)
    twin = write_video(tmp_path / 'b/x.avi', [solid('red')])
    follow(session := start(video, twin, 'sample:cat'), 99)
    labels = read_labels(tmp_path / 'labels.csv')
    assert {x.source for x in labels} == {'a/x.avi', 'b/x.avi', 'sample:cat'}
    assert offer(session) is None and standing(session)['enough']
    assert len(start(video, video).state('', [], [])['streams']) == 1


@pytest.mark.parametrize('column', ['file', 'Image', 'source'])
def test_labels_of_a_folder_name_its_pictures(start, tmp_path, column):
    (folder := tmp_path / 'shots').mkdir()
    for name in 'bcdefgh':
        cv2.imwrite(str(folder / f'{name}.png'), solid('red'))
    (tmp_path / 'labels.csv').write_text(f'{column},check,answer\nh.png,red,no\n')
    follow(start(folder), 1, lambda index: 'yes')
    name = read_labels(tmp_path / 'labels.csv')[1].file
    cv2.imwrite(str(folder / 'a.png'), solid('red'))
    marks = start(folder).state('red', [], [])['marks']
    expected = [(7, 'no'), ('abcdefg'.index(name[0]), 'yes')]
    assert [(mark['first'], mark['answer']) for mark in marks] == expected


def test_a_check_is_asked_only_on_its_cameras(start, tmp_path):
    frames = coloured('rrr', topic='/front') + coloured('ggg', topic='/rear')
    cameras = {'cameras.front.topic': '/front', 'cameras.rear.topic': '/rear', 'prompt': 'What?'}
    bag = write_bag(tmp_path / 'bag', frames)
    follow(start(bag, camera_names='[front,rear]', checks__red__cameras='[rear]', **cameras), 9)
    assert {x.topic for x in read_labels(tmp_path / 'labels.csv')} == {'rear'}


def test_a_long_recording_is_thinned_over_its_whole_length(start, bag, monkeypatch):
    monkeypatch.setattr(previews, 'MOST_PICTURES', 100)
    kept = start(bag).state('', [], [])['streams'][0]['times']
    assert len(kept) == 100 and kept[-1] > 235


def test_a_second_pass_has_times_of_its_own(start, tmp_path):
    frames = [('/image', START + t * SECOND, solid('red')) for t in (0, 1, 2, 3, 0, 1, 2, 3, 4)]
    state = start(write_bag(tmp_path / 'bag', frames)).state('', [], [])
    assert (state['streams'][0]['times'], state['problems']) == ([*range(9)], [])


def test_a_stretch_of_a_folder_stays_on_its_pictures(start, tmp_path):
    (folder := tmp_path / 'shots').mkdir()
    (folder / 'b.png').write_text('damaged')
    for name in 'cdefghijklmnopq':
        cv2.imwrite(str(folder / f'{name}.png'), solid('red'))
    start(folder).workbook.answer('red', 0, range(2), 'yes')
    cv2.imwrite(str(folder / 'a.png'), solid('red'))
    state = start(folder).state('red', [], [])
    name_at = state['streams'][0]['files']
    (mark,) = state['marks']
    assert name_at[mark['first'] : mark['last'] + 1] == ['c.png', 'd.png']
