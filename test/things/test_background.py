import threading

import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.things import background


def test_a_job_that_hangs_is_refused_while_the_caller_goes_on_with_its_work(monkeypatch):
    monkeypatch.setattr(background, '_PATIENCE', 0.3)
    release = threading.Event()
    with pytest.raises(InputError, match='Checking prompt_path took over'):
        background.in_time('prompt_path', release.wait)
    monkeypatch.undo()
    assert background.in_time('it', release.wait, meanwhile=release.set)
