"""A search of recordings by text, from its arguments to its findings."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.api.results import Search
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.evaluation.feed import feeds_of
from vlm_genai_ros.scout.cache import CachedEncoder
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.teaching.finding import find_moments
from vlm_genai_ros.teaching.findings import SHEET, describe_moments
from vlm_genai_ros.teaching.footage import Footage

_MOST = 500


def search(
    text: str,
    sources: Sequence[str],
    settings: Settings,
    top: int,
    load_model: Callable[[], Backend] | None,
    output: Path | None,
    topic: str | None,
    progress: Progress,
) -> Search:
    """Check all input first, then search. With `load_model`, the model checks each finding."""
    if not text.strip():
        raise InputError('Say what to find, as in: vlm-genai find "a fire extinguisher" run1/')
    if not 1 <= top <= _MOST:
        raise InputError(f'--top must be from 1 to {_MOST}.')
    if output and output.resolve() in (typed_path(source).resolve() for source in sources):
        raise InputError(f'--output would write into the source {output}.')
    feeds = feeds_of(sources, settings, topic)
    with closing(CachedEncoder(settings)) as encoder:
        footages = [Footage(feed, camera, encoder) for feed in feeds for camera in feed.topics]
        backend = load_model() if load_model else None
        if output:
            output.mkdir(parents=True, exist_ok=True)
        (embedding,) = encoder.embed_texts([text])
        for footage in footages:
            with progress(footage.feed.name, footage.feed.expected_frames) as on_frame:
                list(footage.scan(on_frame))
        moments = find_moments(footages, embedding, top)
        with progress('Pictures', len(moments)) as on_moment:
            findings = describe_moments(moments, backend, output, on_moment)
    problems = [finding['error'] for finding in findings if 'error' in finding]
    problems += [str(loss) for feed in feeds for loss in feed.losses]
    problems += [
        f'{each.feed.name}: {each.refused_frames} frames cannot be decoded.'
        for each in footages
        if each.refused_frames
    ]
    return Search(
        [json.loads(json_line(finding)) for finding in findings],
        list(dict.fromkeys(problems)),
        output / SHEET if output and findings else None,
    )
