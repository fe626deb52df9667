"""The debounced state of each standing check on one camera."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer, Outcome
from vlm_genai_ros.pipeline.answering.scout import SCOUT
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.things.support import is_enough, support

MODEL = 'model'


@dataclass(frozen=True)
class Reading:
    """A check's state with its age in seconds, and what its latest answer was and came from."""

    state: str = UNKNOWN
    age: float | None = None
    probability: float | None = None
    probabilities: Mapping[str, float] | None = None
    by: str | None = None
    model: str | None = None
    bearing: float | None = None


_NOTHING = Reading()


@dataclass(frozen=True)
class Change:
    """A check's new state. With `counts_as_no`, it is an `unknown` that ends events as no does."""

    check: str
    state: str
    counts_as_no: bool = False
    # False if only `counts_as_no` has changed, so that there is nothing to publish.
    is_news: bool = True


@dataclass
class _Track:
    check: Check
    # What the answers add up to. A faint yes adds up as a no does.
    settled: str = UNKNOWN
    # Whether the latest answer forbids saying no, although that may be what is settled.
    withholds_no: bool = False
    supported_at: float = 0.0
    supported_by: str | None = None
    last_answer: str = UNKNOWN
    answered_at: float = 0.0
    # The support that the latest answers in a row add up to.
    streak: float = 0
    # When the newest frame that has been answered, or has failed, was seen.
    newest: float = -math.inf
    newest_by: str = MODEL
    latest: Reading = _NOTHING
    void_until: float = -math.inf

    @property
    def is_withheld(self) -> bool:
        return self.settled == NO and self.withholds_no

    @property
    def state(self) -> str:
        return UNKNOWN if self.is_withheld else self.settled

    def takes(self, asked: Check, entry: CheckAnswer, seen: float) -> bool:
        """Say whether an answer counts: it is about this question, and no newer frame has one."""
        # Looks overtake each other, and the model is slower than the scout.
        late = seen < self.newest
        # An audit is about a frame that the scout has answered already.
        late |= seen == self.newest and (self.check.scouted or self.newest_by == SCOUT)
        # `catch` was turned off meanwhile, and the frame that it chose is biased towards yes.
        biased = asked.catch and not self.check.catch
        # The camera has failed since, so the answer says nothing about the present.
        void = seen < self.void_until
        return asked.meaning == self.check.meaning and not (entry.doubt or late or biased or void)


