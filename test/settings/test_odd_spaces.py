"""In these files, ~ stands for a no-break space."""

import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.params_file import read_params

START = 'vlm:\n  ros__parameters:\n'


def read(tmp_path, text, space='\u00a0'):
    (file := tmp_path / 'p.yaml').write_text(text.replace('~', space), encoding='utf-8')
    return read_params(file)


@pytest.mark.parametrize(
    ('text', 'line'),
    [
        ('vlm:~\n  ros__parameters:\n    prompt: P\n', 1),
        (START + '    prompt:~P\n    frame_rate: 2\n', 3),
        (START + '    frame_rate: 2\n    prompt:~P', 4),
        (START + '    prompt~: P\n', 3),
        (START + '    prompt: P~# Why\n', 3),
        (START + '    prompt: P\n\n~~~~frame_rate: 2\n', 5),
        (START + '    prompt: |\n~~~~~~P\n', 4),
    ],
)
@pytest.mark.parametrize(('space', 'code'), [('\u00a0', '00A0'), ('\u202f', '202F')])
def test_one_in_the_layout_is_named_with_its_line(tmp_path, text, line, space, code):
    with pytest.raises(InputError, match=rf'line {line}: .* no-break space \(U\+{code}\)'):
        read(tmp_path, text, space)


@pytest.mark.parametrize(
    'value', ['Un~chat~?', '"Un~chat~?" # a~b', 'Un~chat~', 'Un~chat~:~oui', '|\n      Un~chat']
)
def test_values_and_comments_keep_theirs(tmp_path, value):
    assert read(tmp_path, f'#~Mine\n{START}    prompt: {value}')['prompt'][:7] == 'Un\u00a0chat'


def test_a_control_character_is_named_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r'U\+001B from line 3'):
        read(tmp_path, START + '    prompt: P\x1b\n')
