"""What is no answer, whose fault that is, and what is learnt from it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pictures import ask, solid
from support.questions import outcome_of
from support.server import Server, completion, hang_up
from vlm_genai_ros.backends.openai_http.connection import _proxy_for
from vlm_genai_ros.backends.openai_http.reply import read_reply
from vlm_genai_ros.core.errors import BackendError, InputError, ServerError
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.verdicts import judge

RED = [solid('red')]
CHECK = {'check_names': ['c'], 'checks__c__question': 'Is it red?'}


def refusal(message, status=400):
    return status, {'error': {'message': message}}


@pytest.fixture(autouse=True)
def _quick_retries_and_no_proxy(monkeypatch):
    monkeypatch.setattr('vlm_genai_ros.backends.openai_http.retries._FIRST_DELAY', 0.001)
    monkeypatch.setattr('vlm_genai_ros.backends.openai_http.retries._FIRST_PAUSE', 5)
    for name in ('http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    'body',
    [
        *(completion('No', reason) for reason in ('error', 'abort', 'tool_calls', 'SAFETY', 7)),
        completion('No') | {'error': {'message': 'The worker died'}},
        {'choices': [completion('No')['choices'][0] | {'error': {'code': 502}}]},
    ],
)
def test_only_a_generation_that_ended_properly_is_an_answer(server, connect, body):
    server.respond = lambda _: body
    outcome = outcome_of(connect(), **CHECK)
    assert (outcome.checks['c'].answer, bool(outcome.error)) == ('unknown', True)
    assert outcome_of(connect(), prompt='P').result is None


@pytest.mark.parametrize(
    ('given', 'read'), [('eos_token', 'stop'), ('MAX_TOKENS', 'length'), (None, None)]
)
def test_good_endings_under_other_names(server, connect, given, read):
    server.script = [completion('A room', given)]
    assert ask(connect(), RED).finish_reason == read


def test_an_error_inside_a_200_is_that_error(server, connect):
    raw = json.dumps({'error': {'message': 'Rate-limited upstream'}})
    body = {'error': {'message': 'Provider returned error', 'code': 429, 'metadata': {'raw': raw}}}
    server.script = [body]
    assert ask(connect(), RED).text == 'red'
    server.respond = lambda _: body
    with pytest.raises(ServerError, match=r'HTTP 429.*Rate-limited upstream'):
        ask(connect(), RED)


@pytest.mark.parametrize(
    ('step', 'is_the_servers'),
    [
        *((refusal('No', status), True) for status in (401, 402, 403, 404, 405, 429, 500, 503)),
        (hang_up, True),
        ((302, '', {'Location': '/login'}), True),
        ((200, '<title>Sign in</title>'), True),
        (refusal('API key not valid'), True),
        (refusal('x is not a valid model ID'), True),
        *((refusal('No', status), False) for status in (400, 413, 415, 422)),
        (refusal('Your input was flagged', 403), False),
        (refusal('Failed to parse grammar', 500), False),
        ({'error': {'code': 400, 'message': 'Too many images'}}, False),
        (completion('No', 'error'), False),
        (completion('', 'content_filter'), False),
    ],
)
def test_a_pause_follows_exactly_the_failures_of_the_server(server, connect, step, is_the_servers):
    server.respond, backend = lambda _: step, connect()
    with pytest.raises(BackendError) as caught:
        ask(backend, RED)
    assert (backend.pause() > 0) == isinstance(caught.value, ServerError) == is_the_servers


def test_an_older_success_does_not_end_a_pause(server, connect):
    arrived, release, backend = threading.Event(), threading.Event(), connect()

    def late(handler):
        arrived.set()
        release.wait(30)
        handler.reply(200, completion('late'))

    server.script = [late, (429, 'slow down', {'Retry-After': 100})]
    with ThreadPoolExecutor() as pool:
        older = pool.submit(ask, backend, RED)
        assert arrived.wait(30)
        with pytest.raises(ServerError):
            ask(backend, RED)
        release.set()
        assert older.result().text == 'late'
    assert backend.pause() > 50


def test_a_reasoning_models_refusals_are_learnt_once(server, connect):
    def respond(body):
        if 'logprobs' in body:
            return refusal('You are not allowed to request logprobs from this model', 403)
        if 'max_tokens' in body:
            return refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if body['max_completion_tokens'] < 500:
            return refusal('Could not finish the message because max_tokens was reached.')
        return completion('Yes')

    server.respond, backend = respond, connect()
    assert outcome_of(backend, **CHECK).checks['c'].answer == 'yes'
    before = server.count
    outcome = outcome_of(backend, prompt='P', **CHECK)
    assert (outcome.result, outcome.checks['c'].answer, server.count - before) == ('Yes', 'yes', 2)
    chosen = outcome_of(backend, prompt='P', generation_config='max_new_tokens=20')
    assert ('Raise max_new_tokens' in chosen.error, backend.pause()) == (True, 0)


@pytest.mark.parametrize(
    ('values', 'result', 'error'),
    [
        ({'regex': r'\d+ m\. .*'}, '3 m. Then', None),
        ({'regex': 'far'}, None, 'does not match regex'),
        ({'json_schema': '{}'}, None, 'not JSON'),
        ({'generation_config': 'stop_strings=Then;.'}, '3 m', None),
        ({'grammar': 'root ::= "a"'}, None, 'refuses the parameter grammar'),
    ],
)
def test_a_refused_constraint_is_not_sent_again(server, connect, values, result, error):
    def strict(body):
        extra = sorted(
            body.keys() - {'model', 'messages', 'logprobs', 'max_tokens', 'temperature'}
        )
        words = f'Unrecognized request argument supplied: {extra[-1]}' if extra else ''
        return refusal(words) if extra else completion('3 m. Then')

    server.respond, backend = strict, connect()
    for _ in range(2):
        before = server.count
        outcome = outcome_of(backend, prompt='P', **values)
        assert outcome.result == result
        assert error in outcome.error if error else outcome.error is None
    assert server.count - before == ('grammar' not in values)


def test_one_bad_schema_does_not_switch_schemas_off(server, connect):
    server.script, backend = (
        [refusal('Invalid schema for response_format: not allowed')],
        connect(),
    )
    assert 'parameter json_schema' in outcome_of(backend, prompt='P', json_schema='{}').error
    outcome_of(backend, prompt='P', json_schema='{}')
    assert 'response_format' in server.requests[-1]


@pytest.mark.parametrize(
    'text',
    [
        '<|begin_of_box|>Yes<|end_of_box|>',
        'Yes<end_of_turn>\n',
        'Yes<|im_end|>\n<|im_start|>user\nNo',
        'Yes</s>',
        '<|channel|>analysis<|message|>No?<|end|><|channel|>final<|message|>Yes<|return|>',
    ],
)
def test_markers_are_not_text(server, connect, text):
    server.respond = lambda _: completion(text)
    outcome = outcome_of(connect(), prompt='P', **CHECK)
    assert (outcome.result, outcome.checks['c'].answer) == ('Yes', 'yes')


@pytest.mark.parametrize(
    ('model', 'before', 'cut', 'is_caption'),
    [
        ('m', [], 'A room with a', True),
        ('m', [], 'Okay, the user wants a', False),
        ('m', ['Hm.</think>A room.'], 'A room with a', False),
        ('Qwen3-VL-Thinking', [], 'A room with a', False),
        ('Qwen3-VL-Thinking', ['A room.'], 'A room with a', True),
    ],
)
def test_untagged_reasoning_that_was_cut_is_no_caption(
    server, connect, model, before, cut, is_caption
):
    server.script = [*map(completion, before), completion(cut, 'length')]
    backend = connect(model_path=model)
    *_, outcome = (outcome_of(backend, prompt='P') for _ in range(len(before) + 1))
    assert outcome.result == cut if is_caption else 'only reasoning' in outcome.error


def test_a_threshold_that_cannot_act_is_warned_of_once(server, connect, caplog):
    server.respond, backend = lambda _: completion('Yes'), connect()
    outcome_of(backend, **CHECK)
    assert 'threshold' not in caplog.text
    for _ in range(2):
        outcome_of(backend, checks__c__threshold=0.99, **CHECK)
    assert caplog.text.count('checks.c.threshold has no effect') == 1


def test_a_server_on_this_machine_is_never_reached_through_a_proxy(server, connect, monkeypatch):
    with closing(Server()) as proxy:
        monkeypatch.setenv('http_proxy', proxy.url)
        monkeypatch.setenv('ALL_PROXY', f'socks://127.0.0.1:{proxy.port}')
        assert ask(connect(), RED).text == 'red'
    assert (server.count, proxy.count) == (1, 0)
    for host in ('localhost:1', '[::1]:1', '127.0.0.2', '0.0.0.0:1', 'a.localhost'):
        assert _proxy_for(f'http://{host}/v1') == ('', '')
    monkeypatch.setenv('no_proxy', 'fleet.test')
    assert _proxy_for('http://gpu.fleet.test:8000/v1') == ('', '')


def test_errors_name_the_proxy_and_not_its_password(server, connect, monkeypatch):
    far = {'http_server_url': 'http://gpu.invalid/v1'}
    monkeypatch.setenv('ALL_PROXY', f'socks://me:hu/sh@127.0.0.1:{server.port}')
    with pytest.raises(InputError, match=rf'socks://127.0.0.1:{server.port} \(ALL_PROXY\)'):
        connect(**far)
    monkeypatch.setenv('http_proxy', f'http://me:hush@127.0.0.1:{server.port}')
    server.script = [completion('through'), (407, 'Who?')]
    backend = connect(**far)
    assert ask(backend, RED).text == 'through'
    with pytest.raises(ServerError, match=rf'proxy http://127.0.0.1:{server.port} \(HTTP_PROXY\)'):
        ask(backend, RED)


@pytest.mark.parametrize(
    'echo',
    [
        lambda said: (404, f'Cannot POST {said}'),
        lambda said: (404, f'<title>{said}</title>'),
        lambda said: {'error': {'code': 401, 'message': 'x' * 460 + said}},
        lambda said: completion(said, top={said: 0.9}),
        lambda said: completion('', refusal=said),
        lambda said: completion('No', said),
    ],
)
def test_no_secret_comes_back_in_any_part_of_a_response(server, connect, caplog, echo):
    caplog.set_level('INFO')
    server.respond = lambda body: echo(f'{server.paths[-1]} {body["api_key"]}')
    url = f'{server.url}?t={quote("hush/0123+456789=", safe="")}'
    try:
        said = ask(
            connect(http_server_url=url), RED, http_extra_body='{"api_key": "hush-in-the-body"}'
        )
    except BackendError as error:
        said = error
    assert '<hidden>' in str(said)
    assert 'hus' not in f'{said} {caplog.text}'


NAMES = st.sampled_from(
    ['error', 'code', 'message', 'metadata', 'raw', 'token', 'logprob', 'type']
)
ANY = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from([10**400, 429, 'No']),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


def shaped(**parts):
    return st.fixed_dictionaries(
        {name: st.one_of(part, part, ANY) for name, part in parts.items()}
    )


TOKEN = {'token': st.sampled_from(['Yes', 'No', '']), 'logprob': st.floats()}
PLACES = st.lists(shaped(**TOKEN, top_logprobs=st.lists(shaped(**TOKEN), max_size=2)), max_size=2)
CHOICE = shaped(
    message=shaped(content=st.sampled_from(['Yes', 'No'])),
    finish_reason=st.just('stop'),
    logprobs=shaped(content=PLACES),
)
BODIES = shaped(choices=st.tuples(CHOICE), usage=shaped(prompt_tokens=st.integers())) | ANY


@given(st.sampled_from([200, 200, 400]), BODIES.map(json.dumps) | st.text())
def test_any_response_gives_a_sound_reply_or_a_clear_error(status, text):
    with suppress(BackendError):
        result = read_reply(status, text, 'images', 1.0, 4)
        if isinstance(result, Reply):
            assert 0 <= (result.confidence or 0) <= 1
            assert min(result.metrics.values()) >= 0
            assert 0 <= (judge(result, 0.5).probability or 0) <= 1
        else:
            assert 0 < len(str(result)) < 700
