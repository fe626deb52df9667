"""The real locator."""

import shutil
import weakref
from unittest.mock import Mock

import numpy as np
import pytest

from support.pictures import settings_of
from support.scenes import scene
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.models import store
from vlm_genai_ros.models.prepare import download_checkpoint, prepare
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.locator import USUAL_PATCHES, Locator, fitted
from vlm_genai_ros.scout.scout import LocalScout


def cosine(first, second):
    return (first * second).sum(-1).mean() / len(store.LOCATOR_LAYERS)


@pytest.fixture(scope='module')
def in_floats(tmp_path_factory):
    """A scout with a locator that computes in floats, as earlier releases prepared it."""
    folder = tmp_path_factory.mktemp('scout')
    usual = store.find_scout('')
    for name in (store.SCOUT_FACTS, store.MANIFEST, store.SCOUT_MODEL):
        shutil.copy(usual / name, folder)
    (folder / store.SCOUT_MODEL).with_suffix('.bin').touch()
    converter = import_quietly('vlm_genai_ros.models.dinov2')
    converter.add_locator(download_checkpoint(store.LOCATOR), folder, 'fp32')
    file = folder / store.SCOUT_LOCATOR
    file.write_text(file.read_text().replace('scout_locator_2', 'scout_locator'))
    return folder


@pytest.mark.parametrize('name', ['cat', 'coffee', 'rocket'])
def test_integers_give_nearly_the_features_of_floats_also_in_murky_water(in_floats, name):
    exact = Encoder(settings_of(scout_model=str(in_floats))).locator
    quick = Encoder(settings_of()).locator
    clear = fitted(scene(name))
    murky = (0.2 * clear + (20, 120, 130)).astype(np.uint8)
    for rgb in (clear, murky):
        assert cosine(exact.features(rgb), quick.features(rgb)) > 0.98


def test_prepare_renews_an_earlier_locator_once_and_its_sightings_are_not_reused(
    in_floats, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        'vlm_genai_ros.offline.recordings.embedding_cache.cache_root', lambda: tmp_path
    )
    folder = shutil.copytree(in_floats, tmp_path / 'scout')
    topics = []
    monkeypatch.setattr(CachedEncoder, 'remember', lambda _, topic, value: topics.append(topic))
    steps = []
    for _ in range(2):
        CachedEncoder(settings_of(scout_model=str(folder))).locate(fitted(scene('cat')), [])
        prepare(str(folder), report=steps.append)
    assert steps == ['Converting the locator']
    assert 'FakeQuantize' in (folder / store.SCOUT_LOCATOR).read_text()
    assert topics[0] != topics[1]


def test_pictures_of_many_shapes_take_only_a_few_compilations_and_give_the_same():
    encoder = Encoder(settings_of())
    shapes = []

    def compile_model(path, shape):
        shapes.append(shape)
        return encoder._compile(path, shape)

    locator = Locator(encoder.folder, compile_model)
    pictures = [fitted(resize(scene('cat'), (width, 300))) for width in range(200, 800, 100)]
    features = [locator.features(rgb) for rgb in pictures * 2]
    assert len({each.shape for each in features}) == 6
    assert len(shapes) == 4 and shapes[-1] is None
    assert cosine(features[-1], encoder.locator.features(pictures[-1])) > 0.995


@pytest.mark.parametrize(('size', 'compilations'), [((640, 360), 1), ((640, 480), 2)])
def test_a_camera_of_any_shape_leaves_one_compiled_locator_in_memory(size, compilations):
    compiled = []

    class Request:
        def infer(self, inputs):
            return [np.zeros((inputs[0].shape[1] // 14, inputs[0].shape[2] // 14))]

    def compile_model(path, shape):
        compiled.append(weakref.ref(request := Request()))
        return request

    locator = Locator(store.find_scout(''), compile_model)
    encoder = Mock(locator=locator)
    taught = Mock(head=None, thing_head=Mock(patches=USUAL_PATCHES))
    LocalScout(settings_of(), encoder, {'c': taught}).load()
    locator.features(fitted(resize(scene('cat'), size)))
    assert len(compiled) == compilations
    assert sum(each() is not None for each in compiled) == 1
