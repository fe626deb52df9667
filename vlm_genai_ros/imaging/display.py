"""Shows a decoded video picture as a player would, through FFmpeg's filters."""

import struct
import threading
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import av
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import DeferredImage
from vlm_genai_ros.imaging.raw import BAYER, check_size, colour_to_rgb

# The codes of ITU-T H.273 for PQ and HLG, and for the colours of BT.2020.
_HDR_TRANSFERS = (16, 18)
_WIDE_PRIMARIES = 9
# In degrees. PyAV cuts an angle to a whole number, so a right angle may read as 89.
_ANGLE_ERROR = 1
# Graphs that stay ready: enough for eight cameras that each need two.
_KEPT_GRAPHS = 16

# A filter's name and its options.
Filter = tuple[str, str]
# This keeps colours and white, and clips what is brighter, as an ordinary camera does. The
# perceptual intent keeps highlights, but turns white into a grey of 155.
_TO_SDR = 'out_primaries=bt709:out_transfer=bt709:intent=relative_colorimetric'
# By the number of quarter turns, counterclockwise.
_TURNS: tuple[list[Filter], ...] = (
    [],
    [('transpose', 'cclock')],
    [('hflip', ''), ('vflip', '')],
    [('transpose', 'clock')],
)


@dataclass(frozen=True)
class Display:
    """What a stream says about showing its pictures. `pixel_aspect` is width over height."""

    pixel_aspect: Fraction
    needs_colour_mapping: bool

    @classmethod
    def of(cls, context: Any, pixel_aspect: Fraction | None = None) -> 'Display':
        """Read it from a decoder. A container's `pixel_aspect` goes before the decoder's."""
        aspect = pixel_aspect or context.sample_aspect_ratio or Fraction(1)
        is_hdr = context.color_trc in _HDR_TRANSFERS
        return cls(
            pixel_aspect=Fraction(aspect.numerator, aspect.denominator),
            needs_colour_mapping=is_hdr or context.color_primaries == _WIDE_PRIMARIES,
        )


def deferred(picture: av.VideoFrame, display: Display, mosaic: str = '') -> DeferredImage:
    """Wrap a decoded picture. It is converted only when it is looked at.

    With a `mosaic`, such as rggb, its brightness holds that Bayer pattern.
    """
    # The squeezed side grows, so that no detail is lost.
    width = round(picture.width * max(display.pixel_aspect, Fraction(1)))
    height = round(picture.height / min(display.pixel_aspect, Fraction(1)))
    converting = threading.Lock()

    def to_rgb() -> np.ndarray:
        check_size(width, height, 0)
        try:
            with converting:
                rgb = _demosaiced(picture, mosaic) if mosaic else _coloured(picture, display)
                shown = _filtered(rgb, _geometry(picture, width, height))
                return np.ascontiguousarray(shown.to_ndarray())
        except (av.FFmpegError, ValueError) as error:
            raise FrameError(f'A video frame cannot be converted: {error}.') from None

    if _quarter_turns(picture) % 2:
        return DeferredImage(height, width, to_rgb)
    return DeferredImage(width, height, to_rgb)


def _demosaiced(picture: av.VideoFrame, mosaic: str) -> av.VideoFrame:
    rows = np.frombuffer(bytes(picture.planes[0]), np.uint8).reshape(picture.height, -1)
    rgb = colour_to_rgb(BAYER[mosaic], rows[:, : picture.width, None])
    return av.VideoFrame.from_ndarray(rgb, format='rgb24')


def _coloured(picture: av.VideoFrame, display: Display) -> av.VideoFrame:
    if display.needs_colour_mapping:
        return _filtered(picture, [('scale', _TO_SDR), ('format', 'rgb24')])
    # Stored answers and taught files depend on these very pixels.
    return VideoReformatter().reformat(picture, format='rgb24')


def _geometry(picture: av.VideoFrame, width: int, height: int) -> list[Filter]:
    """Return the filters that make the pixels square, and apply the display matrix."""
    filters: list[Filter] = []
    if (width, height) != (picture.width, picture.height):
        filters.append(('scale', f'{width}:{height}'))
    # The matrix's angle is that of the turn which follows this flip.
    if _is_mirrored(picture):
        # Alone, vflip only makes the step between rows negative, which PyAV 16 misreads.
        filters += [('vflip', ''), ('copy', '')]
    turns = _quarter_turns(picture)
    filters += _TURNS[turns % 4]
    tilt = picture.rotation - 90 * turns
    if abs(tilt) > _ANGLE_ERROR:
        filters.append(('rotate', f'{-tilt}*PI/180'))
    return filters


def _quarter_turns(picture: av.VideoFrame) -> int:
    return round(picture.rotation / 90)


def _is_mirrored(picture: av.VideoFrame) -> bool:
    try:
        # `picture.side_data` would make a cycle, and keep the pixels until a garbage collection.
        matrix = SideDataContainer(picture).get('DISPLAYMATRIX')  # type: ignore[call-arg]
    except ValueError:
        # PyAV 16 lists no side data at all if it does not know one kind of it.
        return False
    if matrix is None:
        return False
    a, b, _, c, d = struct.unpack_from('5i', bytes(matrix))
    return bool(a * d < b * c)


def _filtered(picture: av.VideoFrame, filters: list[Filter]) -> av.VideoFrame:
    if not filters:
        return picture
    source = (
        f'video_size={picture.width}x{picture.height}:pix_fmt={picture.format.name}:time_base=1:'
        f'colorspace={picture.colorspace}:range={picture.color_range}'
    )
    graph, busy = _graph((('buffer', source), *filters, ('buffersink', '')))
    with busy:
        graph.vpush(picture)
        return graph.vpull()


# A new graph for HDR first computes a table of colours, which takes as long as many pictures.
@lru_cache(maxsize=_KEPT_GRAPHS)
def _graph(filters: tuple[Filter, ...]) -> tuple[Graph, threading.Lock]:
    graph = Graph()
    graph.link_nodes(*(graph.add(name, options or None) for name, options in filters))
    graph.configure()
    return graph, threading.Lock()
