"""The chunks that a camera dropped during a caption, on which its checks then catch up."""

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.pipeline.looks.held_frames import MAX_BYTES

# The chunks that are kept are at least this far apart.
_SPACING = SECOND // 2
# A shorter backlog could not hide the usual `release`, and is not worth a look.
_WORTH_A_LOOK = 3 * SECOND // 2
# One look covers at least this much of the backlog.
_LEAST_STRETCH = SECOND
# It covers so many times as long as it takes. So catching up takes about as long as the caption.
_PACE = 2
# With more chunks than this, or more bytes than `MAX_BYTES`, every other one is let go.
_MOST_CHUNKS = 64

Frames = tuple[Frame, ...]


class Backlog:
    """Times are those of the camera's frames, and `now` is that of its newest chunk."""

    def __init__(self) -> None:
        self._is_open = False
        self._chunks: list[Frames] = []
        # When the latest look at this backlog began.
        self._began: int | None = None
        # What such a look took. It sizes the next backlog's first look, and no later one, since
        # a look that was held up would leave too few looks to measure again.
        self._took = 0

    @property
    def is_empty(self) -> bool:
        """Whether it holds no chunk."""
        return not self._chunks

    def open(self) -> None:
        """Keep the dropped chunks from now on, until the checks have caught up."""
        self._is_open = True

    def close(self) -> None:
        """Forget all chunks, and keep no more."""
        if self._chunks:
            self._took = 0
        self._is_open = False
        self._chunks = []
        self._began = None

    def add(self, chunk: Frames, size: int) -> None:
        """Take a chunk that was dropped, and that takes so many bytes."""
        is_near = self._chunks and chunk[-1].time - self._chunks[-1][-1].time < _SPACING
        if self._is_open and not is_near:
            self._chunks.append(chunk)
        if len(self._chunks) * max(size, MAX_BYTES // _MOST_CHUNKS) > MAX_BYTES:
            del self._chunks[::2]

    def next_stretch(self, now: int, max_age: float) -> tuple[Frames, ...]:
        """Return the chunks that the next look chooses from. Its answer must not be too old."""
        length = max(_PACE * self._look_time(now), _LEAST_STRETCH)
        oldest = now + length + _SPACING - max_age * SECOND
        chunks = [chunk for chunk in self._chunks if chunk[-1].time >= oldest]
        if not chunks or (self._began is None and now - chunks[0][-1].time < _WORTH_A_LOOK):
            return ()
        return tuple(chunk for chunk in chunks if chunk[-1].time < chunks[0][-1].time + length)

    def covered(self, stretch: tuple[Frames, ...], now: int) -> None:
        """Take note that a look at this stretch begins."""
        self._took = 0 if self._began is None else now - self._began
        self._began = now
        self._chunks = [chunk for chunk in self._chunks if chunk[-1].time > stretch[-1][-1].time]
        if not self._chunks:
            self.close()

    def _look_time(self, now: int) -> int:
        return self._took if self._began is None else now - self._began
