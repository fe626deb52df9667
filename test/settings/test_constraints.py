import json
import threading
import time
from contextlib import suppress

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pictures import settings_of
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.settings import constraints
from vlm_genai_ros.settings.constraints import Constraint

SENTENCE = 'A man in a blue jacket walks past the long table and looks at the door, then he leaves'
SLOW, RUN = '^(a|aa)+$', 'a' * 80 + '!'
DRAFT = 'http://json-schema.org/draft-07/schema#'
DOUBLING = {
    '$defs': {'d40': {}}
    | {f'd{n}': {'items': {'allOf': [{'$ref': f'#/$defs/d{n + 1}'}] * 2}} for n in range(40)},
    '$ref': '#/$defs/d0',
}


def nested(depth):
    return '{"items":' * (depth - 1) + '{}' + '}' * (depth - 1)


@pytest.mark.parametrize(
    ('constraint', 'answer'),
    [
        (r'(\w+ ?)+\.', SENTENCE),
        (SLOW, RUN),
        ({'pattern': SLOW}, RUN),
        ({'patternProperties': {SLOW: {}}}, {RUN: 1}),
        ({'additionalProperties': False, 'patternProperties': {SLOW: {}}}, {RUN: 1}),
        ({'$schema': DRAFT, 'pattern': SLOW, 'items': {'$ref': '#'}}, [RUN]),
        (DOUBLING, json.loads('[' * 40 + ']' * 40)),
        ({'uniqueItems': True}, [{'n': n % 20_000} for n in range(10_000, 30_001)]),
    ],
    ids=range(8),
)
def test_checking_an_answer_takes_bounded_time(monkeypatch, constraint, answer):
    kind = 'regex' if isinstance(constraint, str) else 'json_schema'
    text, answer = (x if kind == 'regex' else json.dumps(x) for x in (constraint, answer))
    checked, started = settings_of(**{kind: text}).constraint, time.thread_time()
    monkeypatch.setattr(constraints, 'SECONDS_TO_VERIFY', 0.1)
    with pytest.raises(BackendError, match=kind):
        checked.verify(answer)
    assert time.thread_time() - started < 2


def test_other_threads_run_while_a_pattern_is_matched():
    def match():
        with suppress(BackendError):
            Constraint('regex', SLOW).verify(RUN)

    thread, turns = threading.Thread(target=match), 0
    thread.start()
    while thread.is_alive():
        turns += 1
        time.sleep(0.001)
    assert turns > 20


@pytest.mark.parametrize(
    ('name', 'value', 'reason'),
    [
        ('json_schema', nested(300), 'over 50 levels'),
        ('http_extra_body', nested(300), 'over 50 levels'),
        ('json_schema', {'anyOf': [{}] * 1001}, 'over 1000 parts'),
        ('json_schema', {'properties': {'enum': {'$ref': '#/$defs/x'}}}, 'points to no schema'),
        ('json_schema', {'items': {'$ref': '#nowhere'}}, 'points to no schema'),
        ('json_schema', {'required': ['a'], 'items': {'$ref': '#/required'}}, 'points to no'),
        ('json_schema', {'$ref': '#'}, 'never ends'),
        ('json_schema', {'pattern': '('}, 'pattern that cannot be used'),
        ('regex', '((a{999}){999}){999}', 'counted repeats'),
        ('regex', '(?x)(a{999}) {999}', 'counted repeats'),
        ('regex', '(' * 2000 + ')' * 2000, 'nested too deeply'),
    ],
    ids=range(11),
)
def test_what_no_answer_could_be_checked_against_is_refused_when_set(name, value, reason):
    with pytest.raises(InputError, match=f'^{name} .*{reason}'):
        settings_of(**{name: value if isinstance(value, str) else json.dumps(value)})


def test_the_deepest_schema_and_one_that_refers_to_itself_work():
    tree = {'$defs': {'t': {'type': 'array', 'items': {'$ref': '#/$defs/t'}}}, '$ref': '#/$defs/t'}
    for text in (nested(50), json.dumps(tree)):
        assert settings_of(json_schema=text).constraint.verify('[[]]').value == [[]]


WORDS = st.sampled_from(['a', 'b', 'ab'])
DATA = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 2, 'a', 'ab']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)
SCHEMAS = st.recursive(
    st.booleans(),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            'pattern': st.just('b$'),
            'uniqueItems': st.booleans(),
            'items': inner,
            'properties': st.dictionaries(WORDS, inner, max_size=1),
            'patternProperties': st.dictionaries(st.sampled_from(['^a', 'b$']), inner),
            'additionalProperties': inner,
        },
    ),
    max_leaves=4,
)


@given(SCHEMAS, DATA)
def test_the_bounded_keywords_agree_with_the_librarys(schema, data):
    try:
        valid = bool(Constraint('json_schema', json.dumps(schema)).verify(json.dumps(data)))
    except BackendError:
        valid = False
    assert valid == jsonschema.Draft7Validator(schema).is_valid(data)


@given(st.lists(st.sampled_from([*'a()[]|*+?\\^{}', '{9}', '{999}', '(?', '\\1'])).map(''.join))
@pytest.mark.filterwarnings('ignore::FutureWarning')
def test_any_regex_is_refused_or_can_be_checked(text):
    with suppress(InputError, BackendError):
        constraints.check_regex(text)
        assert Constraint('regex', text).verify('aaa') is None
