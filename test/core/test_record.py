import json
from dataclasses import fields

from support.pictures import ROOT
from vlm_genai_ros.core.record import CheckAnswer, Data, FoundBox, Record
from vlm_genai_ros.settings.fields import BACKENDS

SCHEMA = json.loads((ROOT / 'docs/record.schema.json').read_text())['properties']
JSON_TYPES = {str: 'string', int: 'integer', float: 'number', bool: 'boolean'}


def test_the_schema_has_the_fields_of_the_type():
    assert set(SCHEMA) == {'schema', 'status', *(field.name for field in fields(Record))}
    of_a_check = SCHEMA['checks']['additionalProperties']['properties']
    assert set(of_a_check) == {field.name for field in fields(CheckAnswer) if not field.metadata}
    assert set(of_a_check['boxes']['items']['properties']) == {f.name for f in fields(FoundBox)}


def test_the_schema_has_the_types_of_the_type():
    simple = {kind | None: name for kind, name in JSON_TYPES.items()}
    typed = {f.name: simple[f.type] for f in fields(Record) if f.type in simple}
    stated = {name: SCHEMA[name]['type'] for name in typed if 'type' in SCHEMA[name]}
    assert len(stated) > 10
    assert stated.items() <= typed.items()


def test_the_schema_names_every_backend():
    assert SCHEMA['backend']['enum'] == list(BACKENDS)


def test_what_is_not_known_is_left_out_but_null_data_is_an_answer():
    assert Record(result='null', data=Data(None)).as_dict() == {
        'schema': 1,
        'status': 'ok',
        'result': 'null',
        'data': None,
    }
