"""What holds on every backend: the real local model, the scripted server and a real server."""

import threading
from contextlib import closing
from functools import partial

import pytest

from support import pictures
from support.pictures import frame, settings_of, solid
from support.questions import job_of
from support.real_server import SLOW_SERVER_MS
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.core.errors import CancelledError, InputError
from vlm_genai_ros.pipeline.answering.answerer import Answerer

COLOUR = 'What colour is the picture? Answer in one word.'
ask = partial(pictures.ask, http_timeout=SLOW_SERVER_MS)


@pytest.fixture(
    params=[
        pytest.param('local', marks=pytest.mark.real_model),
        'scripted',
        pytest.param('real', marks=pytest.mark.server),
    ]
)
def backend(request):
    if request.param == 'local':
        yield request.getfixturevalue('model')
    elif request.param == 'scripted':
        yield request.getfixturevalue('connect')()
    else:
        with closing(make_backend(settings_of(**request.getfixturevalue('real_server')))) as made:
            made.load()
            yield made


def test_answers_follow_the_picture_and_nothing_leaks_from_the_last(backend):
    replies = [ask(backend, [solid(colour)], COLOUR) for colour in ('red', 'blue', 'red')]
    assert [reply.text.strip(' .').lower() for reply in replies] == ['red', 'blue', 'red']
    assert len({reply.metrics['num_input_tokens'] for reply in replies}) == 1
    assert {(reply.presented_as, reply.finish_reason) for reply in replies} == {('images', 'stop')}


def test_metrics_are_per_inference_under_gvagenais_names(backend):
    for _ in range(2):
        reply = ask(backend, [solid('red')], generation_config='max_new_tokens=2')
        assert reply.metrics['num_generated_tokens'] == 2
        assert reply.metrics['generate_duration_mean'] > 0
        assert reply.confidence is None or 0 < reply.confidence <= 1


def test_frames_of_different_sizes_in_video_mode_go_with_their_times(backend, caplog):
    images = [solid('red'), solid('red', 100, 30)]
    replies = [ask(backend, images, COLOUR, vision_mode='video') for _ in range(2)]
    assert all(r.presented_as == 'timed_images' and 'red' in r.text.lower() for r in replies)
    assert caplog.text.count('with their times') == 1


def test_marks(backend):
    images = [solid('blue')] * 2
    assert 'blue' in ask(backend, images, f'One: <image> Two: <image> {COLOUR}').text.lower()
    with pytest.raises(InputError, match=r'3 <image> placeholders.*2 frames'):
        ask(backend, images, '<image>' * 3)


def test_cancelling_raises_and_does_no_harm(backend):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(CancelledError):
        ask(backend, [solid('red')], cancel=cancel)
    assert 'red' in ask(backend, [solid('red')], COLOUR).text.lower()


def test_checks(backend):
    settings = settings_of(
        http_timeout=SLOW_SERVER_MS,
        check_names=['a', 'b'],
        checks__a__question='Is the picture red?',
        checks__b__question='Is the picture blue?',
    )
    job = job_of(backend, settings, [frame(1)])
    outcome = Answerer().answer(job)
    assert [entry.answer for entry in outcome.checks.values()] == ['yes', 'no']
