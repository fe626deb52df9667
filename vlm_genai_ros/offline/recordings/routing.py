"""Finds the topics of a source that the settings mean: of cameras, depth, poses and TF."""

import logging
from collections.abc import Collection

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources.messages import DEPTH_TYPES, POSE_TYPES, TF_TYPES, base_topic
from vlm_genai_ros.sources.opening import choose_topic, list_topics, matching_topics
from vlm_genai_ros.sources.source import Bag, Source

_log = logging.getLogger(__name__)


def camera_topics(
    name: str, source: Source, settings: Settings, wanted: str | None
) -> dict[str, str]:
    """Return the topic of each camera that the source has frames for."""
    cameras = settings.active_cameras()
    named = (camera.depth_topic for camera in cameras.values() if camera.depth_topic)
    bases = {base_topic(topic) for own in named for topic in matching_topics(own, source.topics)}
    depths = [topic for topic in source.topics if base_topic(topic) in bases]
    if '' in cameras or '' in source.topics:
        return dict.fromkeys(cameras, choose_topic(source, wanted, depths))
    routes = {}
    for camera in cameras.values():
        found = matching_topics(camera.subscribed_topic, source.topics)
        found = found or matching_topics(camera.topic, source.topics)
        if len(found := [topic for topic in found if topic not in depths] or found) == 1:
            routes[camera.name] = found[0]
        elif not wanted:
            _log.warning('%s has no one topic %s for camera %s.', name, camera.topic, camera.name)
    if wanted:
        topic = choose_topic(source, wanted, depths)
        routes = {
            each: topic for each in cameras if routes.get(each) == topic or len(cameras) == 1
        }
    if not routes:
        raise InputError(
            f'No cameras.<name>.topic matches {wanted or "the bag"}. '
            f'{name} has:{list_topics(source)}'
        )
    return routes


def depth_topic(name: str, bag: Bag | None, wanted: str) -> str:
    """Return the bag's topic that a `depth_topic` means."""
    if not bag:
        raise InputError(f'depth_topic is {wanted}, but {name} is no bag, so it has no depth.')
    usable = [topic for topic, kind in bag.types.items() if kind in DEPTH_TYPES]
    # The plain `compressed` beside a `compressedDepth` is usually empty, or a JPEG.
    best = [topic for topic in usable if f'{topic}Depth' not in usable]
    if len(found := matching_topics(wanted, best) or matching_topics(wanted, usable)) == 1:
        return found[0]
    other = next((bag.types[topic] for topic in matching_topics(wanted, bag.types)), '')
    problem = f'is {other}' if other and not found else 'is not one topic'
    raise InputError(
        f'depth_topic {wanted} {problem} in {name}. Its image topics: {", ".join(usable)}.'
    )


def tf_topics(bag: Bag, ending: str, images: Collection[str]) -> list[str]:
    """Return the cameras' `tf` or `tf_static`: that of their nearest namespace, or the only one.

    If that leaves several, they are of different robots, whose frames have the same names.
    """
    topics = [topic for topic, kind in bag.types.items() if kind in TF_TYPES]
    chosen = set()
    for image in images:
        above = [t for t in topics if _rooted(image).startswith(_rooted(t).rpartition('tf')[0])]
        own = [topic for topic in above or topics if topic.endswith(ending)]
        chosen.update(sorted(own, key=len)[-1:] if above else own)
    return sorted(chosen)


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


def _rooted(topic: str) -> str:
    return '/' + topic.lstrip('/')
