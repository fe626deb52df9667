"""ROS 1 and ROS 2 bags, read without ROS: a file for each storage format."""
