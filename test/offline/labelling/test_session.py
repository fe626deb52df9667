import json

import cv2
import numpy as np
import pytest

from support.labelling import RED
from support.pictures import settings_of, solid
from support.recordings import START, coloured, write_bag, write_video
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import to_jpeg
from vlm_genai_ros.offline.labelling import previews, progress
from vlm_genai_ros.offline.labelling import session as sessions
from vlm_genai_ros.offline.labelling.opening import open_session
from vlm_genai_ros.offline.labelling.progress import GOAL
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
        stream, index, use = offered
        session.answer('red', stream, range(index, index + 1), answer(index), use)


def times(tmp_path, use):
    return np.sort([x.start for x in read_labels(tmp_path / 'labels.csv') if x.use == use])


def test_teaching_is_spread_out_and_clear_of_the_scoring_sample(start, bag, tmp_path):
    session = start(bag, frame_rate=1)
    follow(session, 2 * GOAL - 1)
    assert not session.standings()[0]['filled']
    # A later session goes on where this one stopped.
    follow(session := start(bag, frame_rate=1), 1)
    assert session.standings()[0]['filled']
    teach, score = times(tmp_path, 'teach'), times(tmp_path, 'score')
    assert len(set(teach)) == len(set(score)) == GOAL
    assert np.abs(teach[:, None] - score).min() >= 2
    assert np.diff(teach).min() > 1 and set(teach // 15) == set(score // 15) == set(range(16))
    # These are the frames that `evaluate` takes at that rate.
    assert not (score % 1).any()


def test_past_the_goal_it_asks_for_what_is_lacking(start, bag, monkeypatch):
    for module in (progress, sessions):
        monkeypatch.setattr(module, 'GOAL', 6)
    follow(session := start(bag), 14, lambda index: 'no')
    keys = ('teach', 'score', 'rare', 'unscored')
    assert [session.standings()[0][key] for key in keys] == [8, 6, ['yes'], ['yes']]
    follow(session, 10, lambda index: 'yes')
    assert [session.standings()[0][key] for key in keys] == [12, 12, [], []]


def test_a_stretch_teaches_but_for_the_sample_in_it(start, bag, tmp_path):
    session = start(bag)
    sample = [index / 5 for _, index in session.progress('red').owed(1) if index <= 500]
    change = session.answer('red', 0, range(501), 'no')
    assert times(tmp_path, 'score').tolist() == sorted(sample) != []
    stretches = [x for x in read_labels(tmp_path / 'labels.csv') if x.use == 'teach']
    assert sum(x.end - x.start for x in stretches) > 50
    assert not any(x.start - 1.99 < time < x.end + 1.99 for x in stretches for time in sample)
    session.undo(change)
    assert session.standings()[0]['count'] == 0


def test_the_neighbour_of_a_scoring_frame_never_teaches(start, bag):
    session = start(bag)
    _, index = session.progress('red').owed(1)[0]
    with pytest.raises(InputError, match='too close to a scoring frame'):
        session.answer('red', 0, range(index + 1, index + 2), 'no')


def test_a_second_answer_replaces_the_first_until_it_is_undone(start, bag, tmp_path):
    one, other = start(bag), start(bag)
    _, index, use = offer(one)
    one.answer('red', 0, range(index, index + 1), 'yes', use)
    change = other.answer('red', 0, range(index, index + 1), 'no', use)
    assert [x.answer for x in read_labels(tmp_path / 'labels.csv')] == ['no']
    other.undo(change)
    assert [x.answer for x in read_labels(tmp_path / 'labels.csv')] == ['yes']


def test_rows_that_were_there_are_not_asked_again(start, bag, tmp_path):
    (tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,200,red,no\n')
    follow(start(bag), 10)
    assert times(tmp_path, 'teach').min() > 200 and times(tmp_path, 'score').min() >= 202


def test_an_answer_inside_a_stretch_splits_it_until_it_is_undone(start, bag, tmp_path):
    def rows():
        return sorted((x.start, x.end, x.answer, x.use) for x in read_labels(file))

    (file := tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,200,red,no\n')
    change = (session := start(bag)).answer('red', 0, range(5, 6), 'yes', point=(0.25, 0.5))
    assert rows() == [(0, 0.8, 'no', ''), (1, 1, 'yes', ''), (1.2, 200, 'no', '')]
    assert [x.point for x in read_labels(file) if x.point] == [(0.25, 0.5)]
    session.undo(change)
    assert rows() == [(0, 200, 'no', '')]


def test_stretches_count_as_the_frames_that_teach_finds_in_them(start, bag, tmp_path):
    session = start(bag)
    session.answer('red', 0, range(300), 'no')
    session.answer('red', 0, range(300, 400), 'yes')
    settings = settings_of(**RED)
    labels = LabelSet.open([tmp_path / 'labels.csv'], [str(bag)], settings)
    split = labels.split('red', labels.recordings[0].sample())
    (standing,) = session.standings()
    assert (standing['teach'], standing['rare']) == (len(split.teaching), [])


def test_the_part_that_is_still_unread_keeps_its_share(start, bag, monkeypatch):
    session = start(bag)
    monkeypatch.setattr(previews.Previews, 'progress', 0.25)
    follow(session, 99)
    assert [session.standings()[0][use] for use in ('teach', 'score')] == [GOAL / 4] * 2


def test_the_command_comes_with_the_first_check_that_can_be_taught(bag, tmp_path):
    settings = settings_of(**RED | {'check_names': '[red,b]', 'checks.b.question': 'B?'})
    with open_session([str(bag)], settings, tmp_path / 'l.csv', command='teach') as session:
        while (state := session.state('', [], []))['read'] < 1:
            assert not state['command']
        session.answer('red', 0, range(300), 'no')
        session.answer('red', 0, range(300, 400), 'yes')
        assert session.state('', [], [])['command'] == "teach -p 'check_names:=[red]'"


def test_a_flagged_picture_is_asked_about_first(start, tmp_path):
    folder, jpeg = EvidenceFolder(str(tmp_path / 'evidence'), 'vlm'), to_jpeg(solid('red'))
    for number in range(30):
        record = json.dumps({'flagged': number == 17}).encode()
        folder.save(folder.new_stem(['c'], number * SECOND), jpeg, record, 1 << 20)
    assert offer(start(folder.path)) == (0, 17, 'teach')


def test_sources_of_one_name_and_of_any_length(start, tmp_path):
    for name in 'ab':
        (tmp_path / name).mkdir()
    video = write_video(tmp_path / 'a/x.avi', [solid('red')] * 40)
    twin = write_video(tmp_path / 'b/x.avi', [solid('red')])
    follow(session := start(video, twin, 'sample:cat'), 99)
    labels = read_labels(tmp_path / 'labels.csv')
    assert {x.source for x in labels} == {'a/x.avi', 'b/x.avi', 'sample:cat'}
    assert {x.use for x in labels} == {'teach', 'score'}
    assert offer(session) is None and session.standings()[0]['filled']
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
    assert [mark[1:4:2] for mark in marks] == [(7, 'no'), ('abcdefg'.index(name[0]), 'yes')]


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
    start(folder).answer('red', 0, range(2), 'yes')
    cv2.imwrite(str(folder / 'a.png'), solid('red'))
    state = start(folder).state('red', [], [])
    name_at = state['streams'][0]['files']
    assert [name_at[mark[1]] for mark in state['marks']] == ['c.png', 'd.png']
