# Written by vlm-genai teach, which replaces it each time.
/**:
  ros__parameters:
    backend: "openvino-genai"
    device: "CPU"
    vision_mode: "image"
    frame_rate: 0.0
    chunk_size: 1
    model_cache_path: "ov_cache"
    metrics: false
    http_timeout: 30000.0
    http_concurrency: 1
    http_video: false
    image_transport: "raw"
    image_reliability: "auto"
    max_image_size: 1024
    rotation: 0
    chunk_overlap: 0
    change_threshold: 0.0
    refresh_period: 10.0
    periodic: true
    cpu_threads: 0
    classification_per_frame: false
    scout_rate: 5.0
    local_fallback: false
    check_period: 0.0
    evidence_max_mb: 1000.0
    autostart: true
    check_names:
    - "cat"
    config_version: 1
    checks.cat.question: "Is there a cat?"
    checks.cat.threshold: 0.5
    checks.cat.confirm: 1
    checks.cat.timeout: 30.0
    checks.cat.catch: false
    checks.cat.taught: "/tmp/robot/taught/cat.taught"
    checks.cat.second_opinion: false
