"""The looks at a camera's sampled chunks, for its prompt and the checks that need nothing else."""

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.looks.backlog import Backlog
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings


class SampledChunks(CameraSource):
    """Holds one chunk. A newer one drops it, so that answers never describe the far past.

    A caption can take longer than a thing stays or is away. So after one, the checks first catch
    up on the chunks that were dropped meanwhile.
    """

    def __init__(self, camera: Camera, settings: Settings, counts: Counts) -> None:
        super().__init__(camera, settings)
        self.waiting: tuple[Frame, ...] = ()
        self._backlog = Backlog()
        self._counts = counts

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. The chunk that waits is asked about under these."""
        super().configure(camera, settings)
        if not camera.samples_chunks:
            self.reset()
        elif not camera.for_chunks().checks:
            self._backlog.close()

    def note_caption(self) -> None:
        """Take note that the model begins a caption, for this camera or for another."""
        if self.camera.for_chunks().checks:
            self._backlog.open()

    def offer(self, taken: Taken) -> None:
        """See `CameraSource`."""
        if not taken.chunk:
            return
        if self.waiting:
            self._counts.dropped += 1
            self._backlog.add(self.waiting, taken.size * len(self.waiting))
        self.waiting = taken.chunk
        self._counts.chunks += 1

    def next_look(self) -> Look | None:
        """See `LookSource`."""
        if not self.waiting:
            return None
        camera = self.camera.for_chunks()
        max_age = min((check.max_age for check in camera.checks.values()), default=0)
        if stretch := self._backlog.next_stretch(self.waiting[-1].time, max_age):
            return Look(Reason.CATCH_UP, camera.only(camera.checks), stretch[-1], stretch=stretch)
        return Look(Reason.CHUNK, camera, self.waiting)

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        if look.stretch:
            self._backlog.covered(look.stretch, self.waiting[-1].time)
        else:
            self._backlog.close()
            self.waiting = ()

    def reset(self) -> None:
        """See `CameraSource`."""
        if self.waiting:
            self._counts.dropped += 1
        self.waiting = ()
        self._backlog.close()
