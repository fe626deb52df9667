"""Turns a topic's video packets into frames, live or from a bag."""

import re
from collections import Counter, deque
from dataclasses import replace
from itertools import count, pairwise
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame
from vlm_genai_ros.imaging.bitstream import FrameNumbers, codec_of, has_picture, is_video

# No decoder holds a picture back for longer than this many packets.
_MOST_HELD = 64
_MOST_PREAMBLE = 1 << 16
# A looping bag may start again between keyframes. Smaller steps back are an unsteady clock's.
_REWIND = 5 * SECOND


class PacketStream:
    """Takes all of one topic's frames in order. Those that are not video pass as they are."""

    def __init__(self) -> None:
        self._codec: str | None = None
        self._decoder: Any = None
        self._numbers = FrameNumbers()
        self._pace = _Pace()
        self._keys = count()
        self._held: dict[int, Frame] = {}
        self._preamble = b''
        self._arrival = 0.0
        self._losses: Counter[str] = Counter()

    @property
    def waiting(self) -> bool:
        """Whether packets come in, and give no picture before the next keyframe."""
        return self._decoder.waiting if self._decoder else bool(self._losses)

    @property
    def losses(self) -> list[tuple[str, int]]:
        """After `finish`: what kept packets from giving a picture, and how many."""
        return list(self._losses.items())

    def take(self, frame: Frame) -> list[Frame]:
        """Return the whole pictures that this frame completes, each with its packet's header."""
        image = frame.image
        if not isinstance(image, CompressedImage) or not is_video(image.format, image.data):
            return [frame]
        self._arrival = frame.arrival
        codec = codec_of(image.format, image.data)
        frames = []
        # A label that is wrong must not undo what a keyframe has shown.
        is_marked = is_video('', image.data)
        is_sure = not (self._codec and is_marked) or codec_of('', image.data)
        if codec and codec != self._codec and is_sure:
            frames = self.finish()
            self._codec = codec
            self._decoder = _video().Decoder.for_codec(codec)
        if not self._codec:
            self._losses[_video().LATE_START] += 1
            return frames
        data = self._preamble + image.data
        self._preamble = b''
        if not has_picture(self._codec, data):
            self._preamble = data[-_MOST_PREAMBLE:]
            return frames
        follows = self._codec != 'h264' or self._numbers.follows(data)
        # AV1, VP8 and VP9 keep no count that shows a loss, so any gap in the stamps is one.
        cycle = 1 << {'h264': self._numbers.bits, 'hevc': 8}.get(self._codec, 0)
        if self._pace.may_hide_a_loss(frame.stamp, cycle) or not follows:
            frames += self._frames(self._decoder.interrupt())
        self._held[key := next(self._keys)] = frame
        self._held.pop(key - _MOST_HELD, None)
        return frames + self._frames(self._decoder.decode_bytes(data, key))

    def finish(self) -> list[Frame]:
        """Return the last pictures, which the decoder held back."""
        if not self._decoder:
            return []
        frames = self._frames(self._decoder.finish())
        if self._decoder.missing > 0:
            self._losses[self._decoder.reason] += self._decoder.missing
        self._codec = self._decoder = None
        return frames

    def _frames(self, pictures: list[Any]) -> list[Frame]:
        frames = []
        for picture in pictures:
            if packet := self._held.pop(picture.pts, None):
                self._pace.note(picture.pts, picture.key_frame)
                image = self._decoder.image(picture, _mosaic(packet))
                frames.append(replace(packet, image=image, arrival=self._arrival))
        return frames


class _Pace:
    """Finds, by the stamps, the losses after which a stream's own count happens to fit again."""

    def __init__(self) -> None:
        self._stamps: deque[int] = deque(maxlen=16)
        self._packets = 0
        self._keyframe: int | None = None
        self._period = 0

    def note(self, packet: int, is_keyframe: bool) -> None:
        if is_keyframe:
            self._period = 0 if self._keyframe is None else packet - self._keyframe
            self._keyframe = packet

    def may_hide_a_loss(self, stamp: int, cycle: int) -> bool:
        """Take the next packet's stamp. The stream counts up to `cycle`, from each keyframe."""
        stamps = list(self._stamps)
        place = self._packets - (self._keyframe or 0)
        self._stamps.append(stamp)
        self._packets += 1
        if stamps and 0 < stamp < min(stamps) - _REWIND:
            self._stamps = deque([stamp], maxlen=16)
            return True
        steps = sorted(after - before for before, after in pairwise(stamps))
        # The stamps of reordered pictures leap as a matter of course.
        if len(steps) < 4 or steps[0] <= 0:
            return False
        lost = round((stamp - stamps[-1]) / steps[len(steps) // 2]) - 1
        slack = 1 + lost // 32
        return lost >= (1 if cycle == 1 else 4) and any(
            ((place + n) % self._period - place if self._period else n) % cycle == 0
            for n in range(lost - slack, min(lost + slack + 1, lost - slack + cycle))
        )


def _mosaic(packet: Frame) -> str:
    """Return the Bayer pattern that ffmpeg_image_transport has sent as a grey picture, if any.

    Its label holds the codec, the pixel format, what was given to the encoder, and the original.
    """
    label = packet.image.format if isinstance(packet.image, CompressedImage) else ''
    found = re.match(r'[^;]*;(?!bayer)[^;]*;\s*bayer_(rggb|bggr|gbrg|grbg)8', label)
    return found[1] if found else ''


def _video() -> Any:
    """Import PyAV only for a topic that has video, since it is large and may be absent."""
    try:
        from vlm_genai_ros.imaging import video
    except ImportError as error:
        raise InputError(f'Decoding video needs PyAV ({error}). Run: make setup') from None
    return video
