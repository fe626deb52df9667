"""The real pipeline with the real model."""

import json
import re
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pytest

from support import tiny_video_model
from support.pictures import ask, photo, settings_of, solid
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.backends.openvino_genai import backend as openvino_genai
from vlm_genai_ros.backends.openvino_genai import sharing
from vlm_genai_ros.core.errors import BackendError, CancelledError
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.pipeline.answering.verdicts import judge, worded

CAT = [photo('cat')]
ANIMAL = 'What animal is this? Answer in one word.'


def loaded(**values):
    backend = make_backend(settings_of(**values))
    backend.load()
    return closing(backend)


def check(backend, images, question):
    return ask(
        backend, images, worded(question), alternatives=True, generation_config='max_new_tokens=1'
    )


@pytest.fixture(scope='module')
def encoded(model):
    """Return a function that says whether the vision encoder ran for a reply.

    A look-up takes a thousandth of a pass. The line between them is drawn from passes on this
    machine, so that it holds on a fast one and on a busy one.
    """
    key = 'vision_encoding_duration_mean'
    noise = np.random.default_rng(0).integers(0, 256, (2, 48, 64, 3), np.uint8)
    one_pass = min(check(model, [picture], 'Is it?').metrics[key] for picture in noise)
    return lambda reply: reply.metrics[key] > one_pass / 8


@pytest.mark.parametrize('left', [0, 1200])
def test_an_object_at_the_far_edge_of_a_wide_picture_is_seen(model, left):
    wide = np.full((400, 1600, 3), 255, np.uint8)
    assert judge(check(model, [wide], 'Is there a cat?'), 0.5).answer == 'no'
    wide[:, left : left + 400] = resize(CAT[0], (400, 400))
    assert judge(check(model, [wide], 'Is there a cat?'), 0.5).answer == 'yes'


@pytest.mark.parametrize(
    'options',
    [
        'num_beams=2',
        'num_beams=2,length_penalty=2',
        'do_sample=true,temperature=0.05',
        'do_sample=true,top_k=1,num_return_sequences=2',
    ],
)
def test_the_same_answer_has_the_same_confidence_however_it_is_decoded(model, options):
    greedy, other = (ask(model, CAT, ANIMAL, generation_config=text) for text in ('', options))
    assert greedy.text == other.text == ' Cat.'
    assert 0.3 < greedy.confidence < 1
    assert other.confidence == pytest.approx(greedy.confidence, abs=0.03)


def test_constraints(model):
    schema = {
        'type': 'object',
        'properties': {'animal': {'enum': ['cat', 'dog']}},
        'required': ['animal'],
        'additionalProperties': False,
    }
    assert json.loads(ask(model, CAT, ANIMAL, json_schema=json.dumps(schema)).text) == {
        'animal': 'cat'
    }
    assert re.fullmatch(r'\d{3}', ask(model, CAT, ANIMAL, regex=r'\d{3}').text)
    assert ask(model, CAT, ANIMAL, grammar='root ::= "tiger" | "lion"').text in ('tiger', 'lion')
    with pytest.raises(BackendError):
        ask(model, CAT, ANIMAL, grammar='root ::= (')


def test_system_prompts_and_raw_prompts_leave_nothing_behind(model):
    def tokens(**values):
        return ask(model, CAT, ANIMAL, **values).metrics['num_input_tokens']

    plain, raw = tokens(), {'generation_config': 'apply_chat_template=false,max_new_tokens=2'}
    assert tokens(system_prompt='You are a vet.') > plain
    assert tokens(**raw) == tokens(**raw) < plain == tokens()


def test_max_length_limits_the_answer(model):
    reply = ask(model, CAT, 'Describe it.', generation_config='max_length=85')
    assert reply.finish_reason == 'length'
    assert reply.metrics['num_input_tokens'] + reply.metrics['num_generated_tokens'] == 85


def test_cancelling_stops_a_long_generation(model):
    cancel = threading.Event()
    threading.Timer(1, cancel.set).start()
    with pytest.raises(CancelledError):
        ask(model, CAT, cancel=cancel, generation_config='max_new_tokens=7000,ignore_eos=true')
    assert ask(model, CAT, ANIMAL).text == ' Cat.'


