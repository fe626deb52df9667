"""The remote backend: any server with OpenAI's Chat Completions API."""

from vlm_genai_ros.backends.openai_http.backend import HttpBackend as make

__all__ = ['make']
