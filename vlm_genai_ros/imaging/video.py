"""Decodes video with PyAV, and lets no picture through that damage or a loss has broken."""

from fractions import Fraction
from itertools import takewhile
from typing import Any

import av

from vlm_genai_ros.core.frames import DeferredImage
from vlm_genai_ros.imaging.display import Display, deferred
from vlm_genai_ros.imaging.raw import MAX_PIXELS

LATE_START = 'does not start with a whole keyframe'
BROKEN = 'has lost or damaged video packets'


class Decoder:
    """FFmpeg would paint over what is missing. This starts anew, and waits for a keyframe."""

    def __init__(self, context: Any, pixel_aspect: Fraction | None = None) -> None:
        """Take a `pixel_aspect` only from a container that overrides the codec's."""
        # Frame threads report an error only after later pictures have been built on it, and
        # with slice threads H.264 does not mark the pictures that it has patched up.
        context.thread_type = 'SLICE'
        context.thread_count = 1 if context.name in ('h264', 'libdav1d') else 0
        context.options = {'err_detect': 'explode', 'max_pixels': str(MAX_PIXELS)}
        self._context = context
        self._pixel_aspect = pixel_aspect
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

    def image(self, picture: av.VideoFrame, mosaic: str = '') -> DeferredImage:
        """Wrap a picture that this has just returned, to be shown as its stream says."""
        return deferred(picture, Display.of(self._context, self._pixel_aspect), mosaic)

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
