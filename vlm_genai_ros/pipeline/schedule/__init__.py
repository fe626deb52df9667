"""What the model and the scout look at next. It has no ROS, and its clock is injected."""
