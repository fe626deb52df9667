"""Each family answers in the node as it does in transformers, on the same random weights."""

import math
from dataclasses import replace

import numpy as np
import pytest

from support.families import EXACT, loaded
from support.pictures import frame, photo, settings_of
from support.questions import job_of
from vlm_genai_ros.backends.openvino_genai.inputs import vision_inputs
from vlm_genai_ros.imaging.pictures import Picture, from_rgb, resize
from vlm_genai_ros.pipeline.answering import choices
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.backend import Request

pytestmark = pytest.mark.families
# In log-odds. What is left in float32 comes from resizing, and from rounding the record.
CLOSE = 0.003
# Rounding the weights to int8 shifts all of a model's answers alike, Qwen3.5's by 0.1. How that
# shift varies between pictures is held to a share of what the pictures themselves change.
LOOSE = 0.2
LOOSE_SHARE = 0.2

# No side here or in a close-up ends in just half a patch, which C++ and Python round differently.
CAT, COFFEE, ROCKET, ASTRONAUT = (
    resize(photo(name), (224, 168)) for name in ('cat', 'coffee', 'rocket', 'astronaut')
)
CLIP = [CAT, COFFEE, ROCKET, ASTRONAUT]
QUESTION = 'Is there a cat? Answer yes or no.'
OTHERS = [f'{text}? Answer yes or no.' for text in ('Any smoke', 'Is the door open', 'Dark')]


def outcome(backend, images, fps=2.0, **values):
    """Answer a chunk as the node does."""
    frames = [frame(index / fps, rgb) for index, rgb in enumerate(images)]
    frames = [replace(each, time=each.stamp) for each in frames]
    settings = settings_of(metrics=True, chunk_size=len(images), **values)
    result = Answerer().answer(job_of(backend, settings, frames))
    assert result.error is None
    return result


def checked(backend, images, questions=(QUESTION,), region=(), **values):
    """Return the log-odds of yes for each question, and the outcome."""
    names = [f'check{index}' for index in range(len(questions))]
    for name, question in zip(names, questions, strict=True):
        values[f'checks__{name}__question'] = question
        if region:
            values[f'checks__{name}__region'] = list(region)
    result = outcome(backend, images, prompt='', check_names=names, **values)
    shares = [entry.probability for entry in result.checks.values()]
    return [math.log(share / (1 - share)) for share in shares], result


def reference(family, backend, parts, images, **options):
    """Ask transformers. A model that would crop a picture is given it stretched."""
    size = backend.input_size(settings_of())
    images = [resize(rgb, size) if size else rgb for rgb in images]
    if 'fps' not in options:
        images = [marked(rgb) for rgb in images]
    return family.reference(parts, images, **options)


def marked(rgb):
    """Give a picture the node's marks, which in one so small would use up the tolerance."""
    request = Request([Picture(from_rgb(rgb), 0, 0)], [0.0], '', {}, settings_of())
    (tensor,) = vision_inputs(request, as_clip=False)['images']
    assert np.array_equal(tensor.data[0] >> 1, rgb >> 1)
    return tensor.data[0].copy()


def odds_of(answer):
    return answer['first']['Yes'] - answer['first']['No']


def assert_agrees(ours, theirs, within=CLOSE):
    (odds,), result = ours
    assert result.metrics['num_input_tokens'] == theirs['input_tokens']
    assert odds == pytest.approx(odds_of(theirs), abs=within)


def timed(count, fps):
    """Return the parts that put each frame after its time."""
    return [part for i in range(count) for part in (f'Frame at {i / fps:.2f} s:', i)]


def test_the_stand_in_tells_apart_what_these_tests_must(family, exact):
    """Otherwise, a wrong picture or a wrong order would agree too."""

    def spread(*cases):
        return np.ptp([odds_of(reference(family, exact, parts, CLIP)) for parts in cases])

    assert spread(*([index, QUESTION] for index in range(4))) > 20 * CLOSE
    assert spread(*([0, question] for question in OTHERS)) > 5 * CLOSE
    assert spread([0, 1, 2, QUESTION], [2, 1, 0, QUESTION], [1, 2, 0, QUESTION]) > 5 * CLOSE


@pytest.mark.parametrize('rgb', [CAT, resize(ROCKET, (96, 200))], ids=['wide', 'tall'])
def test_one_picture(family, exact, rgb):
    assert_agrees(checked(exact, [rgb]), reference(family, exact, [0, QUESTION], [rgb]))


def test_several_pictures_and_the_next_chunk_that_overlaps(family, exact):
    for images in (CLIP[:3], CLIP[1:], [CAT, CAT, COFFEE]):
        theirs = reference(family, exact, [0, 1, 2, QUESTION], images)
        assert_agrees(checked(exact, images), theirs)


