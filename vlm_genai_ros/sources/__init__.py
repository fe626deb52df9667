"""Bags, videos, images and samples as streams of frames, and loaders that return arrays."""

from vlm_genai_ros.sources.arrays import video_metadata, video_to_ndarrays
from vlm_genai_ros.sources.images import load_image

__all__ = ['load_image', 'video_metadata', 'video_to_ndarrays']
