/**:
  ros__parameters:
    backend: "openai-http"
    model_path: "scripted"
    http_server_url: "http://127.0.0.1:28461/v1"
    check_names:
    - "red"
    - "colour"
    config_version: 1
    checks.red.question: "Is it red?"
    checks.red.threshold: 0.5
    checks.red.confirm: 1
    checks.red.timeout: 30.0
    checks.colour.question: "Which colour is it?"
    checks.colour.threshold: 0.5
    checks.colour.confirm: 1
    checks.colour.timeout: 30.0
    checks.colour.choices:
    - "red"
    - "green"
    - "blue"
