"""What `sharing.py` lets a family share changes no answer, and is really shared."""

import math

import pytest

from support.families import EXACT, loaded
from support.pictures import ask, photo
from vlm_genai_ros.backends.openvino_genai import sharing
from vlm_genai_ros.imaging.pictures import resize

pytestmark = pytest.mark.families
CAT, COFFEE = (resize(photo(name), (224, 168)) for name in ('cat', 'coffee'))
CAT_WITH_A_SPOT = CAT.copy()
CAT_WITH_A_SPOT[-30:, -30:] = 255
VIDEO = {'vision_mode': 'video'}
CALLS = [
    *[([CAT], 'Cat?', {})] * 3,
    ([CAT_WITH_A_SPOT], 'Cat?', {}),
    # The cache works in blocks, whose edges these move through the end of the picture.
    *[
        ([COFFEE], f'{"." * length}<image>{word}', {})
        for length in (0, 11, 22)
        for word in ('Cat?', 'Dog?')
    ],
    ([CAT, CAT], 'Cat?', {}),
    ([CAT, COFFEE], 'Cat?', {}),
    ([COFFEE, CAT], 'Cat?', {}),
    # For Gemma 3, these are longer than its sliding window.
    ([CAT, COFFEE] * 2, 'Cat?', VIDEO),
    ([CAT, COFFEE] * 2, 'Dog?', VIDEO),
    ([CAT], 'Cat?', {}),
]


def reply_to(backend, images, text, **values):
    brief = {'alternatives': True, 'generation_config': 'max_new_tokens=1'}
    return ask(backend, images, f'{text} Answer yes or no.', **brief, **values)


def log_odds(backend):
    firsts = [reply_to(backend, images, text, **more).tokens[0] for images, text, more in CALLS]
    return [math.log(first['Yes'] / first['No']) for first in firsts]


def test_shared_answers_equal_fresh_ones(family, exact, monkeypatch):
    shared = log_odds(exact)
    assert shared[:3] == pytest.approx([shared[-1]] * 3, abs=1e-4)
    monkeypatch.setattr(sharing, 'ENCODINGS', frozenset())
    monkeypatch.setattr(sharing, 'PREFIXES', frozenset())
    with loaded(family.prepared('fp32'), pipeline_config=EXACT) as fresh:
        assert shared == pytest.approx(log_odds(fresh), abs=1e-4)


def test_a_further_check_skips_the_encoder_just_where_that_is_listed(family, exact):
    rgb = resize(photo('rocket'), (224, 168))
    replies = [reply_to(exact, [rgb], text) for text in ('Cat?', 'Dog?', 'Owl?', 'Fox?')]
    milliseconds = min(reply.metrics['vision_encoding_duration_mean'] for reply in replies[1:])
    assert (milliseconds < 0.1) == (family.name in sharing.ENCODINGS)
