"""Finds the topics of a source that the settings mean: each camera's, and that of the poses."""

import logging

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources.messages import POSE_TYPES
from vlm_genai_ros.sources.opening import choose_topic, list_topics, matching_topics
from vlm_genai_ros.sources.source import Bag, Source

_log = logging.getLogger(__name__)


def camera_topics(
    name: str, source: Source, settings: Settings, wanted: str | None
) -> dict[str, str]:
    """Return the topic of each camera that the source has frames for."""
    cameras = settings.active_cameras()
    if '' in cameras or '' in source.topics:
        return dict.fromkeys(cameras, choose_topic(source, wanted))
    routes = {}
    for camera in cameras.values():
        found = matching_topics(camera.subscribed_topic, source.topics)
        if len(found := found or matching_topics(camera.topic, source.topics)) == 1:
            routes[camera.name] = found[0]
        elif not wanted:
            _log.warning('%s has no one topic %s for camera %s.', name, camera.topic, camera.name)
    if wanted:
        topic = choose_topic(source, wanted)
        routes = {
            each: topic for each in cameras if routes.get(each) == topic or len(cameras) == 1
        }
    if not routes:
        raise InputError(
            f'No cameras.<name>.topic matches {wanted or "the bag"}. '
            f'{name} has:{list_topics(source)}'
        )
    return routes


def pose_topic(name: str, source: Source, wanted: str) -> str:
    """Return the source's topic that `pose_topic` means, or nothing."""
    if not wanted:
        return ''
    types = source.types if isinstance(source, Bag) else {}
    usable = [topic for topic, kind in types.items() if kind in POSE_TYPES]
    hint = f' Its pose topics: {", ".join(usable)}.' if usable else ''
    found = matching_topics(wanted, types)
    if len(found) > 1:
        raise InputError(f'In {name}, pose_topic could be {" or ".join(found)}.')
    if not found:
        _log.warning('%s has no topic %s, so it gives no poses.%s', name, wanted, hint)
        return ''
    if found[0] not in usable:
        raise InputError(
            f'pose_topic {found[0]} is {types[found[0]]} in {name}. It must be '
            f'Odometry, PoseStamped or PoseWithCovarianceStamped.{hint}'
        )
    return found[0]