def test_shared_passes_give_the_answers_of_separate_calls(model, encoded, monkeypatch):
    image = [photo('astronaut')]
    # The model is unsure of the last, so that a drift would show. It is asked twice.
    questions = ['Is there a person?', 'Is there a cat?', *['Is it morning?'] * 2]
    caption = ask(model, image, generation_config='max_new_tokens=5')
    shared = [check(model, image, question) for question in questions]
    assert [encoded(reply) for reply in (caption, *shared)] == [True, False, False, False, False]
    monkeypatch.setattr(sharing, 'ENCODINGS', frozenset())
    monkeypatch.setattr(sharing, 'PREFIXES', frozenset())
    with loaded() as alone:
        for question, reply in zip(questions, shared, strict=True):
            separate = check(alone, image, question)
            assert encoded(separate)
            ours, its = judge(reply, 0.5), judge(separate, 0.5)
            assert ours.answer == its.answer
            assert ours.probability == pytest.approx(its.probability, abs=0.02)


def test_frames_that_differ_in_one_pixel_never_share_an_embedding(model, encoded):
    base = resize(photo('coffee'), model.input_size(settings_of()))
    check(model, [base], 'Is it?')
    # The pipeline's own hash reads 8 of every 64 bytes, and none of these.
    for column in (5, 10, 30):
        other = base.copy()
        other[256, column] ^= 0x80
        assert encoded(check(model, [other], 'Is it?'))
        assert not encoded(check(model, [base], 'Is it?'))


@pytest.mark.real_model
def test_the_stateful_pipeline_answers_too():
    with loaded(pipeline_config='ATTENTION_BACKEND=SDPA', cpu_threads=2) as backend:
        assert judge(check(backend, CAT, 'Is there a cat?'), 0.5).probability > 0.9
        assert [ask(backend, CAT, ANIMAL).text for _ in range(2)] == [' Cat.'] * 2


def test_a_video_model_gets_one_clip_with_every_frame_and_its_rate(tmp_path, monkeypatch):
    given, real = [], openvino_genai.vision_inputs
    monkeypatch.setattr(
        openvino_genai, 'vision_inputs', lambda *a: given.append(real(*a)) or given[-1]
    )
    values = {'vision_mode': 'video', 'generation_config': 'max_new_tokens=3'}
    with loaded(model_path=str(tiny_video_model.build(tmp_path))) as backend:
        short, long = (ask(backend, [solid('red'), *CAT * n], **values) for n in (1, 4))
    assert short.presented_as == long.presented_as == 'video'
    added = long.metrics['num_input_tokens'] - short.metrics['num_input_tokens']
    assert added == 3 * tiny_video_model.TOKENS_A_FRAME
    (metadata,) = given[-1]['videos_metadata']
    assert (metadata.fps, metadata.frames_indices) == (2, [0, 1, 2, 3, 4])


def test_loading_uses_no_network_no_torch_and_leaves_the_users_choice_alone(tmp_path):
    program = """
import sys
import threading
def refuse(event, arguments):
    if event in ('socket.connect', 'socket.getaddrinfo', 'os.fork', 'subprocess.Popen'):
        print(event)
        raise OSError(event)
sys.addaudithook(refuse)
from vlm_genai_ros.models.runtime import import_quietly
import_quietly('openvino'), import_quietly('openvino_genai')
print(sys.modules.get('openvino_telemetry'), 'torch' in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, '-c', program],
        env={'HOME': str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ('None False\n', '')
    assert not list(tmp_path.iterdir())


def test_cancelling_stops_a_generation_at_the_next_token(model):
    class SetAtThirdToken(threading.Event):
        """The backend asks once before it starts, once a token, and once after."""

        asked = 0

        def is_set(self):
            self.asked += 1
            return self.asked > 3

    cancel = SetAtThirdToken()
    with pytest.raises(CancelledError):
        ask(
            model,
            [solid('red')],
            cancel=cancel,
            generation_config='min_new_tokens=50,max_new_tokens=50',
        )
    assert cancel.asked == 5