class CheckStates:
    """Follows the answers. After each call, `take_changes` says what came of it."""

    def __init__(self) -> None:
        self._tracks: dict[str, _Track] = {}
        self._changes: list[Change] = []

    def take_changes(self) -> list[Change]:
        """Return a change for each check that was added or has a new state, in order."""
        changes = self._changes
        self._changes = []
        return changes

    @property
    def states(self) -> dict[str, str]:
        """Each check's state."""
        return {name: track.state for name, track in self._tracks.items()}

    def age(self, now: float) -> float | None:
        """Return the age of the oldest state that is known."""
        known = (track for track in self._tracks.values() if track.state != UNKNOWN)
        return max((now - track.supported_at for track in known), default=None)

    def readings(self, now: float) -> dict[str, Reading]:
        """Return each check's reading."""
        return {
            name: track.latest
            if track.state == UNKNOWN
            else replace(track.latest, state=track.state, age=now - track.supported_at)
            for name, track in self._tracks.items()
        }

    def configure(self, checks: Mapping[str, Check]) -> None:
        """Add, reword and remove checks. A reworded or removed one turns unknown."""
        for name, track in list(self._tracks.items()):
            if name not in checks or checks[name].meaning != track.check.meaning:
                self._forget(name)
            if name not in checks:
                del self._tracks[name]
        for name, check in checks.items():
            if name not in self._tracks:
                self._tracks[name] = _Track(check)
                self._changes.append(Change(name, UNKNOWN))
            self._tracks[name].check = check

    def observe(
        self,
        outcome: Outcome,
        asked: Mapping[str, Check],
        seen: float,
        now: float,
        by: str = MODEL,
    ) -> dict[str, CheckAnswer]:
        """Take the answers about frames that arrived at `seen`. Return each with its `state`."""
        self.expire(now)
        answers = {}
        for name, entry in outcome.answers.items():
            track = self._tracks.get(name)
            if track and entry.doubt and track.newest_by == SCOUT and track.check.confirm:
                # Two sure answers with a doubt between them are not in a row.
                track.streak = 0
            if track and track.takes(asked[name], entry, seen):
                # A detector that was silent may yet report on an earlier frame.
                if not (entry.undetected and track.check.is_detected):
                    track.newest = seen
                track.newest_by = entry.by or by
                failed = entry.answer == UNKNOWN and (entry.error or outcome.error) is not None
                if failed or now - seen >= track.check.max_age:
                    self._forget(name)
                else:
                    track.latest = _reading(entry, track.newest_by, outcome.model)
                    self._count(name, entry, seen)
            state = track.state if track else UNKNOWN
            answers[name] = replace(entry, state=state, region=asked[name].region or None)
        return answers

    def expire(self, now: float) -> None:
        """Turn a state unknown if no answer has agreed with it within its timeout."""
        for name, track in self._tracks.items():
            if now - track.supported_at >= track.check.max_age:
                self._set(name, UNKNOWN)
                if now - track.answered_at >= track.check.max_age:
                    track.latest = _NOTHING

    def forget(self) -> None:
        """Turn every state unknown."""
        for name, track in self._tracks.items():
            track.newest = track.void_until = -math.inf
            self._forget(name)

    def lose_camera(self, seen: float, is_silent: bool) -> None:
        """Turn the states unknown, and ignore answers that are still to come about earlier frames.

        A check with a `timeout` of its own waits for that while the camera `is_silent`.
        """
        for name, track in self._tracks.items():
            if not (is_silent and track.check.timeout):
                track.void_until = max(track.void_until, seen)
                self._forget(name)

    def forget_model(self) -> None:
        """Turn unknown each state that came from the model. The scout's own answers stay."""
        for name, track in self._tracks.items():
            is_models = track.settled != UNKNOWN and track.supported_by == MODEL
            if track.check.asks_model or is_models:
                self._forget(name)

    def _count(self, name: str, entry: CheckAnswer, seen: float) -> None:
        track = self._tracks[name]
        answer = NO if entry.is_faint else entry.answer
        if answer != track.last_answer or seen - track.answered_at >= track.check.max_age:
            track.streak = 0
        track.streak += support(track.check, entry)
        track.last_answer = answer
        track.answered_at = seen
        settled = track.settled
        if answer == settled or is_enough(track.streak):
            track.supported_at = seen
            track.supported_by = track.latest.by
            settled = answer
        self._set(name, settled, withholds_no=entry.is_faint or _is_models_yes(track, entry))

    def _forget(self, name: str) -> None:
        self._tracks[name].streak = 0
        self._tracks[name].latest = _NOTHING
        self._set(name, UNKNOWN)

    def _set(self, name: str, settled: str, withholds_no: bool = False) -> None:
        track = self._tracks[name]
        state_before = track.state
        was_withheld = track.is_withheld
        track.settled = settled
        track.withholds_no = withholds_no
        is_news = track.state != state_before
        if is_news or track.is_withheld != was_withheld:
            self._changes.append(Change(name, track.state, track.is_withheld, is_news))


def _is_models_yes(track: _Track, entry: CheckAnswer) -> bool:
    """Say whether the model has said yes, and no setting of the user asks to go on saying no."""
    check = track.check
    is_default = check.threshold is None and not check.confirm and not check.choices
    return is_default and entry.answer == YES and track.newest_by == MODEL


def _reading(entry: CheckAnswer, by: str, model: str | None) -> Reading:
    return Reading(
        probability=entry.probability_of(entry.answer),
        probabilities=entry.probabilities,
        by=by,
        model=model if by == MODEL else None,
        bearing=entry.bearing,
    )
