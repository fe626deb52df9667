"""The local backend: OpenVINO GenAI's `VLMPipeline`."""

from vlm_genai_ros.backends.openvino_genai.backend import OpenVinoBackend as make

__all__ = ['make']
