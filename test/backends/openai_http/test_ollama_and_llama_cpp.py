"""What Ollama 0.24.0 and llama.cpp b9222 were seen to do, played by the scripted server."""

import json
import re

import pytest

from support.pictures import ask, settings_of, solid
from support.questions import outcome_of
from support.server import as_ollama, completion, jpegs_of
from vlm_genai_ros.backends.openai_http.model_list import model_revision, probe
from vlm_genai_ros.core.errors import ServerError

RED = [solid('red')]
CHECK = {'check_names': ['c'], 'checks__c__question': 'Is it red?'}
TEXT_ONLY = (200, {'capabilities': ['completion']})
WITH_VISION = (200, {'capabilities': ['completion', 'vision']})


def test_the_guess_of_a_text_only_model_on_ollama_is_no_answer(server, connect):
    server.respond = as_ollama
    server.description = TEXT_ONLY
    outcome = outcome_of(connect(), **CHECK)
    assert outcome.checks['c'].answer == 'unknown'
    assert 'takes no pictures' in outcome.error


def test_a_text_only_model_that_is_replaced_answers_again(server, connect, monkeypatch):
    monkeypatch.setattr('vlm_genai_ros.backends.openai_http.retries._FIRST_PAUSE', 0)
    backend = connect()
    server.respond = as_ollama
    server.description = TEXT_ONLY
    for _ in range(2):
        with pytest.raises(ServerError, match='takes no pictures'):
            ask(backend, RED)
    server.description = WITH_VISION
    assert ask(backend, RED).text == 'red'


@pytest.mark.parametrize(
    'description',
    [WITH_VISION, (200, {}), (200, {'capabilities': None}), (200, '<html>'), (404, 'not found')],
)
def test_ollama_is_asked_once_unless_it_says_text_only(server, connect, description):
    server.respond = as_ollama
    server.description = description
    backend = connect(http_server_url=server.url.replace('/v1', '/llm/v1'), http_api_key='a-key')
    assert [ask(backend, RED).text for _ in range(2)] == ['red', 'red']
    ((path, body, headers),) = server.described
    assert (path, body) == ('/llm/api/show', {'model': 'scripted'})
    assert headers['Authorization'] == 'Bearer a-key'


def test_other_servers_are_not_asked_whether_the_model_is_text_only(server, connect):
    server.description = TEXT_ONLY
    assert ask(connect(), RED).text == 'red'
    assert not server.described


def as_a_grammar_compiler(body):
    """Crash as Ollama does on what its grammars lack. llama.cpp then ignores the schema."""
    pattern = body['response_format']['json_schema']['schema']['properties']['id']['pattern']
    if re.search(r'\\[dwsDWS/-]|\(\?', pattern):
        return 500, {'error': {'message': 'model runner has unexpectedly stopped'}}
    return completion('{"id": "A-12"}')


def test_a_pattern_with_shorthands_does_not_crash_ollama(server, connect):
    server.respond = as_a_grammar_compiler
    schema = {'properties': {'id': {'type': 'string', 'pattern': r'^(?:\w)\-\d+$'}}}
    outcome = outcome_of(connect(), prompt='P', json_schema=json.dumps(schema))
    assert (outcome.error, outcome.result) == (None, '{"id": "A-12"}')


def test_data_that_looks_like_a_pattern_is_sent_as_it_is(server, connect):
    schema = {'properties': {'pattern': {'const': {'pattern': r'\d'}}}}
    outcome_of(connect(), prompt='P', json_schema=json.dumps(schema))
    assert server.requests[0]['response_format']['json_schema']['schema'] == schema


@pytest.mark.parametrize(
    ('pattern', 'sent'),
    [
        (r'^\d{2}\.\D$', r'^[0-9]{2}\.[^0-9]$'),
        (r'^[\w\-\.]+\/\s$', r'^[A-Za-z0-9_\x2d\x2e]+/[ ]$'),
        (r'^[^\d\]]\\d$', r'^[^0-9\x5d]\\d$'),
        (r'^[\w-]\[\d\]$', r'^[A-Za-z0-9_-]\[[0-9]\]$'),
        (r'^(?:a|b)[(?:]\(?:$', r'^(a|b)[(?:]\(?:$'),
        (r'^[a\s][^a\s]\S$', r'^[a ][^a \t\n\r][^ \t\n\r]$'),
        (r'^[\s\S]\b$', r'^[\s\S]\b$'),
        (r'^(?:a)(\d)\1$', r'^(?:a)([0-9])\1$'),
    ],
)
def test_a_pattern_is_spelled_out(server, connect, pattern, sent):
    outcome_of(connect(), prompt='P', json_schema=json.dumps({'items': {'pattern': pattern}}))
    schema = server.requests[0]['response_format']['json_schema']['schema']
    assert schema == {'items': {'pattern': sent}}


def test_the_repetition_penalty_goes_under_llama_cpps_name_too(server, connect):
    ask(connect(), RED, generation_config='repetition_penalty=1.3')
    assert server.requests[0]['repeat_penalty'] == server.requests[0]['repetition_penalty'] == 1.3


