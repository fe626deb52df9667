"""The scout of an offline run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.scout.scout import LocalScout, make_scout
from vlm_genai_ros.settings.fields import Settings


@contextmanager
def open_scout(settings: Settings) -> Iterator[LocalScout | None]:
    """Yield the scout that the checks need, if any, on the embedding cache. It loads when used."""
    if not settings.scouted_checks():
        yield None
        return
    with closing(CachedEncoder(settings)) as encoder:
        yield make_scout(settings, encoder=encoder)
