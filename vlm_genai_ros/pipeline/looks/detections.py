"""The looks at frames that a detector has reported on, for the checks with `when_topic`."""

from collections import deque

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.detector import DetectorReport
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.looks.gating import REPEAT, Gated
from vlm_genai_ros.pipeline.looks.held_frames import HeldFrames
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.support import QUICK

# A detector is silent once frames have come for this long without a message from it.
_SILENCE = 3 * SECOND
# A driver that rounds its stamps keeps its offset from the frames within so many nanoseconds.
_STEADY = SECOND // 10_000
# So many messages are kept whose frame has not come yet.
_MOST_EARLY = 16
# The diagnostics name so many of the classes that a detector has reported.
_MOST_CLASSES = 20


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
        # By `when_topic`, the first few classes that have come.
        self.classes: dict[str, set[str]] = {}
        self._held = HeldFrames()
        # By `when_topic`, how far the latest message that was near a frame was from it.
        self._offsets: dict[str, int] = {}
        self._reports: list[DetectorReport] = []
        # By `when_topic`, the times of the frames of its latest message and of its latest silence.
        self._heard: dict[str, int] = {}
        self._missed: dict[str, int] = {}
        self._early: deque[tuple[str, Detections]] = deque(maxlen=_MOST_EARLY)
        self._gated = {
            name: Gated(check, self.camera.frame_rate) for name, check in self._checks().items()
        }

    def offer(self, taken: Taken) -> None:
        """Hold the frame until its detections come."""
        frame = taken.frame
        if not frame or not self._gated:
            return
        self._held.add(frame, taken.size)
        for topic, early in list(self._early):
            if self._held.is_near(early.stamp, frame.stamp):
                self.detect(topic, early)
        for gated in self._gated.values():
            if gated.heard is None:
                gated.heard = frame.time
            if frame.time - gated.heard >= _SILENCE:
                gated.silence = self._why_unheard(gated.check.when_topic)
                gated.explain(frame, CheckAnswer.not_asked(gated.silence, saw_nothing=False))
                self._report_silence(gated.check.when_topic, frame, gated.silence)

    def detect(self, topic: str, detections: Detections) -> None:
        """Take a detector's message."""
        if not self._gated:
            return
        classes = self.classes.setdefault(topic, set())
        classes.update(sorted(detections.classes - classes)[: _MOST_CLASSES - len(classes)])
        frame = self._held.at(detections.stamp)
        latest = self._held.latest
        if not frame or not latest or self._is_chance(topic, detections.stamp - frame.stamp):
            self._early.append((topic, detections))
            return
        for own, early in list(self._early):
            if own == topic and early.stamp <= detections.stamp:
                self._early.remove((own, early))
        for gated in self._gated.values():
            if gated.check.when_topic == topic:
                gated.heard = latest.time
                gated.take(frame, detections)
        answered = self._answered_by(topic)
        problems = {name: gated.mismatch for name, gated in answered.items() if gated.mismatch}
        is_quick = topic in self._heard and frame.time - self._heard[topic] <= QUICK
        self._heard[topic] = frame.time
        if answered:
            self._reports.append(DetectorReport(topic, frame, detections, problems, is_quick))

    def take_reports(self) -> list[DetectorReport]:
        """Return what has come for the checks that a detector answers itself."""
        reports = self._reports
        self._reports = []
        return reports

    def next_look(self) -> Look | None:
        """Return a look at the oldest frame that waits, for all checks that wait with it."""
        waiting = {name: own.waiting for name, own in self._gated.items() if own.waiting}
        if not waiting:
            return None
        frame = min((each.frame for each in waiting.values()), key=lambda each: each.time)
        own = {name: each for name, each in waiting.items() if each.frame is frame}
        known = {name: each.known for name, each in own.items() if each.known}
        gone = tuple(name for name, each in own.items() if each.after_release)
        return Look(Reason.DETECTION, self.camera.only(own), (frame,), known=known, gone=gone)

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        for name in look.camera.checks:
            gated = self._gated[name]
            assert gated.waiting
            gated.told_time = look.last_frame.time
            gated.told = gated.waiting.known
            if gated.waiting.after_release:
                gated.is_released = False
            if gated.detected:
                gated.detected = None
            else:
                gated.undetected = None

    def _answered_by(self, topic: str) -> dict[str, Gated]:
        own = {name: each for name, each in self._gated.items() if each.check.is_detected}
        return {name: each for name, each in own.items() if each.check.when_topic == topic}

    def _report_silence(self, topic: str, frame: Frame, reason: str) -> None:
        if (own := self._answered_by(topic)) and frame.time - self._missed.get(topic, 0) >= REPEAT:
            self._missed[topic] = frame.time
            problems = dict.fromkeys(own, CheckAnswer.not_asked(reason, saw_nothing=False))
            self._reports.append(DetectorReport(topic, frame, None, problems))

    def _is_chance(self, topic: str, offset: int) -> bool:
        """Say whether a message is near a frame only by chance.

        That happens to a detector with stamps of its own. Its offset then varies, and its other
        messages have found no frame.
        """
        before = self._offsets.get(topic, 0)
        self._offsets[topic] = offset
        is_steady = min(abs(offset), abs(offset - before)) <= _STEADY
        unmatched = sum(own == topic for own, _ in self._early)
        return not is_steady and unmatched > 1

    def _checks(self) -> dict[str, Check]:
        checks = self.camera.checks.items()
        return {name: check for name, check in checks if check.when_topic and not check.about}

    def _why_unheard(self, topic: str) -> str:
        if any(own == topic for own, _ in self._early):
            return (
                f'The detections on {topic} have the stamp of no frame that is held. They '
                "must carry their frame's header, and come soon after it."
            )
        return f'The detector on {topic} is silent.'
