import threading
import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from support.pictures import ask, frame, settings_of, solid
from support.questions import job_of
from support.server import Server, completion, hang_up, jpegs_of, parts_of
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.backends.openai_http.retries import asked_delay
from vlm_genai_ros.core.errors import BackendError, CancelledError
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.settings.endpoint import chat_url

RED = [solid('red')]
KEY = 'sk-test/0123456789abcdef'


def refusal(message, status=400):
    return status, {'error': {'message': message}}


def record_of(backend, **values):
    settings = settings_of(**{'prompt': 'P', **values})
    job = job_of(backend, settings, [frame(1)])
    return job.record(Answerer().answer(job), latency=0).as_dict()


@pytest.mark.parametrize(
    ('base', 'url'),
    [
        ('http://h:8000', 'http://h:8000/v1/chat/completions'),
        (' http://h/v1/ ', 'http://h/v1/chat/completions'),
        ('http://h/v3', 'http://h/v3/chat/completions'),
        ('https://h/v1/chat/completions/', 'https://h/v1/chat/completions'),
        ('https://h/d/x?api-version=1', 'https://h/d/x/chat/completions?api-version=1'),
    ],
)
def test_urls_as_people_paste_them(base, url):
    assert chat_url(base) == url


def test_the_default_request_is_greedy_with_text_last_on_one_connection(server, connect):
    backend = connect()
    replies = [ask(backend, RED * 2, system_prompt='S') for _ in range(3)]
    body = server.requests[-1]
    assert (body['max_tokens'], body['temperature'], body['model']) == (100, 0, 'scripted')
    assert body['messages'][0] == {'role': 'system', 'content': 'S'}
    assert [part['type'] for part in parts_of(body)] == ['image_url', 'image_url', 'text']
    assert (server.connections, replies[0].confidence) == (1, pytest.approx(0.5))
    assert 'Authorization' not in server.headers[0]


def test_generation_keys_are_translated_or_warned_of_once(server, connect, caplog):
    backend = connect()
    text = 'max_new_tokens=300,do_sample=on,temperature=0.7,stop_strings=a;b,rng_seed=3,'
    text += 'pruning_ratio=5'
    for _ in range(2):
        ask(
            backend,
            RED,
            generation_config=text,
            http_extra_body='{"user": "r1", "logprobs": null}',
        )
    del server.requests[0]['messages']
    assert server.requests[0] == {
        'model': 'scripted',
        'max_tokens': 300,
        'temperature': 0.7,
        'stop': ['a', 'b'],
        'seed': 3,
        'user': 'r1',
    }
    assert caplog.text.count('pruning_ratio') == 1


def test_what_a_server_refuses_is_learned_once(server, connect):
    server.script = [
        refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        refusal('Log probabilities are not available.'),
        completion('ok'),
    ]
    backend = connect()
    assert ask(backend, RED).confidence is None
    ask(backend, RED)
    assert len(server.requests) == 4
    assert server.requests[-1]['max_completion_tokens'] == 100
    assert not {'max_tokens', 'logprobs'} & set(server.requests[-1])


def test_a_refused_field_that_the_user_insists_on_does_not_loop(server, connect):
    server.respond = lambda body: refusal('top_k is unknown')
    with pytest.raises(BackendError, match='top_k is unknown'):
        ask(connect(), RED, http_extra_body='{"top_k": 1}')
    assert server.count == 1


def test_a_clip_carries_its_rate_and_falls_back_when_refused(server, connect):
    backend, values = connect(), {'vision_mode': 'video', 'http_video': True}
    clip = [*RED * 3, solid('red', 32, 32)]
    assert ask(backend, clip, **values).presented_as == 'video'
    assert server.requests[0]['media_io_kwargs'] == {'video': {'fps': 2, 'num_frames': 4}}
    assert len(jpegs_of(server.requests[0])) == 4
    server.script = [refusal('Video metadata is empty', 500)]
    assert ask(backend, clip, **values).presented_as == 'timed_images'
    assert parts_of(server.requests[-1])[6]['text'] == 'Frame at 1.50 s:'


@pytest.mark.parametrize(('status', 'then'), [(500, 'video'), (400, 'timed_images')])
def test_clips_are_tried_again_after_a_fault_that_may_pass(
    server, connect, monkeypatch, status, then
):
    monkeypatch.setattr('vlm_genai_ros.backends.openai_http.request._SECONDS_WITHOUT_CLIPS', 0.5)
    backend, values = connect(), {'vision_mode': 'video', 'http_video': True}
    server.script = [refusal('Cannot decode the video', status)]
    assert ask(backend, RED * 2, **values).presented_as == 'timed_images'
    time.sleep(0.5)
    assert ask(backend, RED * 2, **values).presented_as == then


