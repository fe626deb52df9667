from contextlib import ExitStack, closing

import pytest

from support.pictures import settings_of
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.labelling.choosers import EvenChooser
from vlm_genai_ros.labelling.reels import Reels
from vlm_genai_ros.labelling.session import Session
from vlm_genai_ros.labelling.sheet import Sheet


@pytest.fixture(autouse=True)
def _no_scout(monkeypatch, tmp_path):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))


@pytest.fixture
def start(tmp_path):
    """Return a function that reads sources whole, and gives their session on labels.csv."""
    with ExitStack() as stack:

        def make(*sources, **values):
            red = {'check_names': '[red]', 'checks.red.question': 'Is it red?'}
            settings = settings_of(**(red | values))
            feeds = [Feed(str(source), settings) for source in sources]
            reels = stack.enter_context(closing(Reels(feeds)))
            assert reels.wait(120)
            choices = {name: check.choices for name, check in settings.checks.items()}
            return Session(reels, Sheet(tmp_path / 'labels.csv', choices), EvenChooser())

        yield make
