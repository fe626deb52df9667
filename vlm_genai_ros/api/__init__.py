"""The Python API, which needs no ROS. Import its names from `vlm_genai_ros`."""
