import json
import subprocess
import sys
import time

import pytest

from support.pictures import photo
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models import prepare as preparing
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.models.store import (
    LANGUAGE_MODEL,
    MANIFEST,
    SCOUT_LOCATOR,
    SCOUT_MODEL,
    find_model,
)
from vlm_genai_ros.settings.fields import DEFAULT_MODEL

SMALL = 'HuggingFaceTB/SmolVLM-256M-Instruct'


def bare_answer(folder):
    pipeline = import_quietly('openvino_genai').VLMPipeline(str(folder), 'CPU')
    cat = import_quietly('openvino').Tensor(photo('cat'))
    return pipeline.generate('What animal is this?', images=[cat], max_new_tokens=20).texts[0]


def test_the_default_model_is_8_bit_and_a_second_prepare_needs_no_network(
    cli_process, monkeypatch
):
    monkeypatch.setenv('HF_HUB_OFFLINE', '1')
    folder = find_model('')
    assert cli_process('prepare').stdout.splitlines()[-1] == str(folder.resolve())
    assert sum(file.stat().st_size for file in folder.iterdir()) < 600e6


@pytest.mark.real_model
def test_a_killed_prepare_leaves_no_model_and_the_next_one_works_in_a_bare_pipeline(cli, tmp_path):
    target = tmp_path / 'model'
    arguments = ['prepare', SMALL, '--size', '448x320', '--weights', 'int4', '--output', target]
    with subprocess.Popen([sys.executable, '-m', 'vlm_genai_ros', *arguments]) as process:
        while not list(tmp_path.glob('*/*.bin')) and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert not target.exists()
    assert cli(*arguments).stdout.splitlines()[-1] == str(target)
    assert list(tmp_path.iterdir()) == [target]
    assert 'cat' in bare_answer(target).lower()
    core, key = import_quietly('openvino').Core(), 'DYNAMIC_QUANTIZATION_GROUP_SIZE'
    encoder = target / 'openvino_vision_embeddings_model.xml'
    assert core.compile_model(encoder, 'CPU').get_property(key) == 128
    assert core.compile_model(encoder, 'CPU', {key: '32'}).get_property(key) == 32


def test_a_size_that_the_model_cannot_take(tmp_path):
    with pytest.raises(InputError, match='multiples of 64'):
        preparing.prepare(DEFAULT_MODEL, tmp_path / 'model', size=(500, 500))
    assert not list(tmp_path.iterdir())


def test_a_folder_with_other_files_is_never_replaced(tmp_path):
    (tmp_path / 'mine.txt').write_text('mine')
    with pytest.raises(InputError, match='holds something else'):
        preparing.prepare(DEFAULT_MODEL, tmp_path)
    assert (tmp_path / 'mine.txt').read_text() == 'mine'


def test_an_openvino_repository_is_taken_as_it_is(tmp_path, monkeypatch):
    def download(hub_id, patterns, folder=None):
        folder = folder or tmp_path
        (folder / 'config.json').write_text('{"model_type": "qwen2_vl"}')
        (folder / LANGUAGE_MODEL).write_text(hub_id)
        return folder

    monkeypatch.setattr(preparing, 'download', download)
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    with pytest.raises(InputError, match='vlm-genai prepare some/model-ov'):
        find_model('some/model-ov')
    folder = preparing.prepare('some/model-ov')
    assert (find_model('some/model-ov') / LANGUAGE_MODEL).read_text() == 'some/model-ov'
    (folder / MANIFEST).write_text(json.dumps({'schema': 2}))
    with pytest.raises(InputError, match='newer release'):
        find_model('some/model-ov')


@pytest.mark.parametrize('error', [InputError('No network.'), PermissionError('Read-only.')])
def test_an_earlier_locator_stays_if_it_cannot_be_renewed(error, tmp_path, monkeypatch):
    def fail(*arguments):
        raise error

    converter = import_quietly('vlm_genai_ros.models.dinov2')
    monkeypatch.setattr(converter, 'add_locator', fail)
    monkeypatch.setattr(preparing, 'download_checkpoint', lambda name: tmp_path)
    (tmp_path / SCOUT_MODEL).touch()
    with pytest.raises(type(error)):
        preparing.prepare(str(tmp_path))
    (tmp_path / SCOUT_LOCATOR).write_text('<net name="scout_locator"/>')
    steps = []
    assert preparing.prepare(str(tmp_path), report=steps.append) == tmp_path
    assert str(error) in steps[-1]
