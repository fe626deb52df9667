import random

import pytest
import rclpy

from support.pictures import settings_of
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import at_startup, flatten
from vlm_genai_ros.settings.params_file import read_params, write_params

KEYS = ['/**', '**', '/*', '/**/vlm', '/*/vlm', '/r1/vlm', 'r1/vlm', '/r2/vlm', '/r1/*', '/r1/**']
KEYS += ['/*/*', '/r2/**', '/r1/vlm/**', 'detector', '/r1/detector', '/**/detector', '/*/r1/vlm']
NAMES = ['model_path', 'system_prompt', 'device']


@pytest.fixture
def file(tmp_path):
    def write(*sections):
        text = ''.join(f'"{key}":\n  ros__parameters: {{{values}}}\n' for key, values in sections)
        (tmp_path / 'p.yaml').write_text(text)
        return tmp_path / 'p.yaml'

    return write


@pytest.fixture
def from_rcl(robot):
    def read(path, namespace):
        node = rclpy.create_node(
            'vlm',
            namespace=namespace,
            context=robot.node.context,
            cli_args=['--ros-args', '--params-file', str(path)],
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=False,
            enable_rosout=False,
        )
        values = {name: p.value for name, p in node.get_parameters_by_prefix('').items()}
        node.destroy_node()
        return {k: v for k, v in values.items() if not k.startswith(('use_sim', 'start_type'))}

    return read


def test_wildcards_repeats_and_order_give_what_rcl_gives(file, from_rcl):
    choose = random.Random(0)
    for _ in range(60):
        keys = ['/**', *choose.choices(KEYS, k=5)]
        choose.shuffle(keys)
        path = file(
            *(
                (key, ', '.join(f'{name}: v{index}' for name in choose.sample(NAMES, 2)))
                for index, key in enumerate(keys)
            )
        )
        namespace = choose.choice(['/r1', '/r2', '/site/r1'])
        assert read_params(path, f'{namespace}/vlm') == from_rcl(path, namespace), path.read_text()


def test_repeated_groups_and_further_documents_add_up(tmp_path, from_rcl):
    (path := tmp_path / 'p.yaml').write_text(
        '/r1:\n  vlm:\n    ros__parameters:\n      checks: {a: {question: A}}\n'
        '      checks: {b: {question: B}}\n---\n/**: {ros__parameters: {prompt: P}}\n'
    )
    assert read_params(path) == from_rcl(path, '/r1')
    assert len(read_params(path)) == 3


def test_saved_lists_load_again_here_and_in_rcl(tmp_path, from_rcl):
    settings = settings_of(
        check_names=['c'],
        checks__c__question='?',
        checks__c__choices=['on', '1', 'a, b', 'é'],
        checks__c__region=[0, 0.00001, 1, 1],
    )
    write_params(path := tmp_path / 'p.yaml', settings)
    for values in (read_params(path), from_rcl(path, '/')):
        assert flatten(at_startup(values)) == flatten(settings)


@pytest.mark.parametrize('node', ['', '/vlm', '/r1/vlm'])
@pytest.mark.parametrize(
    'other',
    [
        ('detector', 'model_path: yolo.pt'),
        ('chatbot', 'prompt: Hello'),
        ('/camera/*', 'frame_rate: 30'),
    ],
)
def test_another_nodes_section_is_not_taken(file, node, other):
    assert read_params(file(('/**', 'prompt: P'), other), node) == {'prompt': 'P'}


def test_another_robots_section_is_not_taken(file):
    path = file(('/**', 'device: CPU'), ('/r1/vlm', 'prompt: One'))
    assert read_params(path, '/r2/vlm') == {'device': 'CPU'}
    with pytest.raises(InputError, match='/r1/vlm and /r2/vlm'):
        read_params(file(('/r1/vlm', 'prompt: One'), ('/r2/vlm', 'prompt: Two')))


@pytest.mark.parametrize(
    ('key', 'node'),
    [
        ('vlm', '/r1/vlm'),
        ('/r1/vlm', '/vlm'),
        ('/r1/vlm', ''),
        ('/*/vlm', ''),
        ('/r1/**', ''),
        ('door_watcher', ''),
        ('door_watcher', '/vlm'),
    ],
)
def test_this_nodes_file_from_another_name_or_namespace_is_taken(file, key, node):
    path = file(('/**', 'device: CPU'), (key, 'prompt: P'))
    assert read_params(path, node) == {'device': 'CPU', 'prompt': 'P'}


def test_values_that_reach_no_section_are_pointed_out(tmp_path, caplog):
    (path := tmp_path / 'p.yaml').write_text('/**:\n  ros__parameters:\n    rotation:\xa090\n')
    with pytest.raises(InputError, match=r'line 3.*plain space'):
        read_params(path)
    path.write_text('/**: {ros__parameters: {prompt: P}}\nvlm: {ros_parameters: {rotation: 90}}')
    assert read_params(path) == {'prompt': 'P'}
    assert 'line 2: ignored' in caplog.text


BOMB = 'a0: &a0 [x, x]\n' + ''.join(f'a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n' for n in range(40))


@pytest.mark.parametrize('text', ['[' * 1000 + ']' * 1000, 'a: &a {b: *a}', BOMB], ids=range(3))
def test_a_file_past_the_limits_is_refused(tmp_path, text):
    (tmp_path / 'p.yaml').write_text(text)
    with pytest.raises(InputError, match='past the limit'):
        read_params(tmp_path / 'p.yaml')


def test_a_list_that_is_indented_too_little_is_pointed_out(tmp_path, caplog):
    file = tmp_path / 'p.yaml'
    file.write_text('vlm:\n  ros__parameters:\n    prompt: P\n  check_names: [door]\n')
    assert read_params(file) == {'prompt': 'P'}
    assert 'line 4: ignored' in caplog.text
