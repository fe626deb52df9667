# A moving camera that looks for cars. The scout watches between the model's looks, and gives it
# the frame that most likely shows one: see docs/scout.md. It needs: vlm-genai prepare scout
/**:
  ros__parameters:
    config_version: 1
    # Frames a second for the scout, and at most for the model.
    scout_rate: 5.0
    frame_rate: 0.2

    check_names: ["car"]
    checks:
      car:
        # Ask for the thing that must not be missed, never for its absence.
        question: "Is there a car?"
        catch: true
