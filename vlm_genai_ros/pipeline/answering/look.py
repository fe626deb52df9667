"""A look is the one kind of request to the model: these frames, these checks, this reason."""

import enum
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.things.inquiry import CloseUp


class Reason(enum.Enum):
    """Why the model is asked. `pipeline/looks` has the source of each."""

    CHUNK = 'The frames were sampled for the prompt and the checks.'
    CATCH_UP = 'The frames were dropped during a caption, and the checks have yet to see them.'
    QUESTION = 'Somebody has asked a question of their own.'
    TRIGGER = 'Somebody has asked for the prompt and the checks, now.'
    DETECTION = 'A detector has reported on the frame.'
    CATCH = 'The scout finds this frame the likeliest yes.'
    DOUBT = 'The scout is in doubt about the frame.'
    AUDIT = 'The scout is sure, and the frame was drawn at random to check on it.'
    CLOSE_UP = 'There are questions about one thing, or one event.'

    @property
    def has_own_prompt(self) -> bool:
        """Whether its prompt is not the camera's, so that neither its form nor its answer is."""
        return self in (Reason.QUESTION, Reason.CLOSE_UP)

    @property
    def is_routine(self) -> bool:
        """Whether the last answer may be given again while the scene has not changed."""
        return self in (Reason.CHUNK, Reason.CATCH_UP, Reason.CATCH)


@dataclass(frozen=True, eq=False)
class Look:
    """`camera` holds just the prompt and the checks that are asked: see `Camera.only`."""

    reason: Reason
    camera: Camera
    frames: tuple[Frame, ...]
    # The chunks of which the worker chooses one to be its `frames`, when the checks catch up.
    stretch: tuple[tuple[Frame, ...], ...] = ()
    # What the scout has made of the frame. If it has not seen it, it gets the taught checks first.
    scouted: ScoutResult | None = None
    # The answers that are known without asking, as when a detector saw nothing.
    known: Mapping[str, CheckAnswer] = field(default_factory=dict)
    # The checks whose thing has been gone for their `release` before this frame, by a detector.
    gone: tuple[str, ...] = ()
    # The form of a question's answer, and the part of the picture that it is about.
    constraint: Constraint | None = None
    choices: tuple[str, ...] = ()
    region: tuple[float, ...] = ()
    close_up: CloseUp | None = None
    # Set once the answer is no longer wanted. The model stops soon, and there is no record.
    cancel: threading.Event = field(default_factory=threading.Event)

    @property
    def last_frame(self) -> Frame:
        """The frame that the record, the states and the scout go by."""
        return self.frames[-1]

    @property
    def is_caption(self) -> bool:
        """Whether it asks for a text, by `prompt` or `describe`, that nobody is waiting for."""
        return self.reason in (Reason.CHUNK, Reason.CLOSE_UP) and bool(self.camera.prompt)

    def without(self, answered: Mapping[str, CheckAnswer]) -> 'Look':
        """Return what is left to ask, once these checks have their answers."""
        checks = {name: own for name, own in self.camera.checks.items() if name not in answered}
        return replace(self, camera=replace(self.camera, checks=checks))
