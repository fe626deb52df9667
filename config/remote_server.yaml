# Asks an OpenAI-compatible server. Give its key, if it has one, in the variable VLM_HTTP_API_KEY.
/**:
  ros__parameters:
    config_version: 1
    backend: "openai-http"
    http_server_url: "http://localhost:8000/v1"
    # The server's name for the model.
    model_path: "Qwen/Qwen2.5-VL-7B-Instruct"
    http_timeout: 10000
    http_concurrency: 2
    # With true, the default local model answers while the server does not. Prepare it first.
    local_fallback: false

    prompt: "What happens in these frames? Answer in one sentence."
    # Two seconds in each chunk, and a new chunk every second.
    frame_rate: 2.0
    chunk_size: 4
    chunk_overlap: 2
    vision_mode: "video"
    # vLLM takes real clips. With false, any server gets the frames with their times.
    http_video: false
    max_image_size: 768
