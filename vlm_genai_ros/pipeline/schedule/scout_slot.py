"""One camera's place at the scout."""

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.pipeline.answering.scout import Scout, ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.settings.cameras_and_checks import Camera


class ScoutSlot:
    """Holds one frame, which a newer one replaces. The scout never waits for the model."""

    def __init__(self, rate: float, counts: Counts) -> None:
        self.waiting: Frame | None = None
        self._running: ScoutJob | None = None
        self._sampler = Sampler(rate)
        self._counts = counts

    def offer(self, frame: Frame) -> None:
        """Let the frame wait for the scout, if the rate samples it."""
        if not self._sampler.keeps(frame.time):
            return
        self._counts.scout_frames += 1
        if self.waiting:
            self._counts.scout_dropped += 1
        self.waiting = frame

    def start(self, camera: Camera, scout: Scout) -> ScoutJob:
        """Hand the frame that waits to the scout."""
        assert self.waiting
        self._running = ScoutJob(self.waiting, camera, scout)
        self.waiting = None
        return self._running

    def finish(self, job: ScoutJob, result: ScoutResult) -> bool:
        """Count the scout's result, and say whether it is still wanted."""
        if job is not self._running:
            return False
        self._running = None
        self._counts.add_scout_result(result.answers, result.error)
        return True

    def reset(self, rate: float) -> None:
        """Drop the frame that waits, and the one that the scout is looking at."""
        self._counts.scout_dropped += bool(self.waiting) + bool(self._running)
        self.waiting = None
        self._running = None
        self._sampler = Sampler(rate)
