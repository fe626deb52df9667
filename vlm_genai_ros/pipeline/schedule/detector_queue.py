"""One camera's frames on their way from a detector's word to the checks that wait for it."""

from collections import OrderedDict, deque
from collections.abc import Mapping
from dataclasses import dataclass

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check

# A detection comes after its frame, so so many bytes of the latest frames are held.
MAX_BYTES, _MOST_FRAMES = 128 << 20, 1000
# A detector is silent once frames have come for this long without a message from it.
_SILENCE = 3 * SECOND
# While a check is not asked, a record says why at most this often.
_REPEAT = SECOND


@dataclass(frozen=True)
class Detected:
    """A frame for these checks. Those with a reason are not asked, and become unknown."""

    frame: Frame
    checks: tuple[str, ...]
    reasons: Mapping[str, str]


@dataclass
class _Gate:
    """One check. A frame with its class waits in `seen`, and goes before any `reason`."""

    sampler: Sampler
    heard: int | None = None
    seen: Frame | None = None
    reason: tuple[Frame, str] | None = None
    told: tuple[int, str] = (0, '')
    problem: str = ''


class DetectorQueue:
    """The schedule's lock guards it."""

    def __init__(self) -> None:
        self._checks: dict[str, Check] = {}
        self._rate = 0.0
        self.reset()

    @property
    def has_work(self) -> bool:
        """Whether `take` has something."""
        return any(gate.seen or gate.reason for gate in self._gates.values())

    @property
    def problem(self) -> str:
        """What is wrong with a detector, or nothing."""
        return next(filter(None, (gate.problem for gate in self._gates.values())), '')

    @property
    def frame_id(self) -> str | None:
        """That of the camera's latest frame."""
        return next(reversed(self._frames.values()))[0].frame_id if self._frames else None

    def configure(self, camera: Camera) -> None:
        """Take new settings."""
        checks = {name: check for name, check in camera.checks.items() if check.when_topic}
        if (checks, camera.frame_rate) != (self._checks, self._rate):
            self._checks, self._rate = checks, camera.frame_rate
            self.reset()

    def reset(self) -> None:
        """Drop all that is held."""
        self._frames: OrderedDict[int, tuple[Frame, int]] = OrderedDict()
        self._bytes = 0
        self._early: deque[tuple[str, Detections]] = deque(maxlen=16)
        self._gates = {name: _Gate(Sampler(self._rate)) for name in self._checks}

    def offer(self, frame: Frame, size: int) -> None:
        """Hold a frame of so many bytes until its detections come."""
        if not self._checks:
            return
        self._bytes += size - self._frames.pop(frame.stamp, (frame, 0))[1]
        self._frames[frame.stamp] = frame, size
        while len(self._frames) > 1 and (
            self._bytes > MAX_BYTES or len(self._frames) > _MOST_FRAMES
        ):
            self._bytes -= self._frames.popitem(last=False)[1][1]
        for topic, early in [each for each in self._early if each[1].stamp == frame.stamp]:
            self._early.remove((topic, early))
            self.detect(topic, early)
        for name, gate in self._gates.items():
            gate.heard = frame.time if gate.heard is None else gate.heard
            if frame.time - gate.heard >= _SILENCE:
                topic = self._checks[name].when_topic
                gate.problem = f'The detector on {topic} is silent.'
                if any(own == topic for own, _ in self._early):
                    gate.problem = (
                        f'The detections on {topic} have the stamp of no frame that is held. They '
                        "must carry their frame's header, and come soon after it."
                    )
                self._explain(gate, frame, gate.problem)

    def detect(self, topic: str, detections: Detections) -> None:
        """Take a detector's message."""
        if not (held := self._frames.get(detections.stamp)):
            self._early.append((topic, detections))
            return
        self._early = deque(
            (each for each in self._early if each[0] != topic or each[1].stamp > detections.stamp),
            16,
        )
        frame, found = held[0], {name.casefold() for name in detections.classes}
        for name, check in self._checks.items():
            gate, wanted = self._gates[name], {each.casefold() for each in check.when_classes}
            if check.when_topic != topic:
                continue
            gate.heard, gate.problem = next(reversed(self._frames.values()))[0].time, ''
            if not (found & wanted if wanted else found):
                what = f'no {" or ".join(check.when_classes)}' if wanted else 'nothing'
                self._explain(gate, frame, f'The detector on {topic} reports {what}.')
            else:
                gate.reason = None
                gate.seen = frame if gate.sampler.keeps(frame.time) else gate.seen

    def take(self) -> Detected:
        """Return the oldest frame that waits, for all checks that wait with it."""
        waiting = {
            name: (gate.seen, '') if gate.seen else gate.reason
            for name, gate in self._gates.items()
        }
        frame = min((each[0] for each in waiting.values() if each), key=lambda f: f.time)
        own = {name: each[1] for name, each in waiting.items() if each and each[0] is frame}
        for name, reason in own.items():
            gate = self._gates[name]
            gate.seen, gate.reason = None, None if reason else gate.reason
            gate.told = (frame.time, reason)
        return Detected(frame, tuple(own), {name: text for name, text in own.items() if text})

    def _explain(self, gate: _Gate, frame: Frame, reason: str) -> None:
        if gate.seen or reason != gate.told[1] or frame.time - gate.told[0] >= _REPEAT:
            gate.reason = frame, reason
