"""The looks at a camera's sampled chunks, for its prompt and the checks that need nothing else."""

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.looks.catch_up import CatchUp
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings


class SampledChunks(CameraSource):
    """Holds one chunk. A newer one drops it, so that answers never describe the far past.

    Its `catch_up` gets the dropped chunks. Those are older, so its looks go first.
    """

    def __init__(self, camera: Camera, settings: Settings, counts: Counts) -> None:
        super().__init__(camera, settings)
        self.waiting: tuple[Frame, ...] = ()
        self.catch_up = CatchUp(camera, settings)
        self._counts = counts

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. The chunk that waits is asked about under these."""
        super().configure(camera, settings)
        if not camera.samples_chunks:
            self.reset()

    def offer(self, taken: Taken) -> None:
        """See `CameraSource`."""
        if not taken.chunk:
            return
        if self.waiting:
            self._counts.dropped += 1
            self.catch_up.backlog.add(self.waiting, taken.size * len(self.waiting))
        self.waiting = taken.chunk
        self._counts.chunks += 1

    def next_look(self) -> Look | None:
        """See `LookSource`."""
        if not self.waiting or self.catch_up.next_look():
            return None
        return Look(Reason.CHUNK, self.camera.for_chunks(), self.waiting)

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        self.waiting = ()
        self.catch_up.reset()

    def reset(self) -> None:
        """See `CameraSource`."""
        if self.waiting:
            self._counts.dropped += 1
        self.waiting = ()
        self.catch_up.reset()
