"""Decodes and measures an image of any kind."""

from functools import lru_cache

import numpy as np

from vlm_genai_ros.core.frames import DeferredImage, Image, RawImage
from vlm_genai_ros.imaging.compressed import decode_compressed, read_header
from vlm_genai_ros.imaging.raw import check_raw, check_size, decode_raw


# Several things look at one frame in a row, on the threads of the model and of the scout.
@lru_cache(maxsize=2)
def decode(image: Image) -> np.ndarray:
    """Return the image as RGB, which the caller must not change, or raise `FrameError`."""
    if isinstance(image, DeferredImage):
        return image.to_rgb()
    return decode_raw(image) if isinstance(image, RawImage) else decode_compressed(image)


def measure(image: Image) -> int:
    """Return the bytes that holding or decoding the image takes, or raise `FrameError`."""
    if isinstance(image, DeferredImage):
        check_size(image.width, image.height, 0)
        return image.width * image.height * 3
    if isinstance(image, RawImage):
        check_raw(image)
    size = image if isinstance(image, RawImage) else read_header(image)
    return max(len(image.data), size.width * size.height * 3)
