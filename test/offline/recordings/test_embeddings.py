from contextlib import closing

from support.pictures import settings_of, solid
from support.recordings import write_h264
from vlm_genai_ros.offline.recordings import embeddings
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.recording import Recording


def test_a_list_from_when_files_gave_other_pixels_is_not_trusted(tmp_path, monkeypatch):
    settings = settings_of(prompt='P')
    recording = Recording(str(write_h264(tmp_path / 'v.mp4', [solid('red')])), settings)
    with closing(CachedEncoder(settings)) as encoder:
        with monkeypatch.context() as released:
            released.setattr(embeddings, '_KEYS', 'keys')
            store = embeddings.Embeddings(encoder)
            (frame,) = store.embed(store.sample(recording, lambda: None))
            assert embeddings.Embeddings(encoder).has(frame)
        assert not embeddings.Embeddings(encoder).has(frame)
