import resource
import sqlite3
from contextlib import closing

import pytest

from support.pictures import ask, settings_of, solid
from support.rig import FakeModel
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.wrappers import TaskBackend
from vlm_genai_ros.pipeline.answering.backend import Reply


def ask_many(path, count=60):
    with closing(Cached(FakeModel(settings_of()), path, settings_of())) as cached:
        texts = {ask(cached, [solid('red')], f'{n}?').text for n in range(count)}
    assert texts == {'Yes'}
    return cached


@pytest.mark.parametrize('page', [1, 2, 3, 4])
def test_a_zeroed_page_costs_time_and_no_answer(tmp_path, page):
    path = tmp_path / 'cache.sqlite'
    assert ask_many(path).warnings == []
    with path.open('r+b') as file:
        file.seek(4096 * page)
        file.write(bytes(4096))
    assert f'{path} is damaged' in ask_many(path).warnings[0]


@pytest.mark.parametrize('value', ['{"te', '[]', '{}', None])
def test_a_damaged_reply_is_asked_for_again_and_mended(tmp_path, value):
    path = tmp_path / 'cache.sqlite'
    ask_many(path, 1)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute('UPDATE replies SET reply = ?', (value,))
    assert [ask_many(path, 1).misses for _ in range(2)] == [1, 0]


def test_a_cache_that_cannot_grow(tmp_path):
    path = tmp_path / 'cache.sqlite'
    ask_many(path, 1)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 4096, before[1]))
    try:
        cached = ask_many(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert f'{path} could not keep' in cached.warnings[0]


def test_a_question_that_shared_a_vision_pass_costs_it_when_asked_alone(tmp_path):
    model = FakeModel(settings_of())
    model.replies = [
        Reply('Yes', metrics={'generate_duration_mean': ms, 'vision_encoding_duration_mean': part})
        for ms, part in ((2200, 2000), (300, 0))
    ]
    with closing(Cached(model, tmp_path / 'cache.sqlite', settings_of())) as cached:
        both, alone = TaskBackend(cached), TaskBackend(cached)
        for backend, prompt in ((both, 'A?'), (both, 'B?'), (alone, 'B?')):
            ask(backend, [solid('red')], prompt)
    assert (both.model_seconds, alone.model_seconds) == (2.5, 2.3)


def test_a_servers_answers_are_asked_again_if_its_model_list_changes(server, connect, tmp_path):
    def asked(**listed):
        server.models = [{'id': 'scripted', **listed}]
        settings = settings_of(**server.parameters)
        with closing(Cached(connect(), tmp_path / 'cache.sqlite', settings)) as cached:
            ask(cached, [solid('red')])
        return cached

    assert (asked(root='/models/a').misses, (again := asked(root='/models/a')).misses) == (1, 0)
    assert '1 answers of scripted are cached, the oldest from 20' in again.warnings[0]
    assert ((changed := asked(root='/models/b')).misses, changed.warnings) == (1, [])
