"""The looks with which a camera's checks catch up after a caption."""

from collections.abc import Collection

from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.looks.backlog import Backlog
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings


class CatchUp(CameraSource):
    """A caption can take longer than a thing stays or is away, so the checks get what it hid.

    It has a place of its own in the line, so that its looks do not cost the prompt its turn.
    """

    def __init__(self, camera: Camera, settings: Settings) -> None:
        super().__init__(camera, settings)
        self.backlog = Backlog()
        # The time of the camera's newest chunk.
        self._now = 0

    @property
    def behind(self) -> Collection[str]:
        """The checks that have frames to catch up on."""
        return () if self.backlog.is_empty else self.camera.for_chunks().checks

    def configure(self, camera: Camera, settings: Settings) -> None:
        """See `CameraSource`."""
        super().configure(camera, settings)
        if not camera.for_chunks().checks:
            self.reset()

    def note_caption(self) -> None:
        """Take note that the model begins a caption, for this camera or for another."""
        if self.camera.for_chunks().checks:
            self.backlog.open()

    def offer(self, taken: Taken) -> None:
        """See `CameraSource`."""
        if taken.chunk:
            self._now = taken.chunk[-1].time

    def next_look(self) -> Look | None:
        """See `LookSource`."""
        checks = self.camera.for_chunks().checks
        max_age = min((check.max_age for check in checks.values()), default=0)
        if not (stretch := self.backlog.next_stretch(self._now, max_age)):
            return None
        return Look(Reason.CATCH_UP, self.camera.only(checks), stretch[-1], stretch=stretch)

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        self.backlog.covered(look.stretch, self._now)

    def reset(self) -> None:
        """See `CameraSource`."""
        self.backlog.close()
