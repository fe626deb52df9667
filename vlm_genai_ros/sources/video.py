"""Video files, through PyAV."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.bitstream import BitStreamFilterContext

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.imaging.bitstream import FrameNumbers
from vlm_genai_ros.imaging.video import BROKEN, Decoder
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.source import Loss, OnLoss, warn

_log = logging.getLogger(__name__)
_USUAL_RATE = 30
# Cameras write tags that are not UTF-8. PyAV 19 puts up with that, and has dropped the option.
_LENIENT: dict[str, Any] = (
    {'metadata_errors': 'replace'} if int(av.__version__.partition('.')[0]) < 19 else {}
)
_MOST_JITTER = Fraction(1, 4)


class VideoSource:
    """A file's frames, as a player shows them, and stamped with their own times from 0."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        with _opened(path) as stream:
            # A raw stream has no times to take an average of.
            average = stream.start_time is not None and stream.average_rate
            rate = average or stream.guessed_rate or _USUAL_RATE
            self.rate = Fraction(rate.numerator, rate.denominator)
            count = stream.frames or round(_declared_seconds(stream) * self.rate)
            _warn_of_other_tracks(path, stream)
        self.topics: dict[str, int | None] = {'': count or None}

    def frames(self, topics: Collection[str], lost: OnLoss = warn) -> Iterator[tuple[str, Frame]]:
        """Yield every frame that decodes whole."""
        stamp = -1 / self.rate
        offset = None
        with _opened(self._path) as stream:
            # AVI has only the times of decoding.
            clock = 'dts' if stream.container.format.name == 'avi' else 'pts'
            decoder = Decoder(stream.codec_context, _containers_pixel_aspect(stream))
            for picture in self._pictures(stream, decoder, lost):
                # Raw streams have no times, and those of joined files start again.
                if (ticks := getattr(picture, clock)) is None:
                    stamp += 1 / self.rate
                else:
                    own = ticks * stream.time_base
                    if offset is None or own + offset < stamp - _MOST_JITTER:
                        offset = stamp + 1 / self.rate - own
                    stamp = max(own + offset, stamp + Fraction(1, 10**6))
                image = decoder.image(picture)
                yield '', Frame(image, round(stamp * SECOND), 'camera', arrival=float(stamp))

    def _pictures(self, stream: Any, decoder: Decoder, lost: OnLoss) -> Iterator[av.VideoFrame]:
        is_gap = _GapFinder(stream)
        packets = 0
        end = None
        failed = False
        late = False
        try:
            for packet in stream.container.demux(stream):
                if not packet.size:
                    continue
                late |= not packets and not packet.is_keyframe
                packets += 1
                if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                    own = time * stream.time_base
                    own += (packet.duration or 0) * stream.time_base or 1 / self.rate
                    end = own if end is None else max(end, own)
                if packet.is_corrupt or is_gap(packet):
                    yield from decoder.interrupt()
                if packet.is_corrupt:
                    decoder.missing += 1
                else:
                    yield from decoder.decode(packet)
        except av.FFmpegError:
            failed = True
        yield from decoder.finish()
        if decoder.broken or ((late or decoder.restarts) and decoder.missing > 0):
            lost(Loss(f'{self._path} {decoder.reason}.', max(decoder.missing, 0) or None))
        start = (stream.start_time or 0) * stream.time_base
        short = (_declared_seconds(stream) + start - end) * self.rate if end is not None else 0
        # Edit lists make the count too high, and rounding the duration, so both must agree.
        if (
            failed
            or (packets < stream.frames and short > 0.5)
            or (not stream.frames and short > 2)
        ):
            missing = stream.frames - packets if stream.frames else round(short)
            what = BROKEN if failed else 'was cut short'
            lost(Loss(f'{self._path} {what}.', missing if missing > 0 else None))


class _GapFinder:
    """Says of each packet whether H.264 packets are missing before it."""

    def __init__(self, stream: Any) -> None:
        self._numbers = FrameNumbers()
        self._filter = None
        if stream.codec_context.name == 'h264':
            with suppress(av.FFmpegError):
                self._filter = BitStreamFilterContext('h264_mp4toannexb', stream)

    def __call__(self, packet: av.Packet) -> bool:
        with suppress(av.FFmpegError):
            # The filter takes its packet for itself.
            for plain in self._filter.filter(av.Packet(bytes(packet))) if self._filter else ():
                return not self._numbers.follows(bytes(plain))
        return False


@contextmanager
def _opened(path: str | Path) -> Iterator[Any]:
    file = typed_path(path).resolve()
    if not file.exists():
        raise InputError(f'There is no video {path}.')
    try:
        # A playlist must not make FFmpeg reach for the network.
        options = {'protocol_whitelist': 'file'}
        container = av.open(str(file), container_options=options, **_LENIENT)
    except av.FFmpegError as error:
        raise InputError(
            f'Cannot open {path} as a video ({error.strerror}). Is it complete, and readable?'
        ) from None
    with container:
        stream = container.streams.best('video')
        if stream is None or stream.codec_context is None:
            raise InputError(f'{path} has no video that can be decoded.')
        yield stream


def _warn_of_other_tracks(path: str | Path, stream: Any) -> None:
    """Dash cameras put the front and the rear in one file. A cover picture is no such track."""
    tracks = [
        track
        for track in stream.container.streams.video
        if not track.disposition & av.stream.Disposition.attached_pic
    ]
    if len(tracks) > 1:
        _log.warning(
            '%s has %d video tracks, and only track %d is read. To copy another to a file of its '
            'own, run: ffmpeg -i FILE -map 0:TRACK -c copy NEW_FILE',
            path,
            len(tracks),
            stream.index,
        )


def _containers_pixel_aspect(stream: Any) -> Fraction | None:
    """Return it only if it overrides the codec's, which may change within the file."""
    aspect: Fraction | None = stream.sample_aspect_ratio
    return None if aspect == stream.codec_context.sample_aspect_ratio else aspect


def _declared_seconds(stream: Any) -> Fraction:
    """Return how long the file says that its video is, or 0."""
    start = (stream.start_time or 0) * stream.time_base
    if stream.container.format.name == 'avi':
        return Fraction(stream.frames * stream.time_base)
    with suppress(KeyError, ValueError):
        hours, minutes, seconds = map(Fraction, stream.metadata['DURATION'].split(':'))
        return Fraction(hours * 3600 + minutes * 60 + seconds - start)
    if stream.duration:
        return Fraction(stream.duration * stream.time_base)
    # The file's own length may be that of its sound.
    if len(stream.container.streams) == 1 and stream.container.duration:
        return Fraction(stream.container.duration, av.time_base) - start
    return Fraction(0)
