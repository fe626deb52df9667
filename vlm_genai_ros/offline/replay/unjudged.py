"""Counts the footage about which a replay could not say yes or no, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.offline.recordings.recording import Recording, Unjudged
from vlm_genai_ros.offline.replay.driver import Answered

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
        # These three are by camera and check.
        self._latest: dict[tuple[str, str], int] = {}
        self._frames: Counter[tuple[str, str]] = Counter()
        self._tallies: dict[tuple[str, str], dict[str, _Tally]] = defaultdict(dict)
        self._faint: Counter[str] = Counter()

    def add(self, answered: Answered) -> None:
        """Take one record."""
        frame = answered.chunk.frames[-1]
        for check, entry in answered.record.answers.items():
            key = (answered.chunk.camera, check)
            before = self._latest.get(key)
            is_new_frame = before is None or frame.time > before
            if is_new_frame:
                self._latest[key] = frame.time
                self._frames[key] += 1
            if entry.is_faint:
                self._faint[check] += 1
            if cause := _cause(entry, answered.record.error):
                kind, reason = cause
                tally = self._tallies[key].setdefault(kind, _Tally(reason[:_LONGEST_REASON]))
                tally.frames.add(frame.number)
                if is_new_frame:
                    tally.nanoseconds += frame.time - (before or 0)

    def unjudged(self) -> list[Unjudged]:
        """Return an entry for each camera and cause, once the recording has been read."""
        return [each for camera in self._recording.cameras for each in self._of_camera(camera)]

    def notes(self) -> list[str]:
        """Say where the model's yes was too faint to raise an event."""
        return [
            f'{self._recording.given}: {count} times, the model said yes to {check} too faintly '
            f'to count. To count those, set checks.{check}.threshold to 0.5, or teach the check.'
            for check, count in self._faint.items()
        ]

    def _of_camera(self, camera: str) -> Iterator[Unjudged]:
        recording = self._recording
        where = f'{recording.given}, camera {camera}' if camera else recording.given
        # Checks that lack the same for the same reason share a sentence.
        sentences: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
        is_most = False
        for check in recording.cameras[camera].checks:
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
            lacking = sum(len(tally.frames) for tally in tallies.values())
            is_most |= not frames or lacking > _MOSTLY * frames
        for (amount, reason, is_failure), checks in sentences.items():
            text = f'{where}: {amount} went unjudged for {", ".join(checks)}. {reason}'
            yield Unjudged(text, is_failure, is_most)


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
