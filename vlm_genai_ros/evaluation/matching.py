"""Finds the labels that are about one check on one camera of one source."""

from collections.abc import Sequence
from pathlib import Path

from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import Label, check_named
from vlm_genai_ros.sources.opening import matching_topics


def labels_for(labels: Sequence[Label], feed: Feed, camera: str, check: str) -> list[Label]:
    """Return the labels that fit. One that names no source or topic fits all."""
    return [
        label
        for label in labels
        if check_named(label.check, feed.settings.check_names) == check
        and (not label.source or _names_source(label.source, feed.name))
        and (label.topic in ('', camera) or matching_topics(label.topic, [feed.topics[camera]]))
    ]


def _names_source(given: str, source: str) -> bool:
    given, path = given.replace('\\', '/'), Path(source).resolve()
    parts = Path(given).parts
    return (
        given in (source, path.stem)
        or path.parts[-len(parts) :] == parts
        or Path(given).resolve() == path
    )
