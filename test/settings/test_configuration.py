import pytest

from support.pictures import settings_of
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import at_startup, changed, flatten, overlaid
from vlm_genai_ros.settings.params_file import read_params, write_params


def test_gvagenai_defaults():
    settings = settings_of()
    assert (settings.backend, settings.device, settings.vision_mode) == (
        'openvino-genai',
        'CPU',
        'image',
    )
    assert (settings.frame_rate, settings.chunk_size, settings.metrics) == (0, 1, False)
    assert (settings.model_cache_path, settings.http_timeout) == ('ov_cache', 30000)


@pytest.mark.parametrize(
    ('name', 'given', 'value'),
    [
        ('frame_rate', 2, 2.0),
        ('http_timeout', '5000', 5000),
        ('chunk_size', 2.0, 2),
        ('check_names', '[a, b]', ('a', 'b')),
        ('check_names', [], ()),
        ('prompt', 'Is bay #3 free: yes?', 'Is bay #3 free: yes?'),
        ('model_cache_path', '', ''),
    ],
)
def test_values_as_people_give_them(name, given, value):
    assert getattr(changed(settings_of(prompt='x'), {name: given}), name) == value


@pytest.mark.parametrize(
    ('updates', 'reason'),
    [
        ({'prompt': True}, 'quotes'),
        ({'prompt': ' '}, 'nothing to ask'),
        ({'promt': 'x'}, 'Did you mean prompt'),
        ({'frame_rate': -1}, 'at least 0'),
        ({'frame_rate': True}, 'a number'),
        ({'chunk_size': 257}, 'at most 256'),
        ({'chunk_overlap': 1}, 'below chunk_size'),
        ({'rotation': 45}, '0, 90, 180, 270'),
        ({'http_timeout': '5s'}, 'a number'),
        ({'http_server_url': 'localhost:8000'}, 'must look like'),
        ({'http_extra_body': '[1]'}, 'JSON object'),
        ({'json_schema': '{"type": '}, 'not valid JSON'),
        ({'json_schema': '{"type": "colour"}'}, 'not a valid JSON Schema'),
        ({'json_schema': '{"$ref": "other.json"}'}, 'its own parts'),
        ({'regex': '('}, 'regular expression'),
        ({'regex': 'a', 'grammar': 'root ::= "a"'}, 'Only one'),
        ({'camera_names': ['front-left']}, 'not a usable name'),
        ({'cameras.a.topic': 'a b'}, 'not a topic'),
        ({'checks.a.treshold': 1}, 'Did you mean checks.a.threshold'),
        ({'prompt': '<image> <image>', 'chunk_size': 3}, '2 <image> placeholders.*3 frames'),
        ({'prompt_path': '/no/such/file'}, 'Cannot read'),
        ({'config_version': 2}, 'one of 1'),
    ],
)
def test_bad_changes_are_refused_with_the_reason(updates, reason):
    with pytest.raises(InputError, match=reason):
        changed(settings_of(prompt='x'), updates)


@pytest.mark.parametrize('key', ['two words', 123456789, 'qqqq\nzzzz'])
def test_a_refused_key_is_not_repeated(key):
    with pytest.raises(InputError) as refusal:
        settings_of(http_api_key=key)
    assert str(key)[:4] not in str(refusal.value)


@pytest.mark.parametrize(
    ('values', 'reason'),
    [
        ({}, 'nothing to ask'),
        ({'prompt': 'a', 'prompt_path': 'b'}, 'not both'),
        ({'check_names': ['door']}, 'checks.door.question'),
        ({'prompt': 'a', 'backend': 'openai-http'}, 'needs http_server_url'),
    ],
)
def test_start_up_needs_complete_settings(values, reason):
    with pytest.raises(InputError, match=reason):
        at_startup(values)


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig', 'utf-16', 'cp1252'])
def test_prompt_files_as_people_save_them(tmp_path, encoding):
    (tmp_path / 'p').write_bytes('Décris\r\nla scène.\r\n'.encode(encoding))
    camera = settings_of(prompt_path=str(tmp_path / 'p')).active_cameras()['']
    assert camera.prompt == 'Décris\nla scène.'


