# Three cameras share one model. All watch for people, and the front one also describes its view.
/**:
  ros__parameters:
    config_version: 1
    frame_rate: 0.5
    # Ask again only when a thousandth of the picture has changed, or after refresh_period.
    change_threshold: 0.001

    camera_names: ["front", "rear", "gripper"]
    cameras:
      front:
        topic: "/front/image_raw"
        prompt: "Describe the scene in one sentence."
      rear:
        topic: "/rear/image_raw"
        image_transport: "compressed"
      gripper:
        topic: "/gripper/image_raw"
        rotation: 180
        frame_rate: 1.0

    check_names: ["person", "holding"]
    checks:
      # Published on /vlm/front/checks/person, and so on.
      person:
        question: "Is there a person?"
      holding:
        question: "Is the gripper holding something?"
        cameras: ["gripper"]
        threshold: 0.7
        confirm: 2
        timeout: 15.0
