"""Counts the footage about which a replay could not say yes or no, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

from vlm_genai_ros.core.event import END, Event
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.offline.recordings.recording import Recording, Unjudged
from vlm_genai_ros.offline.replay.driver import Answered
from vlm_genai_ros.pipeline.health.diagnosis import Condition
from vlm_genai_ros.pipeline.intake.liveness import longest_pause

# So many characters of a reason are shown, since a model or a server can be wordy.
_LONGEST_REASON = 300
# A run has failed once a check has had no judgement for over this share of a camera's footage.
_MOSTLY = 0.5
_FAILED = 'failed'


@dataclass
class _Tally:
    """The frames of one check that have one kind of cause."""

    reason: str
    frames: set[int] = field(default_factory=set)
    nanoseconds: int = 0


class Coverage:
    """Give it each of a recording's answers. An answer stands for the time since the last."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        # These four are by camera and check.
        self._latest: dict[tuple[str, str], int] = {}
        self._frames: Counter[tuple[str, str]] = Counter()
        self._tallies: dict[tuple[str, str], dict[str, _Tally]] = defaultdict(dict)
        self._asked: set[tuple[str, str]] = set()
        self._faint: Counter[str] = Counter()
        # By camera and question: the events that it was for, and why some of them lack its answer.
        self._events: Counter[tuple[str, str]] = Counter()
        self._unanswered: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)

    def add(self, answered: Answered) -> None:
        """Take one record."""
        frame = answered.chunk.frames[-1]
        checks = self._recording.cameras[answered.chunk.camera].checks
        for check, entry in answered.record.answers.items():
            if checks[check].about:
                continue
            key = (answered.chunk.camera, check)
            before = self._latest.get(key)
            is_new_frame = before is None or frame.time > before
            if is_new_frame:
                self._latest[key] = frame.time
                self._frames[key] += 1
            if entry.is_sighting if checks[check].is_detected else entry.was_asked:
                self._asked.add(key)
            if entry.is_faint:
                self._faint[check] += 1
            if cause := _cause(entry, answered.record.error):
                kind, reason = cause
                tally = self._tallies[key].setdefault(kind, _Tally(reason[:_LONGEST_REASON]))
                tally.frames.add(frame.number)
                if is_new_frame:
                    tally.nanoseconds += frame.time - (before or 0)

    def add_event(self, event: Event) -> None:
        """Take an event. Its end has the last word on what the model said about its thing."""
        if event.phase != END:
            return
        answers = dict(event.answers or {})
        if event.description or event.description_error:
            described = CheckAnswer(event.description or UNKNOWN, error=event.description_error)
            answers[f'checks.{event.check}.describe'] = described
        for name, entry in answers.items():
            self._events[event.camera, name] += 1
            if entry.is_faint:
                self._faint[name] += 1
            if cause := _cause(entry, None):
                self._unanswered[event.camera, name].append(cause)

    def unjudged(self) -> list[Unjudged]:
        """Return an entry for each camera and cause, once the recording has been read."""
        cameras = self._recording.cameras
        own = [each for name in cameras for each in (*self._of_camera(name), *self._outage(name))]
        return [*own, *self._of_events()]

    def seconds(self) -> float:
        """Return the seconds that went unjudged, for the camera and check that lack the most."""
        recording = self._recording
        lacking = [
            self._lacking_share(camera, name) * recording.seconds + self._silence(camera)[0]
            for camera, own in recording.cameras.items()
            for name, check in own.checks.items()
            if not check.about
        ]
        return min(max(lacking, default=0.0), recording.seconds)

    def notes(self, conditions: Mapping[str, Condition]) -> list[str]:
        """Say where a yes was too faint, and which classes came in place of the wanted ones."""
        return self._faint_notes() + list(dict.fromkeys(self._class_notes(conditions)))

    def _class_notes(self, conditions: Mapping[str, Condition]) -> Iterator[str]:
        for camera, own in self._recording.cameras.items():
            for name, check in own.checks.items():
                came = conditions[camera].detector_classes.get(check.when_topic)
                if came and (camera, name) not in self._asked and check.when_classes:
                    wanted = ' or '.join(check.when_classes)
                    yield (
                        f'{self._recording.given}: {check.when_topic} never reported {wanted}. '
                        f'It reported {", ".join(sorted(came))}.'
                    )

    def _faint_notes(self) -> list[str]:
        return [
            f'{self._recording.given}: {count} times, the model said yes to {check} too faintly '
            f'to count. To count those, set checks.{check}.threshold to 0.5, or teach the check.'
            for check, count in self._faint.items()
        ]

    def _of_camera(self, camera: str) -> Iterator[Unjudged]:
        recording = self._recording
        # Checks that lack the same for the same reason share a sentence.
        sentences: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
        is_most = False
        for check in (n for n, own in recording.cameras[camera].checks.items() if not own.about):
            frames = self._frames[camera, check]
            tallies = self._tallies[camera, check]
            if not frames:
                sentences['all of it', _never_asked(recording, camera, check), False].append(check)
            for kind, tally in tallies.items():
                amount = f'{len(tally.frames)} of {frames} looks'
                if tally.nanoseconds and not recording.pictures:
                    whole = self._latest[camera, check] / SECOND
                    amount = f'{tally.nanoseconds / SECOND:.1f} of {whole:.1f} s ({amount})'
                sentences[amount, tally.reason, kind == _FAILED].append(check)
            is_most |= self._lacking_share(camera, check) > _MOSTLY
        for (amount, reason, is_failure), checks in sentences.items():
            text = (
                f'{self._where(camera)}: {amount} went unjudged for {", ".join(checks)}. {reason}'
            )
            yield Unjudged(text, is_failure, is_most)

    def _of_events(self) -> Iterator[Unjudged]:
        for (camera, name), causes in self._unanswered.items():
            events = self._events[camera, name]
            text = (
                f'{self._where(camera)}: {len(causes)} of {events} events went unjudged for '
                f'{name}. {causes[0][1][:_LONGEST_REASON]}'
            )
            is_failure = any(kind == _FAILED for kind, _ in causes)
            yield Unjudged(text, is_failure, is_most=len(causes) > _MOSTLY * events)

    def _lacking_share(self, camera: str, check: str) -> float:
        tallies = self._tallies[camera, check].values()
        if whole := self._latest.get((camera, check)):
            return sum(tally.nanoseconds for tally in tallies) / whole
        # There was one frame at most.
        return float(bool(tallies) or not self._frames[camera, check])

    def _outage(self, camera: str) -> Iterator[Unjudged]:
        silent, whole = self._silence(camera)
        if silent:
            amount = f'{silent:.1f} of {whole:.1f} s'
            text = f'{self._where(camera)}: {amount} went unjudged, since no frames came.'
            yield Unjudged(text, is_failure=False, is_most=silent > _MOSTLY * whole)

    def _silence(self, camera: str) -> tuple[float, float]:
        """Return the seconds in which the camera was silent by the node's own rule, and all."""
        recording = self._recording
        times = recording.times(camera)
        if recording.pictures or len(times) < 2:
            return 0.0, 0.0
        pauses = [after - before for before, after in pairwise(times)]
        # It may also have stopped before the others, or started after them.
        own = recording.index[camera]
        indexes = [index for index in recording.index.values() if index]
        early = max(index[-1].received or 0 for index in indexes) - (own[-1].received or 0)
        late = (own[0].received or 0) - min(index[0].received or 0 for index in indexes)
        limit = longest_pause(median_low(pauses))
        pauses += [early / SECOND, late / SECOND]
        return sum(pause for pause in pauses if pause > limit), sum(pauses)

    def _where(self, camera: str) -> str:
        given = self._recording.given
        return f'{given}, camera {camera}' if camera else given


def _cause(entry: CheckAnswer, error: str | None) -> tuple[str, str] | None:
    """Return the kind of cause and its words, if the answer says nothing about its frame."""
    # In doubt, the scout has seen the frame, and the state stays as it was.
    if entry.answer != UNKNOWN or entry.is_faint or entry.saw_nothing or entry.doubt:
        return None
    if entry.blind or entry.undetected:
        return entry.blind or 'detector', entry.error or ''
    if entry.text is None and (failure := entry.error or error):
        return _FAILED, f'The answer failed: {failure}'
    return 'no verdict', f'The model gave no verdict, as in {entry.text or ""!r}.'


def _never_asked(recording: Recording, camera: str, check: str) -> str:
    if topic := recording.cameras[camera].checks[check].when_topic:
        return f'No detection on {topic} has the stamp of a frame.'
    return 'No frame of this camera could be used.'
