"""Earlier calls change no answer. `test_backend.py` shows that for the default model."""

import json
from contextlib import closing

import pytest

from support.pictures import DATA, ask, needs_data, photo, settings_of
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.backends.openvino_genai import sharing
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.models.store import LANGUAGE_MODEL
from vlm_genai_ros.pipeline.answering.verdicts import judge, worded

CAT = resize(photo('cat'), (320, 256))
COFFEE = resize(photo('coffee'), (320, 256))
CALLS = [
    *[([CAT], 'Is there a cat?', {})] * 4,
    ([CAT], 'Is there a dog?', {}),
    ([COFFEE], 'Is there a cat?', {}),
    ([CAT, CAT], 'Is there a cat?', {}),
    ([CAT, COFFEE], 'Is there a cat?', {}),
    ([CAT, COFFEE], 'Is there a cat?', {'vision_mode': 'video'}),
    ([CAT, COFFEE], 'Is there a dog?', {'vision_mode': 'video'}),
]


def qwen3():
    """Return a Qwen3-VL with random weights, whose own config turns sampling on."""
    folder = DATA / 'models/qwen3-stand-in'
    backend = make_backend(settings_of(model_path=str(folder), cpu_threads=1))
    backend.load()
    return closing(backend)


def probabilities(backend):
    brief = {'alternatives': True, 'generation_config': 'max_new_tokens=1,do_sample=false'}
    replies = [ask(backend, images, worded(text), **brief, **more) for images, text, more in CALLS]
    return [judge(reply, 0.5).probability for reply in replies]


@needs_data
def test_qwen3_vl_answers_each_check_as_a_fresh_call_does(monkeypatch):
    with qwen3() as backend:
        shared = probabilities(backend)
    assert shared[1:4] == pytest.approx([shared[0]] * 3, abs=0.001)
    monkeypatch.setattr(sharing, 'ENCODINGS', frozenset())
    monkeypatch.setattr(sharing, 'PREFIXES', frozenset())
    with qwen3() as backend:
        assert shared == pytest.approx(probabilities(backend), abs=0.001)


@needs_data
def test_a_model_that_samples_by_default_gives_its_greedy_caption():
    # So hot that a sample is all but sure to differ.
    options = 'max_new_tokens=30,ignore_eos=true,temperature=5,top_p=1'
    with qwen3() as backend:
        plain, greedy = (
            ask(backend, [CAT], generation_config=options + more).text
            for more in ('', ',do_sample=false')
        )
    assert plain == greedy


@pytest.mark.parametrize(
    ('family', 'samples', 'are_kept'),
    [
        ('llava', False, True),
        ('llava', True, False),
        ('qwen3_vl', False, False),
        ('qwen2_5_vl', False, False),
    ],
)
def test_stored_answers_are_kept_only_where_they_were_right(tmp_path, family, samples, are_kept):
    (tmp_path / 'config.json').write_text(json.dumps({'model_type': family}))
    (tmp_path / 'generation_config.json').write_text(json.dumps({'do_sample': samples}))
    (tmp_path / LANGUAGE_MODEL).touch()
    files = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in sorted(tmp_path.iterdir())]
    released = json.dumps([str(tmp_path.resolve()), files, ['CPU', '', '']])
    assert (make_backend(settings_of(model_path=str(tmp_path))).identity == released) == are_kept
