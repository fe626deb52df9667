"""One camera's way from frames to chunks, shared by the live node and replay."""

import logging
from dataclasses import dataclass, replace

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import MAX_CHUNK_BYTES, Frame
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.decoding import measure
from vlm_genai_ros.pipeline.intake.chunking import Chunker
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.intake.liveness import Liveness
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.pipeline.intake.timeline import Break, Timeline
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Taken:
    """What came of one frame. A refused frame gives nothing at all."""

    frame: Frame | None = None
    # The bytes that holding or decoding the frame takes.
    size: int = 0
    # The frames of the chunk that it completes.
    chunk: tuple[Frame, ...] = ()
    after: Break | None = None
    # The partial chunk before that break. Replay answers it, and the live node does not.
    cut_short: tuple[Frame, ...] = ()
    # The seconds for which the camera had counted as stopped before this frame.
    outage: float = 0.0


def oversized_chunk(chunk_size: int, frame_bytes: int) -> str:
    """Say why so many frames cannot be held, or nothing if they can."""
    if chunk_size * frame_bytes <= MAX_CHUNK_BYTES:
        return ''
    return (
        f'chunk_size {chunk_size} needs {chunk_size * frame_bytes >> 20} MiB with these frames, '
        f'and the limit is {MAX_CHUNK_BYTES >> 20} MiB. '
        f'Use at most {MAX_CHUNK_BYTES // frame_bytes}.'
    )


class Intake:
    """Checks, samples and chunks frames. It decodes none."""

    def __init__(self, camera: Camera, settings: Settings) -> None:
        self.counts = Counts()
        self.frame_bytes = 0
        self._camera = camera
        self._settings = settings
        self._warnings = ThrottledLog(_log)
        self._expects_gap = False
        self.restart()

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. A new rate or chunk shape restarts the chunk."""
        before = self._shape()
        self._camera = camera
        self._settings = settings
        if self._shape() != before:
            self._start_chunk()

    def restart(self) -> None:
        """Forget the stream."""
        self._timeline = Timeline()
        self.liveness = Liveness()
        self._start_chunk()

    def pause(self) -> None:
        """Take note that the node is not subscribed, so the next gap is not the camera's fault."""
        self._expects_gap = True
        self.liveness = Liveness()

    def take(self, frame: Frame, sample: bool = True) -> Taken:
        """Check a frame and its stamp. With `sample`, the frame may also join a chunk."""
        self.counts.frames += 1
        try:
            self._admit(frame)
        except FrameError as error:
            self.counts.refused += 1
            self.counts.refusal = str(error)
            self._warn('refused', f'refused a frame: {error}', frame)
            return Taken()
        self.counts.refusal = ''

        frame, found = self._timeline.place(frame, self._sampler.period)
        outage = self.liveness.outage(frame.arrival)
        frame = self._with_liveness(frame)
        self._count_stamp(frame, found)
        cut_short = self._chunker.flush() if found else ()
        if found or not sample:
            self._start_chunk()
        is_kept = sample and self._sampler.keeps(frame.time)
        return Taken(
            frame=frame,
            size=self.frame_bytes,
            chunk=self._chunker.add(frame) if is_kept else (),
            after=found,
            cut_short=cut_short,
            outage=outage,
        )

    def flush(self) -> tuple[Frame, ...]:
        """Return the frames of the last partial chunk. No more frames are expected."""
        self.liveness = Liveness()
        return self._chunker.flush()

    def _admit(self, frame: Frame) -> None:
        self.frame_bytes = measure(frame.image)
        if reason := oversized_chunk(self._settings.chunk_size, self.frame_bytes):
            raise FrameError(reason)

    def _with_liveness(self, frame: Frame) -> Frame:
        self.liveness.add(frame)
        self.counts.repeating = self.liveness.is_repeating
        # A simulator draws a still scene alike each time.
        can_freeze = self.liveness.was_live and not self._settings.use_sim_time
        return replace(frame, frozen=True) if can_freeze and self.counts.repeating else frame

    def _count_stamp(self, frame: Frame, found: Break | None) -> None:
        if frame.estimated:
            self.counts.unstamped += 1
            self._warn('zero', 'sent a frame stamped zero; using the receive time.', frame)
        is_our_gap = found is Break.GAP and self._expects_gap
        if found and not is_our_gap:
            self.counts.breaks += 1
            self._warn('break', f'has a {found.value} in its stamps; a new chunk starts.', frame)
        self._expects_gap = False

    def _shape(self) -> tuple[float, int, int]:
        return self._camera.frame_rate, self._settings.chunk_size, self._settings.chunk_overlap

    def _start_chunk(self) -> None:
        rate, size, overlap = self._shape()
        self._sampler = Sampler(rate)
        self._chunker = Chunker(size, overlap)

    def _warn(self, kind: str, text: str, frame: Frame) -> None:
        name = f'Camera {self._camera.name}' if self._camera.name else 'The camera'
        self._warnings.throttled(kind, f'{name} {text}', frame.arrival)
