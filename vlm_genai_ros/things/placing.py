"""Puts the things that one camera follows on the map, and gives their events a thing's id."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.followed import Followed
from vlm_genai_ros.things.identity import Claim, identify
from vlm_genai_ros.things.spell import Spell

# A height is implausible if it differs from the usual one of its check by over this factor.
_SAME_KIND = 1.7
# Where a check's things differ more, so may a new one: by their median factor to this power.
_VARIED = 3
# Things whose median factor is at most this are so alike that their height helps to place one.
_ALIKE = 1.25
# A track with no place of its own is an earlier thing, if it lay on that in so many frames.
_FEWEST_FITS = 2


def place_on_map(
    check: str,
    followed: Sequence[Followed],
    due: Collection[Spell],
    map_frame: str,
    context: Context,
) -> None:
    """Bring the known things up to date with these tracks, all of which have an open event.

    A fit takes milliseconds, so only those with an event that is `due` get a new one.
    """
    known = context.things
    usual = known.usual_height(check)
    for own in followed:
        if any(spell in due for spell in own.events):
            own.track.place.refresh(usual[0] if usual and usual[1] <= _ALIKE else None)
    claims = {own: claim for own in followed if (claim := _claim(own, usual, map_frame, context))}
    things = identify(check, list(claims.values()), known) if claims else {}
    positions = {}
    for own in followed:
        if own.thing and own.thing != things.get(own.key):
            known.take_back(own.thing, own.key)
    # A guess goes last, as it can only join a thing that is there.
    for own in sorted(claims, key=lambda own: claims[own].is_guess):
        if thing := things.get(own.key):
            visit = own.visit(claims[own].estimate, claims[own].is_guess)
            positions[thing] = known.put(thing, check, map_frame, own.key, visit)
    for own in followed:
        own.thing = things.get(own.key, '')
        own.is_guess = own in claims and claims[own].is_guess
        estimate = known.estimate(own.thing) if own.thing in known else None
        for spell in own.events:
            spell.place = estimate.as_dict() if estimate else None
            spell.change = known.change(own.thing)
            spell.thing = own.thing or own.key
            spell.position = positions.get(own.thing)


def _claim(
    own: Followed, usual: tuple[float, float] | None, map_frame: str, context: Context
) -> Claim | None:
    place = own.track.place
    if not place.frame_id:
        return None
    apart_from = {*own.other_things, *(other.key for other in own.beside if other.events)}
    estimate = place.estimate
    is_guess = estimate is None
    if estimate and not place.is_measured:
        # Boxes that hold a changing part of a thing look like a motion, or like a small thing.
        # So such a place is not believed, unless a known thing stands right there.
        is_guess = estimate.has_moved or bool(usual and not _is_plausible(estimate, *usual))
        estimate = replace(estimate, has_moved=False)
    if is_guess and (earlier := _expected_there(own, context)):
        return Claim(own.key, earlier, is_guess, apart_from)
    estimate = estimate or (place.guess(usual[0]) if usual else None)
    correction = context.geometry.correction(place.frame_id, map_frame)
    if estimate is None or correction is None:
        return None
    return Claim(own.key, estimate.moved_by(correction), is_guess, apart_from)


def _expected_there(own: Followed, context: Context) -> Estimate | None:
    """Return the place of the earlier round's thing that a track's boxes have mostly lain on."""
    earlier = context.things.earlier
    for thing, count in own.track.place.fits.most_common(1):
        if earlier and thing in earlier.things and count >= _FEWEST_FITS:
            return earlier.things[thing].estimate
    return None


def _is_plausible(estimate: Estimate, height: float, factor: float) -> bool:
    """Say whether a thing that was placed by its lines of sight is as high as others of its kind.

    One that moves steadily along the camera's way has rays that meet, but too near or too far.
    Only its size gives that away.
    """
    if not estimate.height:
        return True
    ratio = max(estimate.height / height, height / estimate.height)
    return ratio <= max(_SAME_KIND, factor**_VARIED)
