"""Which labels teach, with the real scout."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from support.pictures import settings_of
from support.recordings import START, write_bag
from support.rig import FakeModel
from support.scenes import CAT, NO_MODEL, SHOWN, scene, write_walk
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.recordings.fingerprints import find_again
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.teaching.model_answers import ask_model
from vlm_genai_ros.offline.teaching.teach import teach
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.scout.taught_file import read_taught

TRUTH = ['yes' if name == 'cat' else 'no' for name in SHOWN]
OTHER = {'yes': 'no', 'no': 'yes'}


class Result:
    """What `teach` said about the check, its file, and the times of the frames that taught it."""

    def __init__(self, sources, labels, output, values=(), **more):
        settings = settings_of(**CAT, **NO_MODEL, **dict(values))
        self.notes = teach([*map(str, sources)], settings, output, [labels], **more).notes['cat']
        self.file = (output / 'cat.taught').read_bytes()
        recording = Recording(str(sources[0]), settings)
        list(recording.read())
        known = {'cat': read_taught(output / 'cat.taught').taught_on}
        self.times = {frame.time for frame in find_again(recording, known)['cat']}


@pytest.fixture
def taught_from(tmp_path):
    walk, labels = write_walk(tmp_path)

    def run(rows, **more):
        lines = (f'{time},{time},cat,{answer},{use}' for time, answer, use in rows)
        labels.write_text('\n'.join(['start,end,check,answer,use', *lines]))
        return Result([walk], labels, tmp_path / 'out', **more)

    return run


def test_max_labels_chooses_without_seeing_the_rest(taught_from):
    first = taught_from([(t, answer, '') for t, answer in enumerate(TRUTH)], max_labels=16)
    read = first.times
    lies = [(t, a if t in read else OTHER[a], '') for t, a in enumerate(TRUTH)]
    assert len(read) == 16
    assert taught_from(lies, max_labels=16).file == first.file


def test_the_scoring_sample_never_teaches_and_teaching_frames_never_score(taught_from):
    teaching = [(t, answer, 'teach') for t, answer in enumerate(TRUTH[:12])]
    lies = [(t, OTHER[TRUTH[t]], 'score') for t in range(15, 27)]
    alone, scored = taught_from(teaching), taught_from(teaching + lies)
    assert alone.file == scored.file
    assert alone.notes[-1].startswith('On 5 stretches, each held out: 12 of 12 right')
    assert scored.notes[-1].startswith('On the rows marked score: 0 of 12 right')


def test_too_few_rows_marked_score_leave_the_figure_to_held_out_stretches(taught_from):
    teaching = [(t, answer, 'teach') for t, answer in enumerate(TRUTH[:12])]
    *_, figure, reason = taught_from([*teaching, (20, 'no', 'score')]).notes
    assert figure.startswith('On 5 stretches') and 'marked score gave no figure' in reason


def test_one_event_cannot_tell_how_good_a_check_is(taught_from):
    rows = [(t, 'no', '') for t in range(27) if t > 5 and TRUTH[t] == 'no']
    notes = taught_from([(t, 'yes', '') for t in (3, 4, 5)] + rows).notes
    assert notes[-1].startswith('Cannot tell')


def test_a_label_between_two_sampled_frames_goes_to_the_nearer(taught_from):
    times = {0.05: 'no', 1: 'no', 2: 'no', 2.95: 'yes', 4: 'yes', 5: 'yes', 7.5: 'no'}
    assert taught_from([(t, answer, '') for t, answer in times.items()]).times == {*range(6)}


def test_a_frames_twin_on_another_camera_is_held_out_with_it(tmp_path):
    walk, labels = write_walk(tmp_path)
    rows = [f'{time},{time},cat,{answer}' for time, answer in enumerate(TRUTH) if time < 6]
    labels.write_text('\n'.join(['start,end,check,answer', *rows]))
    result = Result([walk], labels, tmp_path / 'out', {'camera_names': ['front', 'rear']})
    assert 'is in one stretch' in result.notes[-1]


def test_a_source_under_two_names_teaches_once(tmp_path):
    walk, labels = write_walk(tmp_path)
    once, twice = (
        Result(sources, labels, tmp_path / 'out')
        for sources in ([str(walk)], [str(walk), f'{walk}/'])
    )
    assert (twice.notes, twice.file) == (once.notes, once.file)


def test_a_parameter_file_of_the_users_is_never_replaced(taught_from, tmp_path):
    rows = [(t, answer, '') for t, answer in enumerate(TRUTH[:6])]
    taught_from(rows)
    taught_from(rows)
    (tmp_path / 'out/params.yaml').write_text('mine')
    with pytest.raises(InputError, match='did not write'):
        taught_from(rows)
    assert (tmp_path / 'out/params.yaml').read_text() == 'mine'


def test_one_example_of_an_answer_is_too_few(taught_from):
    with pytest.raises(InputError, match='have 3 no and 1 yes, and it needs 3 of each'):
        taught_from([(t, answer, '') for t, answer in enumerate(TRUTH[:4])])


def test_it_names_the_page_only_if_that_has_frames_left(taught_from):
    with pytest.raises(InputError, match='vlm-genai label finds them'):
        taught_from([(t, 'no', '') for t in range(24)])
    with pytest.raises(InputError, match='too few frames are left to label, so add a recording'):
        taught_from([(t, 'no', '') for t in range(25)])


def test_it_says_what_each_check_lacks(tmp_path):
    walk, labels = write_walk(tmp_path)
    labels.write_text('start,end,check,answer\n0,9,cat,no\n0,9,dog,yes\n10,11,dog,no\n')
    checks = {name: {'question': f'A {name}?', 'second_opinion': False} for name in ('cat', 'dog')}
    with pytest.raises(InputError, match=r'(?s)cat.* 10 no and 0 yes.*dog.* 2 no and 10 yes'):
        Vlm(checks=checks).teach(walk, labels=labels, output=tmp_path / 'out')


def test_a_folder_with_no_list_of_its_files_is_left_as_it_is(taught_from, tmp_path):
    out = shutil.copytree(Path(__file__).parents[2] / 'stored/teach_v1', tmp_path / 'out')
    before = {file: file.read_bytes() for file in out.iterdir()}
    with pytest.raises(InputError, match='Move it away, or write somewhere else'):
        taught_from([(t, answer, '') for t, answer in enumerate(TRUTH)])
    assert {file: file.read_bytes() for file in out.iterdir()} == before


def test_labels_that_name_no_source_are_refused_as_in_evaluate(tmp_path):
    walk, labels = write_walk(tmp_path)
    with pytest.raises(InputError, match='names no source'):
        Result([walk, 'sample:cat'], labels, tmp_path / 'out')


@pytest.mark.parametrize('scored_on', ['walk', 'bag'])
def test_coin_flips_are_never_scored_on_what_taught_them(tmp_path, scored_on):
    flips = iter(np.random.default_rng(0).choice(['yes', 'no'], len(SHOWN)))
    walk, labels = write_walk(tmp_path, lambda name: next(flips))
    Result([walk], labels, tmp_path / 'out')
    frames = [('/image', START + i * SECOND, scene(name, i)) for i, name in enumerate(SHOWN)]
    write_bag(tmp_path / 'bag', frames)
    vlm = Vlm(params_file=tmp_path / 'out/params.yaml')
    done = vlm.evaluate(tmp_path / scored_on, labels=labels, output=tmp_path / 'results')
    assert (
        done.scores['runs'][0]['checks']['cat']['chunks'],
        done.scores['verdict']['about'],
    ) == (
        0,
        None,
    )
    assert 'every labelled frame taught cat' in done.warnings[0]


def test_the_models_trial_keeps_a_faint_yes_with_its_probability():
    settings = settings_of(**CAT)
    model = FakeModel(settings)
    model.threshold, model.replies = 0.87, [Reply('Yes', tokens=[{'Yes': 0.8, 'No': 0.2}])]
    (frame,) = Recording('sample:cat', settings).sample()
    said = ask_model(model, {frame: ['cat']}, lambda: None)['cat'][frame]
    assert (said.answer, said.probability) == ('unknown', 0.8)
