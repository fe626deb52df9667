"""The exporter's environments, with real pip and a folder of made-up wheels as its only index.

`test/families` runs the real exporter.
"""

import json
import shutil
import sys
import zipfile
from importlib.metadata import version
from types import SimpleNamespace

import huggingface_hub
import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models import exporter, exporter_needs
from vlm_genai_ros.models import prepare as preparing
from vlm_genai_ros.models.exporter_needs import Needs
from vlm_genai_ros.models.store import LANGUAGE_MODEL

# It writes down how it was run, in place of a model.
PROGRAM = f"""
import importlib.util, json, os, pathlib, signal, sys
import transformers
if 'huge' in sys.argv[4]:
    os.kill(os.getpid(), signal.SIGKILL)
print('Tracing')
facts = dict(
    arguments=sys.argv[1:],
    transformers=transformers.VERSION,
    sees_ours=bool(importlib.util.find_spec('ours')),
)
pathlib.Path(sys.argv[-1], '{LANGUAGE_MODEL}').write_text(json.dumps(facts))
"""


def write_wheel(folder, name, release, files):
    info = f'{name}-{release}.dist-info'
    files = files | {
        f'{info}/METADATA': f'Metadata-Version: 2.1\nName: {name}\nVersion: {release}\n',
        f'{info}/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
        f'{info}/RECORD': '',
    }
    with zipfile.ZipFile(folder / f'{name}-{release}-py3-none-any.whl', 'w') as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    folder = tmp_path / 'wheels'
    folder.mkdir()
    write_wheel(folder, 'optimum', '1', {'optimum/commands/optimum_cli.py': PROGRAM})
    for release in ('4', '5'):
        write_wheel(folder, 'transformers', release, {'transformers.py': f'VERSION = {release}'})
    monkeypatch.setenv('PIP_NO_INDEX', '1')
    monkeypatch.setenv('PIP_FIND_LINKS', str(folder))
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('PATH', str(tmp_path))
    monkeypatch.setattr(exporter, 'COMMON', ('optimum==1', 'transformers==5'))
    monkeypatch.setattr(exporter, 'PYTHONS', (f'3.{sys.version_info.minor}',))
    monkeypatch.setitem(exporter_needs._NEEDS, 'phi4mm', Needs(('transformers==4',), True))
    return folder


def model_of(folder, model_type):
    folder.mkdir()
    (folder / 'config.json').write_text(json.dumps({'model_type': model_type}))
    return str(folder)


def facts_of(folder):
    return json.loads((folder / LANGUAGE_MODEL).read_text())


def test_each_family_gets_its_transformers_and_ours_stays(tmp_path, wheels, monkeypatch, cli):
    ours = version('transformers')
    (tmp_path / 'ours.py').touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('PYTHONPATH', str(tmp_path))
    monkeypatch.setenv('PIP_TARGET', str(tmp_path / 'elsewhere'))
    phi = model_of(tmp_path / 'my phi', 'phi4mm')
    first = cli('prepare', phi, '--trust-remote-code', '--output', tmp_path / 'a')
    assert first.stdout == f'{tmp_path / "a"}\n'
    steps = ['Will install the exporter', 'Will install transformers==4', 'Processing', 'Tracing']
    places = [first.stderr.index(step) for step in steps]
    assert places == sorted(places)
    facts = facts_of(tmp_path / 'a')
    assert (facts['transformers'], facts['sees_ours']) == (4, False)
    assert facts['arguments'][-4:-1] == ['--weight-format', 'int8', '--trust-remote-code']

    shutil.rmtree(wheels)
    second = cli('prepare', model_of(tmp_path / 'qwen', 'qwen3_vl'), '--output', tmp_path / 'b')
    assert 'install' not in second.stderr.replace(str(tmp_path), '')
    assert facts_of(tmp_path / 'b')['transformers'] == 5
    assert '--trust-remote-code' not in facts_of(tmp_path / 'b')['arguments']
    (tmp_path / 'cache').rename(tmp_path / 'moved')
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'moved'))
    again = preparing.prepare(phi, tmp_path / 'again', trust_remote_code=True)
    assert facts_of(again)['transformers'] == 4
    assert version('transformers') == ours
    assert not (tmp_path / 'elsewhere').exists()

    with pytest.raises(InputError, match='lack of memory'):
        preparing.prepare(model_of(tmp_path / 'huge', 'gemma3'), tmp_path / 'c')
    assert not (tmp_path / 'c').exists()


def test_a_failed_or_interrupted_install_is_made_anew(tmp_path, wheels):
    source = model_of(tmp_path / 'qwen', 'qwen3_vl')
    folder = exporter.environment_for('qwen3_vl').folder
    away = wheels.rename(tmp_path / 'away')
    with pytest.raises(InputError, match='pip failed'):
        preparing.prepare(source, tmp_path / 'out')
    assert not folder.exists()
    away.rename(wheels)
    (folder / 'bin').mkdir(parents=True)
    (folder / 'bin/python').touch()
    assert facts_of(preparing.prepare(source, tmp_path / 'out'))['transformers'] == 5


def test_without_a_python_for_it_the_users_exporter_runs_or_is_advised(tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, 'PYTHONS', ('3.98', '3.99'))
    source = model_of(tmp_path / 'my model', 'phi4mm')
    advice = r"(?s)Python 3.98 to.*transformers==4.*export openvino --model '.*my model'"
    with pytest.raises(InputError, match=advice):
        preparing.prepare(source, tmp_path / 'out', trust_remote_code=True)
    program = tmp_path / 'optimum-cli'
    program.write_text(f'#!/bin/sh\nfor last; do :; done\necho "$@" > "$last/{LANGUAGE_MODEL}"\n')
    program.chmod(0o755)
    folder = preparing.prepare(source, tmp_path / 'out', trust_remote_code=True)
    assert '--weight-format int8 --trust-remote-code' in (folder / LANGUAGE_MODEL).read_text()


@pytest.mark.parametrize(
    ('model_type', 'advice'),
    [
        ('phi4mm', 'add --trust-remote-code'),
        ('phi4_multimodal', 'microsoft/Phi-4-multimodal-instruct'),
        ('internvl', 'OpenGVLab/InternVL3'),
    ],
)
def test_what_must_fail_is_refused_before_anything_is_installed(tmp_path, model_type, advice):
    with pytest.raises(InputError, match=advice):
        preparing.prepare(model_of(tmp_path / 'model', model_type), tmp_path / 'out')
    assert not list(tmp_path.glob('cache/*/exporters'))


@pytest.mark.parametrize(('is_told', 'amount'), [(True, ', 7.5 GB,'), (False, '')])
def test_the_weights_are_named_before_any_download(tmp_path, monkeypatch, is_told, amount):
    def model_info(hub_id, files_metadata):
        if not is_told:
            raise OSError('A mirror need not list files.')
        sizes = {'1.safetensors': 4e9, '2.safetensors': 3.5e9, 'demo.mp4': 1e9}
        files = [SimpleNamespace(rfilename=name, size=size) for name, size in sizes.items()]
        return SimpleNamespace(siblings=files)

    model_of(tmp_path / 'config', 'gemma3')
    monkeypatch.setattr(preparing, 'download', lambda *_: tmp_path / 'config')
    monkeypatch.setattr(huggingface_hub, 'model_info', model_info)
    monkeypatch.setattr(exporter, 'PYTHONS', ('3.99',))
    steps = []
    with pytest.raises(InputError, match='cannot be installed'):
        preparing.prepare('some/gemma', tmp_path / 'out', report=steps.append)
    assert steps[1].startswith(f'Will download the weights of some/gemma{amount} to')
