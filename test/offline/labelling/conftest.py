import time
from contextlib import ExitStack

import pytest

from support.labelling import chromium
from support.pictures import settings_of
from vlm_genai_ros.offline.labelling.opening import open_session


@pytest.fixture(autouse=True)
def _no_scout(monkeypatch, tmp_path):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))


@pytest.fixture(scope='module')
def running():
    with chromium() as started:
        yield started


@pytest.fixture
def browser(running):
    yield running
    for context in running.contexts:
        context.close()


@pytest.fixture
def labels(tmp_path):
    return tmp_path / 'labels.csv'


@pytest.fixture
def start(tmp_path):
    """Return a function that reads sources whole, and gives their session on labels.csv."""
    with ExitStack() as stack:

        def make(*sources, **values):
            red = {'check_names': '[red]', 'checks.red.question': 'Is it red?'}
            settings = settings_of(**(red | values))
            opened = open_session([*map(str, sources)], settings, tmp_path / 'labels.csv')
            session = stack.enter_context(opened)
            while session.state('', [], [])['read'] < 1:
                time.sleep(0.02)
            return session

        yield make
