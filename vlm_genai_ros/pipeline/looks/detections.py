"""The looks at frames that a detector has reported on, for the checks with `when_topic`."""

from collections import deque
from dataclasses import dataclass

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.pipeline.looks.held_frames import HeldFrames
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import Settings

# A detector is silent once frames have come for this long without a message from it.
_SILENCE = 3 * SECOND
# While a check is not asked, a record says why at most this often.
_REPEAT = SECOND
# So many messages are kept whose frame has not come yet.
_MOST_EARLY = 16


def why_not_asked(check: Check, detections: Detections) -> str:
    """Say why a detector's message gives no reason to ask this check, or else nothing."""
    found = {name.casefold() for name in detections.classes}
    wanted = {name.casefold() for name in check.when_classes}
    if not wanted:
        return '' if found else f'The detector on {check.when_topic} reports nothing.'
    if found & wanted:
        return ''
    return f'The detector on {check.when_topic} reports no {" or ".join(check.when_classes)}.'


@dataclass(frozen=True)
class _Waiting:
    """A frame for one check. With a reason `not_asked`, its record only says that."""

    frame: Frame
    not_asked: str = ''


@dataclass
class _Gated:
    """One check that waits for a detector."""

    check: Check
    sampler: Sampler
    # The time of the camera's latest frame when the detector was last heard.
    heard: int | None = None
    problem: str = ''
    # The latest frame with its class. It goes before a later frame without.
    detected: _Waiting | None = None
    undetected: _Waiting | None = None
    # What its last record was about.
    told_time: int = 0
    told_reason: str = ''

    @property
    def waiting(self) -> _Waiting | None:
        return self.detected or self.undetected

    def explain(self, frame: Frame, reason: str) -> None:
        is_news = self.detected or reason != self.told_reason
        if is_news or frame.time - self.told_time >= _REPEAT:
            self.undetected = _Waiting(frame, reason)


class DetectedFrames(CameraSource):
    """Pairs a detector's messages with their frames, and holds one frame for each check."""

    def __init__(self, camera: Camera, settings: Settings) -> None:
        super().__init__(camera, settings)
        self.reset()

    @property
    def problems(self) -> dict[str, str]:
        """What is wrong with each detector, by its `when_topic`."""
        return {own.check.when_topic: own.problem for own in self._gated.values() if own.problem}

    @property
    def frame_id(self) -> str | None:
        """That of the camera's latest frame."""
        return self._held.latest.frame_id if self._held.latest else None

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. If they change what is asked or how often, all that is held goes."""
        before = (self._checks(), self.camera.frame_rate)
        super().configure(camera, settings)
        if (self._checks(), camera.frame_rate) != before:
            self.reset()

    def reset(self) -> None:
        """See `CameraSource`."""
        self._held = HeldFrames()
        self._early: deque[tuple[str, Detections]] = deque(maxlen=_MOST_EARLY)
        self._gated = {
            name: _Gated(check, Sampler(self.camera.frame_rate))
            for name, check in self._checks().items()
        }

    def offer(self, taken: Taken) -> None:
        """Hold the frame until its detections come."""
        frame = taken.frame
        if not frame or not self._gated:
            return
        self._held.add(frame, taken.size)
        for topic, early in list(self._early):
            if early.stamp == frame.stamp:
                self.detect(topic, early)
        for gated in self._gated.values():
            if gated.heard is None:
                gated.heard = frame.time
            if frame.time - gated.heard >= _SILENCE:
                gated.problem = self._why_unheard(gated.check.when_topic)
                gated.explain(frame, gated.problem)

    def detect(self, topic: str, detections: Detections) -> None:
        """Take a detector's message."""
        frame = self._held.at(detections.stamp)
        latest = self._held.latest
        if not frame or not latest:
            self._early.append((topic, detections))
            return
        for own, early in list(self._early):
            if own == topic and early.stamp <= detections.stamp:
                self._early.remove((own, early))
        for gated in self._gated.values():
            if gated.check.when_topic != topic:
                continue
            gated.heard = latest.time
            gated.problem = ''
            if reason := why_not_asked(gated.check, detections):
                gated.explain(frame, reason)
                continue
            gated.undetected = None
            if gated.sampler.keeps(frame.time):
                gated.detected = _Waiting(frame)

    def next_look(self) -> Look | None:
        """Return a look at the oldest frame that waits, for all checks that wait with it."""
        waiting = {name: own.waiting for name, own in self._gated.items() if own.waiting}
        if not waiting:
            return None
        frame = min((each.frame for each in waiting.values()), key=lambda each: each.time)
        reasons = {name: each.not_asked for name, each in waiting.items() if each.frame is frame}
        known = {name: CheckAnswer.not_asked(why) for name, why in reasons.items() if why}
        return Look(Reason.DETECTION, self.camera.only(reasons), (frame,), known=known)

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        for name in look.camera.checks:
            gated = self._gated[name]
            assert gated.waiting
            gated.told_time = look.last_frame.time
            gated.told_reason = gated.waiting.not_asked
            if gated.detected:
                gated.detected = None
            else:
                gated.undetected = None

    def _checks(self) -> dict[str, Check]:
        checks = self.camera.checks if self.settings.periodic else {}
        return {name: check for name, check in checks.items() if check.when_topic}

    def _why_unheard(self, topic: str) -> str:
        if any(own == topic for own, _ in self._early):
            return (
                f'The detections on {topic} have the stamp of no frame that is held. They '
                "must carry their frame's header, and come soon after it."
            )
        return f'The detector on {topic} is silent.'
