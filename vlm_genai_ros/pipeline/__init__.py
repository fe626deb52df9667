"""From frames to records: intake, schedule, answering and health. It has no ROS."""
