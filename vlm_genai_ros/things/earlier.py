"""The things of an earlier round, as `vlm-genai things` has stored them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.thing import MISSING, Thing
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.registration import shift_between

SCHEMA = 1
FILE = 'things.json'


@dataclass(frozen=True)
class EarlierThing:
    """One that stood at a known place."""

    thing: Thing
    estimate: Estimate


@dataclass(frozen=True)
class EarlierRound:
    """It leaves out the things that were missing, that moved, or that had no place."""

    path: Path
    map_frame: str
    things: Mapping[str, EarlierThing]

    def check_frame(self, map_frame: str) -> None:
        """Refuse to be compared with places in another frame."""
        if map_frame != self.map_frame:
            raise InputError(
                f'The things in {self.path} are in the frame {self.map_frame}, and this round is '
                f'in {map_frame or "none"}. Set map_frame to {self.map_frame}, or start afresh '
                'without the earlier round.'
            )

    def within(self, check: str, point: np.ndarray, factor: float) -> dict[str, Estimate]:
        """Return a check's things that are within so many times as far as they were found."""
        if not (things := self._by_check.get(check)):
            return {}
        points, ranges = self._points_and_ranges[check]
        rows = np.flatnonzero(np.linalg.norm(points - point, axis=1) < factor * ranges)
        return {things[row].thing.id: things[row].estimate for row in rows}

    def misalignment(self, present: Mapping[str, Sequence[Estimate]]) -> str:
        """Say so if these places, by their checks, are plainly not on this round's map."""
        for check, things in self._by_check.items():
            shift = shift_between([own.estimate for own in things], present.get(check, ()))
            if shift is not None:
                return (
                    f'This round does not line up with {self.path}: the things of {check} stand '
                    f'as they did, but all {shift:.1f} m away. Localize the robot on the earlier '
                    "round's map, or start afresh without that round."
                )
        return ''

    @cached_property
    def _by_check(self) -> dict[str, list[EarlierThing]]:
        by_check: dict[str, list[EarlierThing]] = {}
        for own in self.things.values():
            by_check.setdefault(own.thing.check, []).append(own)
        return by_check

    @cached_property
    def _points_and_ranges(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {
            check: (
                np.array([own.estimate.point for own in things]),
                np.array([own.estimate.distances.max(initial=0) for own in things]),
            )
            for check, things in self._by_check.items()
        }


@contextmanager
def stored_list(file: Path) -> Iterator[dict[str, Any]]:
    """Yield a list's JSON. Whatever does not fit while it is read becomes an `InputError`."""
    try:
        content = json.loads(file.read_bytes())
        if content['schema'] > SCHEMA:
            raise InputError(f'A newer release wrote {file}. Upgrade to read it.')
        yield content
    except InputError:
        raise
    except OSError as error:
        raise InputError(f'Cannot read {file}: {error.strerror}.') from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(f'{file} is damaged. Restore it, or list its sources again.') from None


def read_round(settings: Settings) -> EarlierRound | None:
    """Return the round that `known_things` names, if any."""
    if not settings.known_things:
        return None
    folder = typed_path(settings.known_things)
    if not (folder / FILE).is_file():
        raise InputError(
            f'The earlier round {settings.known_things} is no folder with a {FILE}. Give one that '
            'vlm-genai things --output has written.'
        )
    things = {}
    with stored_list(folder / FILE) as content:
        map_frame = str(content['map_frame'])
        for item in content['things']:
            thing = Thing.from_dict(item)
            if thing.position and thing.change != MISSING:
                estimate = Estimate.from_dict(thing.position, item.get('place'))
                things[thing.id] = EarlierThing(thing, estimate)
    if not map_frame:
        raise InputError(
            f'The things in {folder} have no places, so no round can be compared with them. List '
            'that round again with -p map_frame:=map.'
        )
    standing = {key: own for key, own in things.items() if not own.estimate.has_moved}
    return EarlierRound(folder, map_frame, standing)
