"""Logic without ROS, pixels or a model, and with no clock but an injected one."""
