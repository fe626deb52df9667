"""Finds settings that have no effect. They are legal, but often a mistake."""

from collections.abc import Iterator
from dataclasses import dataclass

from vlm_genai_ros.settings.fields import GROUPS, HTTP, LOCAL, Settings
from vlm_genai_ros.settings.specs import specs_of
from vlm_genai_ros.settings.values import did_you_mean


@dataclass(frozen=True)
class UnusedSetting:
    """A setting, or those of one check or camera."""

    text: str
    # A listed name is close, and this one has no question or topic of its own.
    is_typo: bool = False
    # It is ready to be switched on, and like no listed name. A running node is set up that way.
    is_staged: bool = False


def unused_settings(settings: Settings) -> Iterator[UnusedSetting]:
    """Yield each name that has no effect, with the nearest one that would."""
    yield from _of_the_other_backend(settings)
    # A check with a question or a detector, or a camera with a topic, may be listed later.
    for group, listing, required in (
        ('checks', 'check_names', {'question', 'when_topic'}),
        ('cameras', 'camera_names', {'topic'}),
    ):
        listed = getattr(settings, listing)
        for name, entry in getattr(settings, group).items():
            if name not in listed:
                specs = specs_of(GROUPS[group]).items()
                keys = [key for key, spec in specs if getattr(entry, key) != spec.default]
                names = ', '.join(f'{group}.{name}.{key}' for key in keys)
                hint = did_you_mean(name, listed)
                text = f'The {group[:-1]} {name} is not in {listing}, so {names} has no effect.'
                yield UnusedSetting(
                    text + hint,
                    is_typo=bool(hint) and required.isdisjoint(keys),
                    is_staged=not hint and not required.isdisjoint(keys),
                )
    for name, check in settings.checks.items():
        for camera in check.cameras if name in settings.check_names else ():
            if camera not in settings.camera_names:
                unused = [other for other in settings.camera_names if other not in check.cameras]
                hint = did_you_mean(camera, unused)
                text = f'checks.{name}.cameras has {camera}, which is not in camera_names.'
                yield UnusedSetting(text + hint, is_typo=bool(hint))


def _of_the_other_backend(settings: Settings) -> Iterator[UnusedSetting]:
    names: tuple[str, ...] = ()
    if settings.backend == LOCAL:
        names = ('http_server_url',)
    elif not settings.local_fallback:
        names = ('scheduler_config', 'pipeline_config', 'local_model_path')
    for name in names:
        if getattr(settings, name):
            needed = f'backend {HTTP}' if settings.backend == LOCAL else 'local_fallback'
            text = f'{name} has no effect with backend {settings.backend}. It needs {needed}.'
            yield UnusedSetting(text, is_staged=True)
