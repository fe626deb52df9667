"""One camera's place at the scout's worker."""

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.pipeline.answering.detector import DetectorReport
from vlm_genai_ros.pipeline.answering.scout import DETECTOR, Scout, ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.settings.cameras_and_checks import Camera

# The scout's own place among those of the detectors, which go by their topics.
_SCOUT = ''


class ScoutSlot:
    """Holds one frame for the scout, and one report of each detector. A newer one replaces it.

    They never wait for the model.
    """

    def __init__(self, rate: float, counts: Counts) -> None:
        # In the order of their turns.
        self.waiting: dict[str, Frame | DetectorReport] = {}
        self._running: ScoutJob | None = None
        self._rate = rate
        self._samplers: dict[str, Sampler] = {}
        self._counts = counts

    def offer(self, frame: Frame) -> None:
        """Let the frame wait for the scout, if the rate samples it."""
        if self._samples(_SCOUT, frame):
            self._hold(_SCOUT, frame)

    def offer_report(self, report: DetectorReport) -> None:
        """The same for a detector's report. One about its silence takes no message's place."""
        topic = report.model
        if self._samples(topic, report.frame) if report.detections else topic not in self.waiting:
            self._hold(topic, report)

    def start(self, camera: Camera, scout: Scout | None) -> ScoutJob:
        """Hand what has waited longest to the worker."""
        topic = next(iter(self.waiting))
        work = self.waiting.pop(topic)
        if isinstance(work, Frame):
            assert scout
            self._running = ScoutJob(work, camera.without_dependent_checks(), scout)
        else:
            own = [n for n, c in camera.checks.items() if c.is_detected and c.when_topic == topic]
            self._running = ScoutJob(work.frame, camera.only(own), work, by=DETECTOR)
        return self._running

    def finish(self, job: ScoutJob, result: ScoutResult) -> bool:
        """Count the result, and say whether it is still wanted."""
        if job is not self._running:
            return False
        self._running = None
        self._counts.add_scout_result(result.answers, result.error)
        return True

    def reset(self, rate: float) -> None:
        """Drop what waits, and what is being looked at."""
        self._counts.scout_dropped += len(self.waiting) + bool(self._running)
        self.waiting = {}
        self._running = None
        self._rate = rate
        self._samplers = {}

    def _samples(self, key: str, frame: Frame) -> bool:
        return self._samplers.setdefault(key, Sampler(self._rate)).keeps(frame.time)

    def _hold(self, key: str, work: Frame | DetectorReport) -> None:
        self._counts.scout_frames += 1
        self._counts.scout_dropped += key in self.waiting
        self.waiting[key] = work
