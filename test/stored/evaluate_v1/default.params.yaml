/**:
  ros__parameters:
    backend: "openai-http"
    model_path: "scripted"
    device: "CPU"
    vision_mode: "image"
    frame_rate: 0.0
    chunk_size: 1
    model_cache_path: "ov_cache"
    metrics: false
    http_server_url: "http://127.0.0.1:28461/v1"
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
    - "red"
    - "colour"
    config_version: 1
    checks.red.question: "Is it red?"
    checks.red.threshold: 0.5
    checks.red.confirm: 1
    checks.red.timeout: 30.0
    checks.red.catch: false
    checks.red.second_opinion: true
    checks.colour.question: "Which colour is it?"
    checks.colour.threshold: 0.5
    checks.colour.confirm: 1
    checks.colour.timeout: 30.0
    checks.colour.choices:
    - "red"
    - "green"
    - "blue"
    checks.colour.catch: false
    checks.colour.second_opinion: true
