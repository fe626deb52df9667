"""What an earlier release stored still opens. The files in `stored` never change."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import yaml

from support.pictures import ROOT, ask, settings_of, solid
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.models.store import LANGUAGE_MODEL, MANIFEST, find_model
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.reading import NO_TIME, Label, read_labels
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.settings.configuration import at_startup, flatten
from vlm_genai_ros.settings.params_file import read_params

STORED = ROOT / 'test/stored'


def test_parameters_v1():
    loaded = flatten(at_startup(read_params(STORED / 'params_v1.yaml')))
    written = yaml.safe_load((STORED / 'params_v1.yaml').read_text())['/**']['ros__parameters']
    for name, value in (written | {'http_timeout': 5000}).items():
        assert loaded[name] == (tuple(value) if isinstance(value, list) else value)


def test_labels_v1():
    expected = Label(0, 65.5, 'door', 'yes', 'run1', '/front/image', 3)
    assert read_labels(STORED / 'labels_v1.csv') == [expected]


def test_labels_v1_with_files_and_uses():
    assert read_labels(STORED / 'labels_v1_files.csv') == [
        Label(3, 3, 'door', 'no', '=walk', '', 3, 'score', 'f3.png'),
        Label(NO_TIME, NO_TIME, 'door', 'yes', '', '', 4, 'teach', 'f9.png'),
    ]


@pytest.mark.parametrize('name', ['colours.boxes.csv', 'colours.coco.json'])
def test_labels_with_boxes(name):
    settings = settings_of(check_names=['red'], checks__red__question='Red?')
    labels = LabelSet.open([STORED / name], [str(STORED / 'colours')], settings)
    assert [(x.start, x.answer, x.box) for x in labels.about('red')] == [
        (0, 'yes', (0, 0, 0.5, 0.5)),
        (0, 'yes', (0.5, 0.25, 0.75, 1)),
        (1, 'no', None),
        (2, 'no', None),
    ]


def test_prepared_model_v1(tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
    folder = tmp_path / 'vlm_genai_ros/models/owner--model'
    folder.mkdir(parents=True)
    shutil.copy(STORED / 'manifest_v1.json', folder / MANIFEST)
    (folder / LANGUAGE_MODEL).touch()
    assert find_model('owner/model') == prepare('owner/model') == folder


def test_cache_v1_and_a_newer_one(tmp_path, server, connect):
    backend, path = connect(), tmp_path / 'cache.sqlite'
    backend.identity = 'a model'
    with closing(sqlite3.connect(path)) as database:
        database.executescript((STORED / 'cache_v1.sql').read_text())
        with closing(Cached(backend, path, settings_of())) as cached:
            reply = ask(cached, [solid('red')])
        assert (reply.text, reply.confidence, reply.tokens) == ('red', 0.5, [{'red': 0.5}])
        assert server.count == 0
        database.execute('PRAGMA user_version = 3')
    with pytest.raises(InputError, match='newer release'):
        Cached(backend, path, settings_of())
