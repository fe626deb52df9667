"""The remote backend: any server with OpenAI's Chat Completions API."""
