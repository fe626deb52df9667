"""The real scout."""

import shutil

import numpy as np
import pytest

from support.pictures import frame, settings_of
from support.scenes import scene
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.models import store
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.scout.encoder import Encoder, text_score, view_of

NAMES = ('cat', 'coffee', 'rocket')


@pytest.fixture(scope='module')
def encoder():
    return Encoder(settings_of())


def embed(encoder, rgb, rotation=0):
    return encoder.embed(encoder.picture(frame(0, rgb), rotation))


def test_the_text_score_ranks_pictures_and_honours_a_region_of_the_turned_picture(encoder):
    texts = encoder.embed_texts([f'Is there a {name}?' for name in NAMES])
    embeddings = np.array([embed(encoder, scene(name)) for name in NAMES])
    assert [text_score(embeddings, text).argmax() for text in texts] == [0, 1, 2]
    both = embed(encoder, np.hstack([scene('cat'), scene('rocket')]), rotation=180)
    left, right = (view_of(both, encoder.windows, r) for r in ((0, 0, 0.4, 1), (0.6, 0, 1, 1)))
    assert text_score(right, texts[0]) > text_score(left, texts[0]) + 0.03
    assert len(view_of(both, encoder.windows, (0.5, 0.5, 0.501, 0.501))) == 2


def test_a_missing_scout_names_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
    with pytest.raises(InputError, match=r'Run: vlm-genai prepare scout$'):
        Encoder(settings_of())
    with pytest.raises(InputError, match=r'Run: vlm-genai prepare some/scout$'):
        Encoder(settings_of(scout_model='some/scout'))


def test_a_damaged_scout_names_the_fix(encoder, tmp_path):
    for name in (store.SCOUT_FACTS, store.SCOUT_MODEL):
        shutil.copy(encoder.folder / name, tmp_path)
    damaged = Encoder(settings_of(scout_model=str(tmp_path)))
    for use in (lambda: embed(damaged, scene('cat')), lambda: damaged.embed_texts(['cat'])):
        with pytest.raises(BackendError, match=r'damaged.*prepare scout'):
            use()


def test_the_cache_spares_the_model_and_a_broken_one_costs_only_time(
    encoder, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(
        'vlm_genai_ros.offline.recordings.embedding_cache.cache_root', lambda: tmp_path
    )

    def cached():
        made = CachedEncoder(settings_of())
        return made, embed(made, scene('cat'))

    (first, computed), (second, stored) = cached(), cached()
    assert (first.loaded, second.loaded, second.seconds) == (True, False, first.seconds)
    assert np.array_equal(computed, stored)
    first.close()
    second.close()
    (tmp_path / 'embeddings-1.sqlite').write_bytes(b'junk' * 9999)
    assert np.array_equal(cached()[1], computed)
    assert caplog.text.count('works without it') == 1
