import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.pictures import frame, settings_of
from support.questions import outcome_of
from support.rig import FakeModel
from support.server import by_colour, completion
from vlm_genai_ros.backends import fallback, make_backend
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.core.record import chunk_record
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.backend import fallback_reason
from vlm_genai_ros.settings.fields import DEFAULT_MODEL

DOWN = (503, 'Down')
CHECK = {'check_names': ['c'], 'checks__c__question': 'Is the picture red?'}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(fallback, '_FIRST_GAP', 0.01)
    for name in ('_FIRST_DELAY', '_FIRST_PAUSE', '_LONGEST_PAUSE'):
        monkeypatch.setattr(f'vlm_genai_ros.backends.openai_http.retries.{name}', 0.001)


@pytest.fixture
def local():
    model = FakeModel(settings_of(model_path='small'))
    model.name = 'openvino-genai'
    return model


@pytest.fixture
def both(connect, local):
    with closing(fallback.FallbackBackend(connect(), local)) as backend:
        yield backend


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.real_model
def test_the_real_model_takes_over_and_its_record_says_so(server, connect):
    backend = connect(local_fallback=True)
    assert (outcome_of(backend, **CHECK).model, fallback_reason(backend)) == (None, '')
    server.gate.clear()
    outcome = outcome_of(backend, http_timeout=200, **CHECK)
    assert outcome.checks['c'].answer == 'yes'
    assert outcome.checks['c'].probability > 0.5
    assert ('Timeout' in fallback_reason(backend), backend.pause()) == (True, 0)
    names = {'backend': backend.name, 'model': backend.model}
    record = chunk_record(Chunk('', (frame(1),)), outcome, prompt='', latency=1, **names)
    assert (record.backend, record.model) == ('openvino-genai', DEFAULT_MODEL)


def test_a_missing_local_model_is_refused_by_name(server, tmp_path):
    values = {'local_fallback': True, 'local_model_path': str(tmp_path / 'none')}
    with pytest.raises(InputError, match='local_model_path'):
        make_backend(settings_of(**server.parameters, **values))


def test_a_record_is_one_models_when_the_server_dies_halfway(server, both):
    server.script, server.respond = [completion('From the server')], lambda _: DOWN
    outcome = outcome_of(both, prompt='P', **CHECK)
    assert (outcome.result, outcome.checks['c'].answer, outcome.model) == ('Yes', 'yes', 'small')


def test_a_fault_of_one_request_is_not_handed_over(server, both, local):
    server.script = [(400, 'Too many images')]
    assert 'Too many images' in outcome_of(both, prompt='P').error
    assert (fallback_reason(both), local.requests) == ('', [])


def test_a_server_gets_its_work_back_only_after_answers_in_a_row(server, both):
    good, seen = completion('up'), []

    def last(handler):
        seen.append(fallback_reason(both))
        handler.reply(200, good)

    server.script = [(401, 'No'), *[good, good, (401, 'No')] * 2, good, good, last]
    assert outcome_of(both, prompt='P').model == 'small'
    until(lambda: not fallback_reason(both))
    assert (server.count, 'HTTP 401' in seen[0]) == (10, True)
    assert outcome_of(both, prompt='P').result == 'red'
    server.respond = lambda _: DOWN
    outcome_of(both, prompt='P')
    assert both._gap == 2 * fallback._FIRST_GAP


def test_jobs_that_fail_together_use_the_local_model_in_turn(server, both, local):
    busy = threading.Lock()

    def alone():
        assert busy.acquire(blocking=False)
        time.sleep(0.05)
        busy.release()

    server.respond, local.meanwhile = lambda _: DOWN, [alone] * 4
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: outcome_of(both, prompt='P'), range(4)))
    assert [outcome.result for outcome in outcomes] == ['Yes'] * 4
    assert both.concurrency(settings_of(http_concurrency=4)) == 1


def test_the_gate_reuses_only_the_answers_of_the_model_in_charge(server, both):
    answerer = Answerer()

    def look():
        outcome = outcome_of(both, answerer=answerer, prompt='P', change_threshold=0.1)
        return outcome.model, bool(outcome.reused)

    assert [look(), look()] == [(None, False), (None, True)]
    server.respond = lambda _: DOWN
    outcome_of(both, prompt='Another camera')
    assert [look(), look()] == [('small', False), ('small', True)]
    server.respond = by_colour
    until(lambda: not fallback_reason(both))
    assert look() == (None, False)


def test_the_cache_never_holds_the_local_models_reply(server, both, tmp_path):
    server.respond = lambda _: DOWN
    with closing(Cached(both, tmp_path / 'cache.sqlite', settings_of())) as cached:
        assert outcome_of(cached, prompt='P').model == 'small'
        server.respond = by_colour
        until(lambda: not fallback_reason(both))
        assert outcome_of(cached, prompt='P').result == 'red'