def test_a_server_that_refuses_llama_cpps_name_keeps_the_other_penalty(server, connect):
    server.script = [(400, {'error': {'message': 'Unrecognized argument: repeat_penalty'}})]
    assert ask(connect(), RED, generation_config='repetition_penalty=1.3').text == 'red'
    assert [field for field in server.requests[-1] if 'penalty' in field] == ['repetition_penalty']


def as_llama_cpp(body):
    """Use up the token limit, with 20 alternatives for each token unless told otherwise."""
    if 'top_logprobs' in body and not body.get('logprobs'):
        return 400, {'error': {'message': 'top_logprobs requires logprobs to be set to true'}}
    token = {'id': 669, 'token': ' This', 'bytes': list(b' This'), 'logprob': -0.6931471805599453}
    place = token | {'top_logprobs': [token] * body.get('top_logprobs', 20)}
    reply = completion(' This' * body['max_tokens'], 'length')
    if body.get('logprobs'):
        reply['choices'][0]['logprobs'] = {'content': [place] * body['max_tokens']}
    return reply


def test_unasked_alternatives_do_not_make_a_long_answer_too_large(server, connect):
    server.respond = as_llama_cpp
    reply = ask(connect(), RED, generation_config='max_new_tokens=4096')
    assert reply.confidence == pytest.approx(0.5)


@pytest.mark.parametrize('alternatives', [False, True])
@pytest.mark.parametrize('extra', ['{"logprobs": null}', '{"logprobs": false}'])
def test_no_alternatives_are_asked_for_without_logprobs(server, connect, alternatives, extra):
    server.respond = as_llama_cpp
    reply = ask(connect(), RED, alternatives=alternatives, http_extra_body=extra)
    assert (reply.confidence, server.count) == (None, 1)


@pytest.mark.parametrize(
    ('status', 'words', 'fix'),
    [
        (404, "model 'smol' not found", 'Set model_path to a name that the server lists.'),
        (400, "model 'smol' not found", 'Set model_path to a name that the server lists.'),
        (400, 'invalid model name', 'Set model_path to a name that the server lists.'),
        (404, '404 page not found', 'most servers want /v1, and OVMS /v3.'),
        (500, 'invalid JSON schema in format', 'Check the parameter json_schema, or empty it.'),
        (400, 'JSON schema conversion failed', 'Check the parameter json_schema, or empty it.'),
        (
            400,
            'request (9030 tokens) exceeds the available context size (8192 tokens)',
            "Lower chunk_size or max_image_size, or raise the server's context.",
        ),
    ],
)
def test_refusals_come_with_their_fix(server, connect, status, words, fix):
    server.respond = lambda _: (status, {'error': {'message': words}})
    assert outcome_of(connect(), prompt='P').error.endswith(fix)


def test_an_ollama_without_models_is_not_ready(server):
    settings = settings_of(**server.parameters)
    # Other servers may list nothing, and load a model when it is asked for.
    assert not probe(settings).failure
    server.models = None
    assert 'has no models' in probe(settings).failure
    assert model_revision(settings) == ''


def with_room_for(frames):
    """Return a responder that drops early frames as Ollama does. Only its count shows that."""

    def respond(body):
        kept = min(len(jpegs_of(body)), frames)
        return as_ollama(body) | {'usage': {'prompt_tokens': 21 + 21 * kept}}

    return respond


@pytest.mark.parametrize('vision_mode', ['image', 'video'])
@pytest.mark.parametrize(('chunk_size', 'status'), [(5, 0), (6, 1), (8, 1)])
def test_doctor_finds_dropped_frames(cli, server, chunk_size, status, vision_mode):
    server.respond = with_room_for(5)
    done = cli('doctor', chunk_size=chunk_size, vision_mode=vision_mode, **server.parameters)
    assert (done.returncode, 'drops frames' in done.stdout) == (status, bool(status)), done.stdout


@pytest.mark.parametrize('usage', [None, {'prompt_tokens': 0}, {'prompt_tokens': 80}])
def test_doctor_does_not_blame_a_server_that_counts_no_frames(cli, server, usage):
    server.respond = lambda body: as_ollama(body) | {'usage': usage}
    assert cli('doctor', chunk_size=8, **server.parameters).returncode == 0


def test_doctor_does_not_count_the_frames_of_a_clip(cli, server):
    server.respond = with_room_for(5)
    done = cli('doctor', chunk_size=8, vision_mode='video', http_video=True, **server.parameters)
    assert (done.returncode, server.count) == (0, 2)


def test_an_answer_that_llama_cpp_cannot_parse_is_no_outage(server, connect):
    server.script = [(500, {'error': {'message': 'Failed to parse input at pos 11: Cat.'}})]
    backend = connect()
    outcome = outcome_of(backend, prompt='P', json_schema='{"type": "string"}')
    assert 'check its patterns' in outcome.error
    assert (backend.pause(), server.count) == (0, 1)
    assert ask(backend, RED).text == 'red'
