# Written by vlm-genai teach, which replaces it each time.
/**:
  ros__parameters:
    check_names:
    - "cat"
    config_version: 1
    checks.cat.question: "Is there a cat?"
    checks.cat.taught: "cat.taught"
    checks.cat.second_opinion: false
