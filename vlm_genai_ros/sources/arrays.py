"""Videos as arrays, sampled as vLLM samples them."""

from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.sources.opening import open_video
from vlm_genai_ros.sources.source import Source, uniform_indices


def video_to_ndarrays(path: str | Path, num_frames: int = -1) -> np.ndarray:
    """Return evenly spaced frames as frames x height x width x 3 RGB bytes. -1 means all."""
    video = open_video(path)
    total = _count(video, path)
    if num_frames > total:
        raise InputError(f'{path} has {total} frames, fewer than the {num_frames} asked for.')
    wanted = set(uniform_indices(total, num_frames))
    frames = enumerate(video.frames([''], lambda loss: None))
    pictures = [decode(frame.image) for index, (_, frame) in frames if index in wanted]
    height, width = pictures[0].shape[:2]
    # A stream may change its size on the way.
    return np.stack([resize(rgb, (width, height)) for rgb in pictures])


def video_metadata(path: str | Path, num_frames: int = -1) -> dict[str, Any]:
    """Describe the file, and which of its frames `video_to_ndarrays` returns."""
    video = open_video(path)
    total = _count(video, path)
    indices = uniform_indices(total, num_frames)
    return {
        'total_num_frames': total,
        'fps': float(video.rate),
        'duration': float(total / video.rate),
        # To vLLM, this names the way in which the frames were chosen.
        'video_backend': 'opencv',
        'frames_indices': indices,
        'do_sample_frames': len(indices) == total,
    }


def _count(video: Source, path: str | Path) -> int:
    """Count by decoding, since a container's own figure is often an estimate."""
    if not (total := sum(1 for _ in video.frames(['']))):
        raise InputError(f'{path} has no frame that can be decoded.')
    return total
