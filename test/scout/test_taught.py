import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pictures import ROOT, frame, settings_of, solid
from support.scenes import CAT, scene
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.scout import taught_file as files
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.scout.taught_file import read_taught, to_bytes

STORED = ROOT / 'test/stored/cat_v1.taught'


def settings_with(path, **values):
    return settings_of(**{**CAT, 'checks__cat__taught': str(path), **values})


def test_a_version_1_file_answers_and_doubts_what_it_has_never_seen():
    settings = settings_with(STORED)
    scout, camera = make_scout(settings), settings.active_cameras()['']

    def answer(rgb, camera=camera):
        entry = scout.look(frame(0, rgb), camera).answers['cat']
        return entry.answer, entry.doubt

    assert [answer(scene(name, 40)) for name in ('cat', 'rocket')] == [('yes', None), ('no', None)]
    assert answer(solid('red')) == ('unknown', 'unfamiliar')
    alone = settings_with(STORED, checks__cat__second_opinion=False).active_cameras()['']
    assert answer(solid('red'), alone) == ('no', None)
    assert answer(np.zeros((48, 64, 3), np.uint8), alone) == ('unknown', None)


@pytest.mark.parametrize(
    ('values', 'words'),
    [
        ({'checks__cat__question': 'A dog?'}, r"question 'Is there a cat\?', not 'A dog\?'"),
        ({'checks__cat__choices': ['a', 'b']}, r"answers \['no', 'yes'\], not \['a', 'b'\]"),
        ({'checks__cat__region': [0, 0, 1, 0.5]}, r'region \[\], not'),
    ],
)
def test_another_check_is_refused_by_name(values, words):
    with pytest.raises(InputError, match=rf'checks\.cat\.taught.*{words}'):
        make_scout(settings_with(STORED, **values))


def test_another_scout_is_refused_by_name(tmp_path):
    other = replace(read_taught(STORED), scout='some/other', fingerprint='f-192x112')
    (tmp_path / 'x').write_bytes(to_bytes(other))
    with pytest.raises(InputError, match=r'scout some/other \(f-192x112\).*siglip2.*288x160'):
        make_scout(settings_with(tmp_path / 'x'))


def test_a_file_is_read_again_only_when_its_parameter_is_set(tmp_path):
    (path := tmp_path / 'x').write_bytes(STORED.read_bytes())
    before = make_scout(settings := settings_with(path))
    path.unlink()
    assert make_scout(settings, before, ['prompt']).encoder is before.encoder
    with pytest.raises(InputError, match='no file'):
        make_scout(settings, before, ['checks.cat.taught'])


def test_what_is_no_taught_file_is_refused(tmp_path, monkeypatch):
    good = read_taught(STORED)
    contents = [
        (b'', 'damaged'),
        (pickle.dumps(good), 'damaged'),
        (bytes(5 << 20), 'over 4 MiB'),
        (to_bytes(replace(good, sure_from=float('nan'))), 'no number'),
        (to_bytes(replace(good, landmarks=good.landmarks[:0])), 'do not fit'),
        (to_bytes(replace(good, answers=('a', 'b', 'c'))), 'do not fit'),
    ]
    with monkeypatch.context() as later:
        later.setattr(files, 'VERSION', 4)
        contents.append((to_bytes(good), 'version 4. Upgrade'))
    for content, words in contents:
        (tmp_path / 'x').write_bytes(content)
        with pytest.raises(InputError, match=words):
            read_taught(tmp_path / 'x')


@given(
    st.one_of(st.integers(0, 800), st.integers(0, 60_000)), st.binary(max_size=4), st.booleans()
)
def test_any_damage_gives_the_same_check_or_a_clear_error(tmp_path_factory, place, junk, cut):
    content, path = STORED.read_bytes(), tmp_path_factory.getbasetemp() / 'damaged.taught'
    path.write_bytes(content[:place] + junk + (b'' if cut else content[place + len(junk) :]))
    try:
        assert to_bytes(read_taught(path)) == to_bytes(read_taught(STORED))
    except InputError as error:
        assert str(path) in str(error)
