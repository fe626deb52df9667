"""One camera's way from frames to chunks, shared by the live node and replay."""

import logging
from dataclasses import dataclass, replace

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import MAX_CHUNK_BYTES, Chunk, Frame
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
    chunk: Chunk | None = None
    after: Break | None = None
    # The partial chunk before the break, with `keep_partial`.
    cut_short: Chunk | None = None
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
        self.epoch = 0
        self.frame_bytes = 0
        # Set while the node is not subscribed, so that the gap is not counted as the camera's.
        self.expects_gap = False
        self._warnings = ThrottledLog(_log)
        self._timeline, self.liveness = Timeline(), Liveness()
        self._camera, self._settings = camera, settings
        self._start_chunk()

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. A new rate or chunk shape restarts the chunk."""
        before = self._shape()
        self._camera, self._settings = camera, settings
        if self._shape() != before:
            self._start_chunk()

    def restart(self) -> None:
        """Forget the stream, and start a new epoch."""
        self.epoch += 1
        self._timeline, self.liveness = Timeline(), Liveness()
        self._start_chunk()

    def take(self, frame: Frame, sample: bool = True, keep_partial: bool = False) -> Taken:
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
        outage = 0.0 if self.expects_gap else self.liveness.overdue(frame.arrival)
        frame = self._with_liveness(frame)
        if frame.estimated:
            self.counts.unstamped += 1
            self._warn('zero', 'sent a frame stamped zero; using the receive time.', frame)
        partial = None
        if found:
            partial = (
                self.number(held) if keep_partial and (held := self._chunker.flush()) else None
            )
            self._start_chunk()
        if found and not (found is Break.GAP and self.expects_gap):
            self.counts.breaks += 1
            self.epoch += found is Break.REWIND
            self._warn('break', f'has a {found.value} in its stamps; a new chunk starts.', frame)
        self.expects_gap = False
        if not sample:
            self._start_chunk()
        kept = sample and self._sampler.keeps(frame.time)
        frames = self._chunker.add(frame) if kept else ()
        chunk = self.number(frames) if frames else None
        return Taken(frame, chunk, found, partial, outage)

    def flush(self) -> tuple[Frame, ...]:
        """Return the frames of the last partial chunk. No more frames are expected."""
        self.liveness = Liveness()
        return self._chunker.flush()

    def number(self, frames: tuple[Frame, ...]) -> Chunk:
        """Count these frames as the camera's next chunk."""
        self.counts.chunks += 1
        return Chunk(self._camera.name, frames, self.counts.chunks, self.epoch)

    def _with_liveness(self, frame: Frame) -> Frame:
        if self.expects_gap:
            self.liveness = Liveness()
        self.liveness.add(frame)
        self.counts.repeating = self.liveness.is_repeating
        # A simulator draws a still scene alike each time.
        is_frozen = (
            self.counts.repeating and self.liveness.was_live and not self._settings.use_sim_time
        )
        return replace(frame, frozen=True) if is_frozen else frame

    def _admit(self, frame: Frame) -> None:
        self.frame_bytes = measure(frame.image)
        if reason := oversized_chunk(self._settings.chunk_size, self.frame_bytes):
            raise FrameError(reason)

    def _shape(self) -> tuple[float, int, int]:
        return self._camera.frame_rate, self._settings.chunk_size, self._settings.chunk_overlap

    def _start_chunk(self) -> None:
        rate, size, overlap = self._shape()
        self._sampler, self._chunker = Sampler(rate), Chunker(size, overlap)

    def _warn(self, kind: str, text: str, frame: Frame) -> None:
        name = f'Camera {self._camera.name}' if self._camera.name else 'The camera'
        self._warnings.throttled(kind, f'{name} {text}', frame.arrival)
