# A caption of one camera. vlm.launch.py loads this file unless params_file names another.
# docs/parameters.md lists all parameters, and what changing each while the node runs does.
/**:
  ros__parameters:
    config_version: 1

    # Quote all text: YAML cuts a bare value at " #", and reads a bare yes as a boolean.
    prompt: "Describe the scene in one sentence."

    # A folder, or the hub id of a model that `vlm-genai prepare` has fetched. Empty is the default.
    model_path: ""
    device: "CPU"

    # Frames sampled a second. 0 takes all, so the model always starts on the newest frame,
    # and is never idle.
    frame_rate: 0.0
    # Frames in one inference.
    chunk_size: 1

    # Decoding options, as in gvagenai. Shorter answers come sooner.
    generation_config: "max_new_tokens=100"
