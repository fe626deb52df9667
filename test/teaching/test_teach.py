"""Which labels teach, with the real scout."""

import numpy as np
import pytest

from support.pictures import settings_of
from support.scenes import CAT, NO_MODEL, SHOWN, write_walk
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.teaching.consulting import agreed_threshold
from vlm_genai_ros.teaching.teach import Course, teach

TRUTH = ['yes' if name == 'cat' else 'no' for name in SHOWN]
OTHER = {'yes': 'no', 'no': 'yes'}


@pytest.fixture
def lesson_from(tmp_path):
    walk, labels = write_walk(tmp_path)

    def run(rows, **more):
        lines = (f'{time},{time},cat,{answer},{use}' for time, answer, use in rows)
        labels.write_text('\n'.join(['start,end,check,answer,use', *lines]))
        settings = settings_of(**CAT, **NO_MODEL)
        return teach(Course([str(walk)], settings, tmp_path / 'out', labels, **more))[0]

    return run


def test_max_labels_chooses_without_seeing_the_rest(lesson_from):
    first = lesson_from([(t, answer, '') for t, answer in enumerate(TRUTH)], max_labels=16)
    read = {shot.time for shot in first.labels}
    lies = [(t, a if t in read else OTHER[a], '') for t, a in enumerate(TRUTH)]
    assert len(read) == 16
    assert lesson_from(lies, max_labels=16).taught.to_bytes() == first.taught.to_bytes()


def test_the_scoring_sample_never_teaches_and_teaching_frames_never_score(lesson_from):
    teaching = [(t, answer, 'teach') for t, answer in enumerate(TRUTH[:12])]
    lies = [(t, OTHER[TRUTH[t]], 'score') for t in range(15, 27)]
    alone, scored = lesson_from(teaching), lesson_from(teaching + lies)
    assert alone.taught.to_bytes() == scored.taught.to_bytes()
    assert alone.notes[-1].startswith('Cannot tell')
    assert scored.notes[-1].startswith('On the scoring sample: 0 of 12 right')


def test_one_event_cannot_tell_how_good_a_check_is(lesson_from):
    rows = [(t, 'no', '') for t in range(27) if t > 5 and TRUTH[t] == 'no']
    notes = lesson_from([(t, 'yes', '') for t in (3, 4, 5)] + rows).notes
    assert notes[-1].startswith('Cannot tell')


def test_a_label_between_two_sampled_frames_goes_to_the_nearer(lesson_from):
    lesson = lesson_from([(0.05, 'no', ''), (2.95, 'yes', ''), (6.5, 'no', '')])
    assert {shot.time: answer for shot, answer in lesson.labels.items()} == {0: 'no', 3: 'yes'}


def test_an_eager_models_threshold_is_found_without_labels():
    dice = np.random.default_rng(0)
    truth = dice.random(120) < 0.3
    chances = 1 / (1 + np.exp(-np.where(truth, 4.5, 0) - dice.normal(0, 0.8, 120)))
    opinions = {index: CheckAnswer('yes', chance) for index, chance in enumerate(chances)}
    threshold = agreed_threshold(opinions, 3 * truth + dice.normal(0, 1, 120))
    assert (
        np.mean((chances >= threshold) == truth) > 0.95 > 0.75 > np.mean((chances >= 0.5) == truth)
    )
    assert agreed_threshold(opinions, dice.normal(0, 1, 120)) is None


def test_a_frames_twin_on_another_camera_is_held_out_with_it(tmp_path):
    walk, labels = write_walk(tmp_path)
    rows = [f'{time},{time},cat,{answer}' for time, answer in enumerate(TRUTH) if time < 6]
    labels.write_text('\n'.join(['start,end,check,answer', *rows]))
    settings = settings_of(**CAT, **NO_MODEL, camera_names=['front', 'rear'])
    (lesson,) = teach(Course([str(walk)], settings, tmp_path / 'out', labels))
    assert 'is in one stretch' in lesson.notes[-1]


def test_a_source_under_two_names_teaches_once(tmp_path):
    walk, labels = write_walk(tmp_path)
    settings = settings_of(**CAT, **NO_MODEL)
    once, twice = (
        teach(Course(sources, settings, tmp_path / 'out', labels))[0]
        for sources in ([str(walk)], [str(walk), f'{walk}/'])
    )
    assert (twice.notes, twice.taught.to_bytes()) == (once.notes, once.taught.to_bytes())


def test_a_parameter_file_of_the_users_is_never_replaced(lesson_from, tmp_path):
    rows = [(t, answer, '') for t, answer in enumerate(TRUTH[:6])]
    lesson_from(rows)
    lesson_from(rows)
    (tmp_path / 'out/params.yaml').write_text('mine')
    with pytest.raises(InputError, match='did not write'):
        lesson_from(rows)
    assert (tmp_path / 'out/params.yaml').read_text() == 'mine'
