"""The things that have a place, over all cameras of a node. Finding one takes no search of all."""

import itertools
import logging
import math
import statistics
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.event import Event, Position
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.core.thing import MISSING, NEW, NOT_SEEN, SAME, Thing, best_answers
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.earlier import EarlierRound, EarlierThing, read_round
from vlm_genai_ros.things.estimate import Estimate, fused

_warnings = ThrottledLog(logging.getLogger(__name__))
# Beyond so many things, the one that was seen longest ago is forgotten.
MOST_THINGS = 20_000
# A thing keeps so many of its latest visits, and the ids of so many events.
_MOST_VISITS = 8
_MOST_EVENTS = 100
# Metres of the side of a cell of the floor, by which things are looked up.
_CELL = 2.0
# Metres. No search goes further.
_FURTHEST = 8.0
# A check's usual height is that of its latest things, once there are a few.
_HEIGHTS = 30
_FEWEST_HEIGHTS = 3
_Cell = tuple[str, int, int]


@dataclass(frozen=True, eq=False)
class Visit:
    """What one track says about its thing. A `rank` is higher for a better view."""

    estimate: Estimate
    # Whether the estimate only tells which thing it is, and does not add to its place.
    is_guess: bool
    state: str
    events: tuple[str, ...]
    first_seen: int
    last_seen: int
    box: Box
    picture: str | None
    rank: tuple[float, ...]
    answers: Mapping[str, CheckAnswer] = field(default_factory=dict)
    description: str | None = None


@dataclass(eq=False)
class _Known:
    check: str
    frame_id: str
    first_seen: int
    # By the id of each track's first event, the latest last.
    visits: dict[str, Visit] = field(default_factory=dict)
    # Of the visits that were dropped: their events, and the one with the best view.
    dropped_events: tuple[str, ...] = ()
    dropped_best: Visit | None = None
    cell: _Cell | None = None
    is_missing: bool = False


