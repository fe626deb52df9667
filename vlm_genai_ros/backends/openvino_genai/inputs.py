"""Pictures as `VLMPipeline` takes them, marked so that its embedding cache cannot mix them up."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.pipeline.answering.backend import Request
from vlm_genai_ros.settings.placeholders import Part


def tagged_text(parts: Sequence[Part], as_clip: bool) -> str:
    """Join the parts, with the pipeline's model-independent tags for the frames."""
    kind = 'video' if as_clip else 'image'
    return ''.join(p if isinstance(p, str) else f'<ov_genai_{kind}_{p}>' for p in parts)


def vision_inputs(request: Request, as_clip: bool) -> dict[str, Any]:
    """Return the keyword arguments that give the pictures to `generate`."""
    pictures = request.pictures
    if not as_clip:
        return {'images': [_marked(picture.rgb[None], picture.digest) for picture in pictures]}
    height, width = pictures[-1].rgb.shape[:2]
    clip = np.stack([resize(picture.rgb, (width, height)) for picture in pictures])
    metadata = import_quietly('openvino_genai').VideoMetadata()
    metadata.fps = request.fps
    # Without indices, some models sample the clip again at a rate of their own.
    metadata.frames_indices = list(range(len(pictures)))
    digest = b''.join(picture.digest for picture in pictures) + repr(request.fps).encode()
    return {'videos': [_marked(clip, digest)], 'videos_metadata': [metadata]}


def _marked(pixels: np.ndarray, digest: bytes) -> Any:
    """Return a tensor whose first rows carry the digest in their lowest bits.

    The pipeline finds a cached embedding by a hash of an eighth or less of the bytes, so frames
    that differ in a small patch can collide. With the mark, the bytes that it reads depend on
    every pixel. No value moves by more than 1 in 255.
    """
    tensor = import_quietly('openvino').Tensor(pixels)
    start = tensor.data.reshape(-1)[: max(4096, pixels[0].size // 256)]
    bits = np.frombuffer(hashlib.shake_128(digest).digest(start.size), np.uint8) & 1
    start[:] = (start & 0xFE) | bits
    return tensor
