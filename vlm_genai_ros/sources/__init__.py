"""Bags, videos, images and samples as streams of frames, and loaders that return arrays."""

from vlm_genai_ros.sources.images import load_image
from vlm_genai_ros.sources.video import video_metadata, video_to_ndarrays

__all__ = ['load_image', 'video_metadata', 'video_to_ndarrays']
