"""The little about packets that FFmpeg does not tell: the codec, and lost H.264 packets."""

import re
from collections.abc import Iterator
from contextlib import suppress

_START = re.compile(b'\0\0\1(?=.)', re.DOTALL)
_LABELS = {'h264': re.compile(r'264|\bavc'), 'hevc': re.compile('265|hevc')}
_H264_KEY, _H264_SEQUENCE = 5, 7
_H264_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
# Enough for the fields that are read here, scaling lists included.
_HEAD_BYTES = 1024


def is_video(label: str, data: bytes) -> bool:
    """Say whether the data is a video packet. No picture file starts like H.264 or H.265."""
    return data.startswith((b'\0\0\1', b'\0\0\0\1')) or bool(_only_labelled(label))


def codec_of(label: str, data: bytes) -> str | None:
    """Return FFmpeg's name for the codec, by a keyframe's parameter set or else by the label."""
    if (codec := _only_labelled(label)) and not is_video('', data):
        return codec
    for head in _heads(data):
        if head[:2] == b'\x40\x01':
            return 'hevc'
        if head[0] & 0x9F == _H264_SEQUENCE and head[1:2] > b'\x20':
            return 'h264'
    return next((name for name, words in _LABELS.items() if words.search(label.lower())), None)


def has_picture(codec: str, data: bytes) -> bool:
    """Say whether the packet holds more than parameter sets and notes."""
    if codec == 'h264':
        return any(1 <= head[0] & 0x1F <= _H264_KEY for head in _heads(data))
    return codec != 'hevc' or any(head[0] >> 1 < 32 for head in _heads(data))


class FrameNumbers:
    """Follows H.264's `frame_num`. FFmpeg fills a gap in it with copies, and says nothing."""

    def __init__(self) -> None:
        self.bits = 0
        self._planes = False
        self._last: int | None = None

    def follows(self, data: bytes) -> bool:
        """Say whether no picture that others are built on is missing before this packet."""
        with suppress(ValueError):
            for head in _heads(data):
                kind = head[0] & 0x1F
                if kind == _H264_SEQUENCE:
                    self._read_sequence(_Bits(head))
                elif kind in (1, _H264_KEY) and self.bits:
                    return self._read_slice(_Bits(head[:32]), kind, is_reference=head[0] > 0x1F)
        return True

    def _read_slice(self, bits: '_Bits', kind: int, is_reference: bool) -> bool:
        for _ in ('first_mb_in_slice', 'slice_type', 'pic_parameter_set_id'):
            bits.number()
        bits.take(2 * self._planes)
        number = bits.take(self.bits)
        last = self._last
        self._last = number if is_reference else number - 1
        return kind == _H264_KEY or last is None or (number - last) % (1 << self.bits) <= 1

    def _read_sequence(self, bits: '_Bits') -> None:
        profile = bits.take(24) >> 16
        bits.number()
        self._planes = False
        if profile in _H264_HIGH_PROFILES:
            full_colour = bits.number() == 3
            self._planes = bool(full_colour and bits.take(1))
            bits.number(), bits.number(), bits.take(1)
            for index in range((12 if full_colour else 8) * bits.take(1)):
                scale = 8
                for _ in range((16 if index < 6 else 64) * bits.take(1)):
                    code = bits.number()
                    if not (scale := (scale + (code + 1) // 2 * (code % 2 or -1)) % 256):
                        break
        self.bits = min(bits.number(), 12) + 4


class _Bits:
    def __init__(self, unit: bytes) -> None:
        self._rest = ''.join(f'{byte:08b}' for byte in unit[1:].replace(b'\0\0\3', b'\0\0'))

    def take(self, count: int) -> int:
        part = self._rest[:count]
        self._rest = self._rest[count:]
        return int(part, 2) if count else 0

    def number(self) -> int:
        """Read an Exp-Golomb code."""
        return self.take(2 * self._rest.index('1') + 1) - 1


def _only_labelled(label: str) -> str:
    """Return the decoder for a codec whose packets have no mark. FFmpeg's `av1` needs a GPU."""
    found = re.search('av1|vp[89]', label.lower().partition(';')[0])
    return found[0].replace('av1', 'libdav1d') if found else ''


def _heads(data: bytes) -> Iterator[bytes]:
    return (data[found.end() : found.end() + _HEAD_BYTES] for found in _START.finditer(data))
