# Written by vlm-genai teach, which replaces it each time.
/**:
  ros__parameters:
    check_names:
    - "lamp"
    config_version: 1
    checks.lamp.question: "Is there a lamp?"
    checks.lamp.taught: "lamp.taught"
    checks.lamp.second_opinion: false
