import pytest

from support.pictures import settings_of
from vlm_genai_ros.settings.configuration import changed, flatten, typed_value
from vlm_genai_ros.settings.unused import unused_settings

BASE = {
    'check_names': ['chair'],
    'checks__chair__question': 'Q',
    'camera_names': ['front', 'Rear'],
}


@pytest.mark.parametrize(
    ('values', 'words', 'is_typo'),
    [
        ({'checks__chiar__threshold': 0.9}, ('checks.chiar.threshold', 'mean chair?'), True),
        ({'checks__chair__cameras': ['front', 'raer']}, ('has raer', 'mean Rear?'), True),
        ({'cameras__fornt__rotation': 0}, ('cameras.fornt.rotation', 'mean front?'), True),
        ({'checks__chairs__question': 'Later?'}, ('not in check_names',), False),
        ({'checks__chair__cameras': ['front', 'mast']}, ('has mast',), False),
    ],
)
def test_a_name_without_effect_is_legal_but_pointed_out(values, words, is_typo, caplog):
    (unused,) = unused_settings(settings_of(**BASE, **values))
    assert all(word in unused.text and word in caplog.text for word in words)
    assert unused.is_typo == is_typo


def test_emptying_unused_settings_leaves_nothing_of_it():
    before = settings_of(**BASE)
    after = changed(changed(before, {'checks.chiar.confirm': 2}), {'checks.chiar.confirm': ''})
    assert (flatten(after), list(unused_settings(after))) == (flatten(before), [])


def test_lists_as_a_launch_file_passes_them():
    assert typed_value('checks.c.choices', '["open, wide", "shut"]') == ('open, wide', 'shut')
    assert typed_value('checks.c.region', '[0.0, 0.5, 1.0, 1.0]') == (0, 0.5, 1, 1)
