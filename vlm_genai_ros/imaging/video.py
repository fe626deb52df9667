"""Decodes video with PyAV, and lets no picture through that damage or a loss has broken."""

import threading
from itertools import takewhile
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import DeferredImage
from vlm_genai_ros.imaging.raw import BAYER, MAX_PIXELS, colour_to_rgb

LATE_START = 'does not start with a whole keyframe'
BROKEN = 'has lost or damaged video packets'


def deferred(picture: av.VideoFrame, mosaic: str = '') -> DeferredImage:
    """Wrap a decoded picture. It is converted, and turned as its stream says, when looked at.

    With a `mosaic`, such as rggb, its brightness holds that Bayer pattern.
    """
    turns = round(picture.rotation / 90) % 4
    converting = threading.Lock()

    def to_rgb() -> np.ndarray:
        if mosaic:
            rows = np.frombuffer(bytes(picture.planes[0]), np.uint8).reshape(picture.height, -1)
            return np.rot90(
                colour_to_rgb(BAYER[mosaic], rows[:, : picture.width, None]), turns
            ).copy()
        try:
            with converting:
                rgb = VideoReformatter().reformat(picture, format='rgb24').to_ndarray()
        except (av.FFmpegError, ValueError) as error:
            raise FrameError(f'A video frame cannot be converted: {error}.') from None
        return np.ascontiguousarray(np.rot90(rgb, turns))

    size = (picture.width, picture.height)
    return DeferredImage(*(size[::-1] if turns % 2 else size), to_rgb)


class Decoder:
    """FFmpeg would paint over what is missing. This starts anew, and waits for a keyframe."""

    def __init__(self, context: Any) -> None:
        # Frame threads report an error only after later pictures have been built on it, and
        # with slice threads H.264 does not mark the pictures that it has patched up.
        context.thread_type = 'SLICE'
        context.thread_count = 1 if context.name in ('h264', 'libdav1d') else 0
        context.options = {'err_detect': 'explode', 'max_pixels': str(MAX_PIXELS)}
        self._context = context
        # The frames that have given no picture so far, and whether any was lost after the start.
        self.missing = 0
        self.broken = False
        self.restarts = 0
        # Whether no picture can come before the next keyframe.
        self.waiting = True

    @classmethod
    def for_codec(cls, name: str) -> 'Decoder':
        """Make a decoder for packets that come with no container."""
        return cls(av.CodecContext.create(name, 'r'))

    @property
    def reason(self) -> str:
        """Why frames are missing, in words that go after the stream's name."""
        return BROKEN if self.broken else LATE_START

    def decode_bytes(self, data: bytes, key: int) -> list[av.VideoFrame]:
        """Decode a packet whose picture is to have `key` as its `pts`."""
        packet = av.Packet(len(data))
        packet.update(data)
        packet.pts = key
        return self.decode(packet)

    def decode(self, packet: av.Packet) -> list[av.VideoFrame]:
        """Return the whole pictures that a frame's packet completes."""
        self.missing += not packet.is_discard
        return self._decode(packet)

    def interrupt(self) -> list[av.VideoFrame]:
        """Take note that packets are missing here. Return the pictures from before that."""
        pictures = self.finish()
        self._restart()
        return pictures

    def finish(self) -> list[av.VideoFrame]:
        """Return the pictures that were held back to be put in order."""
        return self._decode(None)

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:
            self._restart()
            return []
        whole = list(takewhile(lambda picture: not picture.is_corrupt, pictures))
        self.missing -= len(whole)
        self.waiting &= not whole
        if len(whole) < len(pictures):
            self._restart()
        return whole

    def _restart(self) -> None:
        self._context.flush_buffers()
        self.restarts += 1
        self.broken |= not self.waiting
        self.waiting = True
