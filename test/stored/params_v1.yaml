/**:
  ros__parameters:
    backend: "openai-http"
    model_path: "model"
    device: "CPU"
    prompt: "Describe the scene."
    prompt_path: ""
    generation_config: "max_new_tokens=50,stop_strings=END;\"a, b\""
    scheduler_config: "cache_size=1"
    pipeline_config: "NPU.MAX_PROMPT_LEN=2048"
    vision_mode: "video"
    frame_rate: 2.0
    chunk_size: 4
    model_cache_path: "compiled"
    metrics: true
    http_server_url: "http://localhost:8000/v1"
    http_api_key: ""
    http_timeout: "5000"
    http_concurrency: 2
    http_extra_body: "{\"user\": \"r1\"}"
    http_video: true
    image_transport: "compressed"
    image_reliability: "best_effort"
    max_image_size: 640
    rotation: 180
    chunk_overlap: 1
    system_prompt: "Be brief."
    json_schema: ""
    regex: "[a-z ]+"
    grammar: ""
    change_threshold: 0.01
    refresh_period: 5.0
    periodic: false
    cpu_threads: 2
    classification_per_frame: true
    autostart: false
    camera_names: ["front"]
    check_names: ["door"]
    config_version: 1
    cameras.front.topic: "/front/image"
    cameras.front.prompt: "What is ahead?"
    cameras.front.frame_rate: 1.0
    cameras.front.image_transport: "raw"
    cameras.front.rotation: 90
    checks.door.question: "Is the door open?"
    checks.door.threshold: 0.7
    checks.door.confirm: 2
    checks.door.timeout: 12.0
    checks.door.cameras: ["front"]