def test_placeholders_in_mid_prompt(family, exact):
    ours = checked(exact, [CAT, COFFEE], [f'Before:<image>After:<image>{QUESTION}'])
    parts = ['Before:', 0, 'After:', 1, QUESTION]
    assert_agrees(ours, reference(family, exact, parts, [CAT, COFFEE]))


def test_a_system_prompt(family, exact):
    ours = checked(exact, [CAT], system_prompt='Be brief.')
    assert_agrees(ours, reference(family, exact, [0, QUESTION], [CAT], system='Be brief.'))


def test_close_ups_of_more_things_than_stay_encoded(family, exact):
    regions = [(0.25, 0.25, 0.75, 0.75), (0, 0, 0.5, 0.5), (0.375, 0, 1, 1), (0, 0.5, 0.375, 1)]
    for region in regions * 2:
        left, top, right, bottom = np.multiply(region, (224, 168, 224, 168)).astype(int)
        theirs = reference(family, exact, [0, QUESTION], [CAT[top:bottom, left:right]])
        assert_agrees(checked(exact, [CAT], region=region), theirs)


def test_a_repeated_call(family, exact):
    theirs = reference(family, exact, [0, QUESTION], [ASTRONAUT])
    for _ in range(4):
        assert_agrees(checked(exact, [ASTRONAUT]), theirs)


def test_many_checks_on_a_frame(family, exact):
    questions = [QUESTION, *OTHERS] * 2
    theirs = [odds_of(reference(family, exact, [0, text], [COFFEE])) for text in questions]
    assert checked(exact, [COFFEE], questions)[0] == pytest.approx(theirs, abs=CLOSE)


def test_choices_by_letter(family, exact):
    animals = ['cat', 'dog', 'owl']
    theirs = dict.fromkeys(animals, 0.0)
    for listing in choices.listings(animals):
        first = reference(family, exact, [0, choices.worded('Which?', listing)], [CAT])['first']
        total = sum(math.exp(first[letter]) for letter in listing)
        for letter, animal in listing.items():
            theirs[animal] += math.exp(first[letter]) / total / len(animals)
    check = {'checks__animal__question': 'Which?', 'checks__animal__choices': animals}
    result = outcome(exact, [CAT], prompt='', check_names=['animal'], **check)
    assert result.checks['animal'].probabilities == pytest.approx(theirs, abs=CLOSE / 3)


def test_a_caption_is_greedy_and_the_same_each_time(family, exact):
    theirs = reference(family, exact, [0, 'Describe.'], [ROCKET], tokens=6)
    for _ in range(2):
        ours = outcome(exact, [ROCKET], prompt='Describe.', generation_config='max_new_tokens=6')
        assert ours.result == theirs['text']
        assert ours.confidence == pytest.approx(theirs['confidence'], rel=CLOSE)


@pytest.mark.parametrize(('count', 'fps'), [(4, 12.5), (4, 2), (4, 0.5), (3, 2)])
def test_a_clip_has_each_frame_once_at_its_true_rate(family, exact, count, fps):
    images = CLIP[:count]
    is_native = family.name in ('qwen3_vl', 'qwen3_5') or (family.name, fps) == ('qwen2_5_vl', 2)
    if is_native:
        theirs = reference(family, exact, [0, QUESTION], images, fps=fps)
    else:
        theirs = reference(family, exact, [*timed(count, fps), QUESTION], images)
    for _ in range(2):
        ours = checked(exact, images, fps=fps, vision_mode='video')
        assert ours[1].presented_as == ('video' if is_native else 'timed_images')
        assert_agrees(ours, theirs)


def test_a_scheduler_config_changes_no_answer(family):
    options = {'pipeline_config': EXACT, 'scheduler_config': 'max_num_seqs=16'}
    with loaded(family.prepared('fp32'), **options) as backend:
        theirs = reference(family, backend, [0, QUESTION], [CAT])
        for _ in range(2):
            assert_agrees(checked(backend, [CAT]), theirs)


def test_the_int8_default(family, default):
    wanted = []
    errors = []
    for index in (0, 1, 2, 3, 0):
        theirs = reference(family, default, [0, QUESTION], [CLIP[index]])
        ours = checked(default, [CLIP[index]])
        assert_agrees(ours, theirs, LOOSE)
        wanted.append(odds_of(theirs))
        errors.append(ours[0][0] - odds_of(theirs))
    assert np.ptp(errors) < LOOSE_SHARE * np.ptp(wanted)
    theirs = reference(family, default, [0, 1, QUESTION], CLIP[:2])
    assert_agrees(checked(default, CLIP[:2]), theirs, LOOSE)
