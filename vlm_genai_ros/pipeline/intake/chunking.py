"""Groups sampled frames into chunks, which may overlap."""

from vlm_genai_ros.core.frames import Frame


class Chunker:
    """Holds fewer than `size` frames."""

    def __init__(self, size: int, overlap: int) -> None:
        self._size = size
        self._overlap = overlap
        self._held: list[Frame] = []
        self._unseen = False

    def add(self, frame: Frame) -> tuple[Frame, ...]:
        """Return the chunk that this frame completes, in order of time, or nothing."""
        self._held.append(frame)
        self._held.sort(key=lambda held: held.time)
        self._unseen = len(self._held) < self._size
        if self._unseen:
            return ()
        frames = tuple(self._held)
        self._held = self._held[self._size - self._overlap :]
        return frames

    def flush(self) -> tuple[Frame, ...]:
        """Empty the chunker. Return the partial chunk, if a frame in it was in no chunk yet."""
        frames = tuple(self._held) if self._unseen else ()
        self._held = []
        self._unseen = False
        return frames
