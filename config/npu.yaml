# An Intel NPU. These settings follow OpenVINO's documentation, and have not been run on one.
/**:
  ros__parameters:
    config_version: 1
    device: "NPU"
    # A model exported for the NPU: see docs/models.md.
    model_path: "~/models/Qwen2.5-VL-3B-npu"
    # An NPU fixes its sizes when it compiles. Image tokens count towards the prompt.
    pipeline_config: "NPU.MAX_PROMPT_LEN=2048,NPU.MIN_RESPONSE_LEN=256"
    # Compiling takes minutes, so the result is kept here.
    model_cache_path: "~/.cache/vlm_genai_ros/compiled"

    prompt: "Describe the scene in one sentence."
    frame_rate: 1.0
    max_image_size: 512
