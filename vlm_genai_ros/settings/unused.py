"""Finds settings for a check or camera that is not listed. They are legal, but often a typo."""

from collections.abc import Iterator
from dataclasses import dataclass

from vlm_genai_ros.settings.fields import GROUPS, Settings
from vlm_genai_ros.settings.specs import specs_of
from vlm_genai_ros.settings.values import did_you_mean


@dataclass(frozen=True)
class UnusedSetting:
    """`is_typo`: a listed name is close, and this one has no question or topic of its own."""

    text: str
    is_typo: bool


def unused_settings(settings: Settings) -> Iterator[UnusedSetting]:
    """Yield each name that has no effect, with the nearest one that would."""
    # A check with a question, or a camera with a topic, is set up to be listed later.
    for group, listing, required in (
        ('checks', 'check_names', 'question'),
        ('cameras', 'camera_names', 'topic'),
    ):
        listed = getattr(settings, listing)
        for name, entry in getattr(settings, group).items():
            if name not in listed:
                specs = specs_of(GROUPS[group]).items()
                keys = [key for key, spec in specs if getattr(entry, key) != spec.default]
                names = ', '.join(f'{group}.{name}.{key}' for key in keys)
                hint = did_you_mean(name, listed)
                text = f'The {group[:-1]} {name} is not in {listing}, so {names} has no effect.'
                yield UnusedSetting(text + hint, bool(hint) and required not in keys)
    for name, check in settings.checks.items():
        for camera in check.cameras if name in settings.check_names else ():
            if camera not in settings.camera_names:
                unused = [other for other in settings.camera_names if other not in check.cameras]
                hint = did_you_mean(camera, unused)
                text = f'checks.{name}.cameras has {camera}, which is not in camera_names.'
                yield UnusedSetting(text + hint, bool(hint))
