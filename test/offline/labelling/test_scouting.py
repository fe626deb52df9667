"""With the real scout."""

import time

import pytest

from support.pictures import photo, settings_of
from support.recordings import START, write_bag
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.models.store import find_scout
from vlm_genai_ros.offline.labelling.opening import open_session
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.embeddings import Embeddings
from vlm_genai_ros.offline.recordings.recording import Recording

CAT_AT = 55


@pytest.fixture(scope='module')
def scout():
    return str(find_scout(''))


@pytest.fixture
def recording(scout, tmp_path):
    """A minute of coffee, with one frame of a cat."""
    cat, coffee = (resize(photo(name), (160, 120)) for name in ('cat', 'coffee'))
    frames = [('/image', START + i * SECOND, cat if i == CAT_AT else coffee) for i in range(60)]
    values = {'check_names': '[cat]', 'checks.cat.question': 'Is there a cat?'}
    settings = settings_of(scout_model=scout, **values)
    return Recording(str(write_bag(tmp_path / 'bag', frames)), settings)


def state_once(session, words):
    deadline = time.monotonic() + 300
    while words not in (state := session.state('cat', [], []))['choosing']:
        assert time.monotonic() < deadline, state['choosing']
        time.sleep(0.1)
    return session.state('cat', [], [])


def test_the_rare_frame_comes_first_and_teach_embeds_nothing_again(recording, tmp_path):
    with open_session([recording.given], recording.settings, tmp_path / 'labels.csv') as session:
        assert state_once(session, 'picks the frames')['offers'][0] == (0, CAT_AT)
        session.workbook.answer('cat', 0, range(CAT_AT, CAT_AT + 1), 'yes')
        asked = []
        for _ in range(26):
            offers = session.state('cat', [], [])['offers']
            asked.append(index := offers[0][1])
            session.workbook.answer('cat', 0, range(index, index + 1), 'no')
        assert len({CAT_AT, *asked}) == 27
        assert 'picks the frames' in session.state('cat', [], [])['choosing']
    encoder = CachedEncoder(recording.settings)
    assert len(Embeddings(encoder).embed(recording.sample())) == 60 and not encoder.loaded


def test_a_scout_that_fails_leaves_even_spacing_and_says_why(recording, tmp_path, monkeypatch):
    monkeypatch.setattr(CachedEncoder, 'embed_texts', lambda *_: 1 / 0)
    with open_session([recording.given], recording.settings, tmp_path / 'labels.csv') as session:
        state_once(session, 'The scout failed. ZeroDivisionError')
        while session.state('cat', [], [])['read'] < 1:
            time.sleep(0.05)
        assert session.state('cat', [], [])['offers'][0] == (0, 29)
