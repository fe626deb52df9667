"""The local backend: OpenVINO GenAI's `VLMPipeline`."""