class KnownThings:
    """The schedule's lock guards it. After a change, `take_changes` says what came of it."""

    def __init__(self) -> None:
        self._things: OrderedDict[str, _Known] = OrderedDict()
        self._cells: dict[_Cell, set[str]] = defaultdict(set)
        self._heights: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_HEIGHTS))
        self._changes: dict[str, Thing | None] = {}
        # The earlier round's ids of the things that had been seen before it was set.
        self._renamed: dict[str, str] = {}
        self.earlier: EarlierRound | None = None
        # Why the latest thing that seemed to be missing was not reported.
        self.problem = ''

    def __len__(self) -> int:
        return len(self._things)

    def __contains__(self, thing: object) -> bool:
        return thing in self._things

    def remember(self, earlier: EarlierRound | None) -> None:
        """Compare with this round from now on, in place of any other.

        To replace one starts a new round, in which nothing has been seen yet.
        """
        if self.earlier and earlier:
            for check in {known.check for known in self._things.values()}:
                self.forget(check)
        self.earlier = earlier
        self._renamed = {}
        self.problem = ''
        things = earlier.things if earlier else {}
        for thing, known in list(self._things.items()):
            known.is_missing = False
            if thing not in things:
                self._renew(thing)
        for thing, own in things.items():
            assert own.thing.position
            check = own.thing.check
            known = _Known(check, own.thing.position.frame_id, own.thing.first_seen)
            self._things.setdefault(thing, known)
            self._renew(thing)
            if own.estimate.height:
                self.note_height(check, own.estimate.height)

    def seen(self) -> Iterator[tuple[str, str, Estimate]]:
        """Yield the id, the check and the place of each thing that this round has placed."""
        for thing, known in self._things.items():
            if place := _own_estimate(known):
                yield thing, known.check, place

    def rename(self, thing: str, earlier: str) -> None:
        """Take it that a thing is one of the earlier round that has not been seen."""
        known = self._things[thing]
        self._forget(thing)
        self._file(earlier, None)
        first_seen = min(known.first_seen, self._things[earlier].first_seen)
        self._things[earlier] = replace(known, first_seen=first_seen)
        self._renamed[thing] = earlier
        self._renew(earlier)

    def awaited(self, thing: str, since: int) -> Estimate | None:
        """Return an earlier thing's place, unless it is missing or was seen since this stamp."""
        known = self._things.get(thing)
        if not (known and (earlier := self._earlier(thing))) or known.is_missing:
            return None
        is_seen = any(visit.last_seen >= since for visit in known.visits.values())
        return None if is_seen else earlier.estimate

    def note_missing(self, thing: str) -> Position | None:
        """Take note that an earlier thing is gone, and return where it was.

        Return None if the rounds do not line up, since it then was never looked for.
        """
        self.problem = self.misalignment()
        if self.problem:
            _warnings.once(self.problem)
            return None
        self._things[thing].is_missing = True
        return self._renew(thing)

    def change(self, thing: str) -> str | None:
        """Say whether a thing that has been seen is new, if there is a round to compare with."""
        if not self.earlier:
            return None
        return SAME if thing in self.earlier.things else NEW

    def misalignment(self) -> str:
        """Say so if this round's things are plainly not on the earlier round's map."""
        present = defaultdict(list)
        for _, check, place in self.seen() if self.earlier else ():
            if not place.has_moved:
                present[check].append(place)
        return self.earlier.misalignment(present) if self.earlier else ''

    def take_changes(self) -> dict[str, Thing | None]:
        """Return each thing that is new or has changed, by its id. One that is gone is None."""
        changes = self._changes
        self._changes = {}
        return changes

    def near(self, check: str, point: np.ndarray, metres: float) -> Iterator[str]:
        """Yield the ids of a check's standing things within about so far, and of some more."""
        reach = min(metres, _FURTHEST)
        xs, ys = (range(_index(at - reach), _index(at + reach) + 1) for at in point[:2].tolist())
        for x, y in itertools.product(xs, ys):
            yield from self._cells.get((check, x, y), ())

    def estimate(self, thing: str, without: frozenset[str] = frozenset()) -> Estimate | None:
        """Return a thing's place by its visits, but for those `without`, or else as earlier."""
        earlier = self._earlier(thing)
        own = _own_estimate(self._things[thing], without)
        return own or (earlier.estimate if earlier else None)

    def put(
        self, thing: str, check: str, frame_id: str, key: str, visit: Visit
    ) -> Position | None:
        """Add or replace a visit, and return the thing's position with it."""
        known = self._things.setdefault(thing, _Known(check, frame_id, visit.first_seen))
        known.visits.pop(key, None)
        known.visits[key] = visit
        known.is_missing = False
        if len(known.visits) > _MOST_VISITS:
            _drop_one_visit(known)
        self._things.move_to_end(thing)
        if len(self._things) > MOST_THINGS:
            _warnings.once(f'Over {MOST_THINGS} things are known, so the oldest are forgotten.')
            self._forget(next(iter(self._things)))
        return self._renew(thing)

    def amend(self, event: Event) -> None:
        """Take the model's answers about an event, which may come after its track has gone."""
        thing = event.thing or ''
        thing = self._renamed.get(thing, thing)
        if not (known := self._things.get(thing)):
            return
        for key, visit in known.visits.items():
            if event.id in visit.events:
                # The track's earlier event may have the answer that this one lacks.
                before = visit.answers if len(visit.events) > 1 else {}
                known.visits[key] = replace(
                    visit,
                    answers=best_answers([event.answers or {}, before]),
                    description=event.description or visit.description,
                )
                self._renew(thing)
                return

    def take_back(self, thing: str, key: str) -> None:
        """Remove a visit that turned out to be to another thing, or to have no place."""
        if (known := self._things.get(thing)) and known.visits.pop(key, None):
            self._renew(thing)

    def forget(self, check: str) -> None:
        """Forget a check's things, since it now asks something else, or on another map.

        Those of an earlier round stay, as they were then.
        """
        for thing in [thing for thing, known in self._things.items() if known.check == check]:
            known = self._things[thing]
            self._things[thing] = replace(known, visits={}, dropped_events=(), dropped_best=None)
            self._renew(thing)
        self._heights.pop(check, None)

    def note_height(self, check: str, height: float) -> None:
        """Take the height of a thing whose visit is over."""
        self._heights[check].append(height)

    def usual_height(self, check: str) -> tuple[float, float] | None:
        """Return the median height of a check's things, and the median factor from that."""
        heights = self._heights.get(check, ())
        if len(heights) < _FEWEST_HEIGHTS:
            return None
        usual = statistics.median(heights)
        return usual, statistics.median(max(own / usual, usual / own) for own in heights)

    def _renew(self, thing: str) -> Position | None:
        known = self._things[thing]
        if not (estimate := self.estimate(thing)):
            self._forget(thing)
            return None
        x, y = estimate.point[:2].tolist()
        self._file(thing, None if estimate.has_moved else (known.check, _index(x), _index(y)))
        position = estimate.position(known.frame_id)
        visits = list(known.visits.values())
        if not visits and (earlier := self._earlier(thing)):
            change = MISSING if known.is_missing else NOT_SEEN
            self._changes[thing] = replace(earlier.thing, picture=None, change=change)
            return position
        all_visits = filter(None, (known.dropped_best, *visits))
        by_view = sorted(all_visits, key=lambda visit: visit.rank, reverse=True)
        best = by_view[0]
        events = (*known.dropped_events, *(event for visit in visits for event in visit.events))
        self._changes[thing] = Thing(
            id=thing,
            check=known.check,
            state=visits[-1].state,
            position=position,
            box=best.box,
            picture=best.picture,
            first_seen=min(known.first_seen, visits[0].first_seen),
            last_seen=visits[-1].last_seen,
            events=events[-_MOST_EVENTS:],
            answers=best_answers(visit.answers for visit in by_view) or None,
            description=next(filter(None, (visit.description for visit in by_view)), None),
            change=MISSING if known.is_missing else self.change(thing),
        )
        return position

    def _earlier(self, thing: str) -> EarlierThing | None:
        return self.earlier.things.get(thing) if self.earlier else None

    def _forget(self, thing: str) -> None:
        self._file(thing, None)
        del self._things[thing]
        self._changes[thing] = None

    def _file(self, thing: str, cell: _Cell | None) -> None:
        known = self._things[thing]
        if known.cell:
            self._cells[known.cell].discard(thing)
            if not self._cells[known.cell]:
                del self._cells[known.cell]
        known.cell = cell
        if cell:
            self._cells[cell].add(thing)


def known_things_for(settings: Settings) -> KnownThings:
    """Return the things that a replay starts with, which are those of `known_things`."""
    things = KnownThings()
    if earlier := read_round(settings):
        earlier.check_frame(settings.map_frame)
        things.remember(earlier)
    return things


def _own_estimate(known: _Known, without: frozenset[str] = frozenset()) -> Estimate | None:
    own = [x.estimate for key, x in known.visits.items() if not (x.is_guess or key in without)]
    return fused(own) if own else None


def _drop_one_visit(known: _Known) -> None:
    """Drop the oldest guess, or else the oldest visit, but keep what the list shows of it."""
    older = list(known.visits)[:-1]
    visit = known.visits.pop(next((x for x in older if known.visits[x].is_guess), older[0]))
    known.dropped_events = (*known.dropped_events, *visit.events)[-_MOST_EVENTS:]
    known.dropped_best = max(visit, known.dropped_best or visit, key=lambda each: each.rank)


def _index(metres: float) -> int:
    return math.floor(metres / _CELL)
