"""What the queue and a camera's stream need of a source of looks."""

from abc import ABC, abstractmethod

from vlm_genai_ros.pipeline.answering.look import Look
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings


class LookSource(ABC):
    """Holds frames for the model, and bounds how many. The schedule's lock guards it.

    It makes its look only when the model is free, so the look has the newest frames and settings.
    """

    @abstractmethod
    def next_look(self) -> Look | None:
        """Return what it would ask the model now, if anything. This changes nothing."""

    @abstractmethod
    def started(self, look: Look) -> None:
        """Take note that the model has got the look that `next_look` returned."""


class CameraSource(LookSource):
    """A source that belongs to one camera. `Stream.sources` lists them all."""

    def __init__(self, camera: Camera, settings: Settings) -> None:
        self.camera = camera
        self.settings = settings

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings."""
        self.camera = camera
        self.settings = settings

    def offer(self, taken: Taken) -> None:
        """Take what came of the camera's latest frame. With `periodic` off, there is no call.

        This runs under the schedule's lock, at the camera's rate, so it must not decode pixels.
        Work on pixels belongs to the scout. `taken.frame` is None if the frame was refused.
        """

    def tick(self, now: float) -> None:
        """Let time pass."""

    @abstractmethod
    def reset(self) -> None:
        """Drop all that is held, as after a rewind, or when `periodic` goes off."""
