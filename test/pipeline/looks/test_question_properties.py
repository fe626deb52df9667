"""Whatever comes in on ~/ask gives a question or a clear error, and exactly one valid record."""

import json
import os
import time

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from support.rig import Rig
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.pipeline.looks.questions import Question

_LONG = int(os.environ.get('LIVE_EXAMPLES', 0))
TEXT = st.text(st.characters(), max_size=12) | st.sampled_from(['Q', '<image>', '\ud800', '1e999'])
NUMBERS = st.integers() | st.floats() | st.floats(0, 1) | st.sampled_from([10**400, 4e9, 2**63])
KEYS = st.sampled_from(['type', '$ref', 'pattern', 'properties', '$schema', '$id', 'enum', 'sec'])
ANY = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS | TEXT, inner, max_size=3),
    max_leaves=6,
)
FIELDS = {
    'id': ANY,
    'question': TEXT,
    'camera': st.just(''),
    'timeout': NUMBERS,
    'not_before': NUMBERS | st.fixed_dictionaries({'sec': NUMBERS, 'nanosec': NUMBERS}),
    'json_schema': st.dictionaries(KEYS, ANY, max_size=2),
    'choices': st.lists(TEXT, max_size=9),
    'region': st.lists(NUMBERS, min_size=4, max_size=4) | st.just([0, 0, 1e-9, 1]),
    'cancel': st.booleans(),
}
FIELD = st.one_of(*(st.tuples(st.just(name), own | ANY) for name, own in FIELDS.items()))
OBJECTS = st.lists(FIELD, max_size=3).map(
    lambda pairs: json.dumps({'question': 'Q', **dict(pairs)})
)
NESTED = st.builds(
    lambda name, ends, depth: (
        f'{{"question": "Q", "{name}": {ends[0] * depth}1{ends[1] * depth}}}'
    ),
    st.sampled_from(list(FIELDS)),
    st.sampled_from(['[]', ('{"not":', '}')]),
    st.sampled_from([50, 120, 300, 900, 1500, 5000]),
)
CUT = st.builds(lambda text, end: text[:end], OBJECTS, st.integers(0, 40))


@settings(max_examples=10 * _LONG or 300, derandomize=not _LONG, phases=[Phase.generate])
@given(st.one_of(OBJECTS, OBJECTS, NESTED, CUT, TEXT))
def test_any_message(valid, message):
    question, started = Question(print), time.thread_time()
    try:
        question.read(message)
    except InputError as error:
        assert 0 < len(str(error)) < 1000
        question.cancels = False
    assert time.thread_time() - started < 2
    rig, records = Rig(periodic=False), []
    rig.schedule.ask(Question(records.append), message)
    rig.push()
    rig.schedule.work()
    rig.wait(3601)
    assert len(records) == (0 if question.cancels else 1)
    for record in records:
        valid(json.loads(record.to_json().encode()))