def test_one_kind_of_prompt_clears_the_other_and_a_path_is_reread(tmp_path):
    path, settings = tmp_path / 'p', settings_of(prompt='typed')
    for text in ('first', 'second'):
        path.write_text(text)
        settings = changed(settings, {'prompt_path': str(path)})
        assert (settings.prompt, settings.active_cameras()[''].prompt) == ('', text)
    settings = changed(settings, {'prompt': 'typed'})
    assert (settings.prompt_path, settings.active_cameras()[''].prompt) == ('', 'typed')
    assert overlaid({'prompt': 'a'}, {'prompt_path': 'b'}) == {'prompt': '', 'prompt_path': 'b'}


def test_cameras_inherit_what_they_do_not_set():
    cameras = settings_of(
        prompt='all',
        frame_rate=2,
        rotation=90,
        camera_names=['a', 'b'],
        cameras__b__rotation=0,
        cameras__b__frame_rate=0,
        check_names=['c'],
        checks__c__question='?',
        checks__c__cameras=['b'],
    ).active_cameras()
    facts = [(c.prompt, c.frame_rate, c.rotation, list(c.checks)) for c in cameras.values()]
    assert facts == [('all', 2, 90, []), ('all', 0, 0, ['c'])]


def test_saved_settings_load_again_without_the_key(tmp_path):
    settings = settings_of(
        prompt='yes: #1\n"é"', http_api_key='secret', check_names=['y'], checks__y__question='1e3'
    )
    write_params(tmp_path / 'p.yaml', settings)
    loaded = at_startup(read_params(tmp_path / 'p.yaml'))
    assert flatten(loaded) == flatten(settings) | {'http_api_key': ''}


def test_a_key_in_the_servers_address_is_not_shown():
    settings = settings_of(http_server_url='http://host/v1?api-version=1&api-key=secret')
    assert flatten(settings)['http_server_url'] == 'http://host/v1?api-version=1&api-key=<hidden>'


@pytest.mark.parametrize(
    ('name', 'value', 'reason'),
    [('prompt_path', '~prompts/a', 'Cannot read'), ('regex', 'a{99999999999}', 'not a valid')],
)
def test_values_that_trip_the_standard_library_are_refused_in_words(name, value, reason):
    with pytest.raises(InputError, match=reason):
        changed(settings_of(), {name: value})


def test_a_fleets_file_gives_the_parameters_of_the_named_node(tmp_path):
    (tmp_path / 'p.yaml').write_text(
        '/a/vlm: {ros__parameters: {prompt: A}}\n/b/vlm: {ros__parameters: {prompt: B}}\n'
        '/a/*: {ros__parameters: {rotation: 90, use_sim_time: true}}\n'
        '/**: {ros__parameters: {frame_rate: 1}}\n'
    )
    assert read_params(tmp_path / 'p.yaml', '/b/vlm') == {'prompt': 'B', 'frame_rate': '1'}
    assert read_params(tmp_path / 'p.yaml', '/a/vlm')['use_sim_time'] == 'true'


def test_a_robots_file_gives_only_this_nodes_parameters(tmp_path):
    (tmp_path / 'p.yaml').write_text(
        '/**:\n  ros__parameters: {use_sim_time: true, frame_rate: 1, wheel_radius: 2}\n'
        'planner:\n  ros__parameters: {rotation: 33}\n'
        'robot:\n  vlm:\n    ros__parameters:\n      checks: {a: {question: yes}}\n'
    )
    own = {'frame_rate': '1', 'checks.a.question': 'yes', 'use_sim_time': 'true'}
    assert read_params(tmp_path / 'p.yaml') == own


@pytest.mark.parametrize(
    ('text', 'reason'),
    [
        ('prompt: x', 'ros__parameters'),
        ('vlm:\n  ros__parameters:\n    prompt: a: b', 'line 3'),
        ('vlm:\n  ros__parameters: {promt: x}', 'Did you mean prompt'),
    ],
)
def test_bad_parameter_files(tmp_path, text, reason):
    (tmp_path / 'p.yaml').write_text(text)
    with pytest.raises(InputError, match=reason):
        read_params(tmp_path / 'p.yaml')