@pytest.mark.parametrize(
    ('step', 'words'),
    [
        (refusal('At most 1 image(s) may be provided'), 'Lower chunk_size'),
        (refusal('temperature must be at most 2'), 'at most 2'),
        (refusal('Wrong key', 401), 'HTTP 401 from the server: Wrong key. Check VLM_HTTP'),
        ((400, {'error': 'plain words'}), 'plain words'),
        (
            (404, '<html><title>Not Found</title><script>x</script>'),
            "HTML page titled 'Not Found'",
        ),
        ((200, '<html><title>Sign in</title>'), 'not a chat completion'),
        ((302, '', {'Location': '/elsewhere'}), 'not followed'),
        ({'choices': []}, 'no text'),
        (completion(None, 'length'), 'raise max_new_tokens'),
        (completion(None, reasoning='Hmm'), 'only reasoning'),
        (completion('<think>Hmm', 'length'), 'only reasoning'),
        (completion(None, refusal='I will not'), 'refused to answer: I will not'),
        (completion('x' * 5_000_000), 'too large'),
        (refusal('insufficient_quota', 429), 'insufficient_quota'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_faults_give_a_clear_record_and_no_retry(server, connect, valid, step, words):
    server.script = [step]
    assert words in valid(record_of(connect()))['error']
    assert server.count == 1


def test_reasoning_is_kept_from_users_and_null_content_is_unknown(server, connect):
    check = {'check_names': ['c'], 'checks__c__question': 'Q'}
    server.respond = lambda body: completion('<think>yes?</think>No')
    record = record_of(connect(), **check)
    assert (record['result'], record['checks']['c']) == ('No', {'answer': 'no'})
    server.respond = lambda body: completion(None, 'length')
    record = record_of(connect(), prompt='', **check)
    assert (record['status'], record['checks']['c']['answer']) == ('error', 'unknown')


def test_constraints_are_sent_and_an_ignored_one_is_an_error(server, connect):
    backend, schema = connect(), '{"type": "object", "required": ["n"]}'
    server.script = [completion('{"n": 1}'), completion('{"m": 1}'), completion('{"n": NaN}')]
    assert record_of(backend, json_schema=schema)['data'] == {'n': 1}
    assert server.requests[0]['response_format']['json_schema']['schema']['required'] == ['n']
    assert 'breaks json_schema' in record_of(backend, json_schema=schema)['error']
    assert 'not JSON' in record_of(backend, json_schema=schema)['error']
    assert 'does not match' in record_of(backend, regex=r'\d+')['error']
    assert server.requests[-1]['structured_outputs'] == {'regex': r'\d+'}


def test_transient_faults_are_retried_after_the_asked_delay(server, connect):
    server.script = [(429, 'slow down', {'Retry-After': 1}), hang_up]
    started = time.monotonic()
    assert ask(connect(), RED).text == 'red'
    assert (server.count, time.monotonic() - started >= 1) == (3, True)
    assert asked_delay({'retry-after': formatdate(time.time() + 60, usegmt=True)}) > 30
    assert asked_delay({'retry-after': 'soon'}) == 0


def test_a_delay_past_the_deadline_fails_now_and_is_still_honoured(server, connect):
    server.script = [(503, 'busy', {'Retry-After': 100})]
    backend = connect()
    with pytest.raises(BackendError, match='HTTP 503'):
        ask(backend, RED)
    assert backend.pause() > 50


@pytest.mark.parametrize(
    'start', [b'HTTP/1.1 200 OK\r\nX: ', b'HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n']
)
def test_a_trickle_meets_the_deadline_and_its_socket_is_closed(server, connect, start):
    closed = threading.Event()

    def trickle(handler):
        try:
            handler.wfile.write(start)
            for _ in range(1000):
                handler.wfile.write(b'x')
                time.sleep(0.02)
        except ConnectionError:
            closed.set()

    server.script = [trickle]
    with pytest.raises(BackendError, match='http_timeout'):
        ask(connect(), RED, http_timeout=1000)
    assert closed.wait(10)


def test_cancelling_ends_a_request_in_flight(server, connect):
    cancel = threading.Event()
    server.script = [lambda handler: (cancel.set(), time.sleep(5))]
    with pytest.raises(CancelledError):
        ask(connect(), RED, cancel=cancel)


def test_a_dead_server_is_left_alone_and_then_tried_again(server, connect):
    backend = connect()
    server.close()
    with pytest.raises(BackendError, match='connection to the server'):
        ask(backend, RED)
    assert backend.pause() > 0
    returned = Server(server.port)
    time.sleep(backend.pause())
    assert ask(backend, RED).text == 'red'
    returned.close()


def test_the_key_is_sent_but_never_repeated(server, connect, caplog):
    caplog.set_level('DEBUG', 'vlm_genai_ros')
    server.script = [completion(f'Your key is {KEY}'), refusal(f'Bad key {KEY}', 401)]
    backend = connect(http_api_key=KEY)
    said = [record_of(backend) for _ in range(2)]
    assert server.headers[0]['Authorization'] == f'Bearer {KEY}'
    assert KEY not in f'{said} {caplog.text} {settings_of(http_api_key=KEY)!r}'


def test_azure_gets_its_own_header_and_query(server, connect):
    url = server.url.replace('/v1', '/openai/deployments/d?api-version=2024-10-21')
    ask(connect(http_server_url=url, http_api_key=KEY), RED)
    assert server.paths == ['/openai/deployments/d/chat/completions?api-version=2024-10-21']
    assert (server.headers[0]['api-key'], server.headers[0]['Authorization']) == (KEY, None)


def test_the_environments_key_goes_only_to_the_server_of_start_up(server, connect, monkeypatch):
    monkeypatch.setenv('VLM_HTTP_API_KEY', KEY)
    ask(connect(), RED)
    other = Server()
    backend = make_backend(replace(settings_of(**server.parameters), http_server_url=other.url))
    backend.load()
    ask(backend, RED)
    backend.close()
    other.close()
    assert [s.headers[0]['Authorization'] for s in (server, other)] == [f'Bearer {KEY}', None]
