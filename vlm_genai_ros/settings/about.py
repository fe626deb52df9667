"""The rules for checks that are `about` other checks."""

from collections.abc import Collection, Mapping

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.settings.values import did_you_mean

NEEDS_BOXES = 'Teach it with boxes, or give it a when_topic and no question.'
# What says which pixels a check is asked about. For one that is about another, that one does.
_OWN_VIEW = ('taught', 'catch', 'when_topic', 'region')


def lineage(name: str, checks: Mapping[str, Check]) -> list[str]:
    """Return a check's name, then that of the check that it is about, and so on."""
    names = [name]
    while about := checks.get(names[-1], Check()).about:
        if about in names:
            circle = ', which is about '.join([*names[names.index(about) + 1 :], about])
            raise InputError(f'checks.{about}.about goes in a circle: {about} is about {circle}.')
        names.append(about)
    return names


def relatives(name: str, listed: Collection[str], checks: Mapping[str, Check]) -> tuple[str, ...]:
    """Return the listed checks that a check's events rest on, or get their answers from."""
    own = lineage(name, checks)
    return tuple(each for each in listed if each in own or name in lineage(each, checks))


def about_problem(name: str, listed: Collection[str], checks: Mapping[str, Check]) -> str:
    """Say why a check cannot be about the one that it names, whatever is taught later."""
    check = checks.get(name, Check())
    if not check.about:
        return ''
    if check.about not in listed:
        hint = did_you_mean(check.about, [each for each in listed if each != name])
        return f'checks.{name}.about names {check.about}, which is not in check_names.{hint}'
    if key := next((key for key in _OWN_VIEW if getattr(check, key)), None):
        return (
            f'checks.{name}.about cannot go with checks.{name}.{key}, since the check is asked '
            f'about the things of {check.about}. Empty one of the two.'
        )
    cameras = [set(own) for n in lineage(name, checks) if (own := checks.get(n, Check()).cameras)]
    if cameras and not set.intersection(*cameras):
        return f'checks.{name}.about names {check.about}, which runs on none of its cameras.'
    return ''


def boxes_problem(name: str, checks: Mapping[str, Check]) -> str:
    """Say so if a check is about one that only answers a question about whole frames."""
    about = checks.get(name, Check()).about
    other = checks.get(about, Check())
    if other.question and not (other.taught or other.about):
        return f'checks.{name}.about names {about}, which gives no boxes. {NEEDS_BOXES}'
    return ''
