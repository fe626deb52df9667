import pytest

from support.pictures import settings_of
from vlm_genai_ros.settings.configuration import changed, flatten, remarks_on_change, typed_value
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


def remarks(*steps):
    settings, texts = settings_of(**BASE), []
    for step in steps:
        after = changed(settings, step)
        texts += remarks_on_change(settings, after)
        settings = after
    return ' '.join(texts)


@pytest.mark.parametrize(
    'steps',
    [
        [{'checks.person.question': 'Q'}, {'checks.person.confirm': 2}, {'check_names': 'person'}],
        [{'cameras.mast.topic': '/mast'}, {'camera_names': ['front', 'Rear', 'mast']}],
        [{'http_server_url': 'http://127.0.0.1:9/v1'}, {'backend': 'openai-http'}],
    ],
)
def test_setting_up_and_then_switching_on_gives_no_warning(steps):
    assert remarks(*steps) == ''


@pytest.mark.parametrize(
    ('step', 'words'),
    [
        ({'check_names': ['chair', 'door']}, 'The check door needs checks.door.question.'),
        ({'checks.chair.question': ''}, 'The check chair needs checks.chair.question.'),
        ({'checks.chiar.question': 'Reworded?'}, 'Did you mean chair?'),
        ({'checks.door.threshold': 0.9}, 'checks.door.threshold has no effect'),
    ],
)
def test_a_mistake_while_running_is_named_once(step, words):
    assert remarks(step, {'frame_rate': 2}).count(words) == 1


def test_settings_of_the_other_backend_are_pointed_out_at_the_start(caplog):
    url = {'http_server_url': 'http://127.0.0.1:9/v1'}
    server = {**url, 'backend': 'openai-http', 'model_path': 'm', 'pipeline_config': 'A=b'}
    settings_of(**server, local_fallback=True)
    assert not caplog.text
    settings_of(**url)
    assert 'http_server_url has no effect' in caplog.text
    settings_of(**server)
    assert 'pipeline_config has no effect' in caplog.text
