"""Where chunks wait for a busy model."""

from collections.abc import Callable
from dataclasses import replace

from vlm_genai_ros.core.frames import Chunk


class Mailbox:
    """One chunk a camera. The newest wins, and cameras take turns."""

    def __init__(self) -> None:
        self._waiting: dict[str, Chunk] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def put(self, chunk: Chunk) -> bool:
        """Store the chunk, which keeps its camera's place in line. Say whether one was dropped."""
        dropped = chunk.camera in self._waiting
        self._waiting[chunk.camera] = chunk
        return dropped

    def take(self, may_run: Callable[[str], bool] = lambda camera: True) -> Chunk | None:
        """Return the chunk of the camera that has waited longest, among those that may run."""
        camera = next(filter(may_run, self._waiting), None)
        return None if camera is None else self._waiting.pop(camera)

    def let_pass(self, chunk: Chunk) -> Chunk:
        """Return a chunk that overtakes its camera's waiting one, whose number it then takes."""
        if (waiting := self._waiting.get(chunk.camera)) is None:
            return chunk
        self._waiting[chunk.camera] = replace(waiting, sequence=chunk.sequence)
        return replace(chunk, sequence=waiting.sequence)

    def discard(self, camera: str) -> bool:
        """Drop the camera's chunk, and say whether there was one."""
        return self._waiting.pop(camera, None) is not None
