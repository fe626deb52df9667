"""The schedule, its questions and its health. It has no ROS, and its clock is injected."""
