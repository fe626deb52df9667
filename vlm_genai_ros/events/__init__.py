"""What comes of an alert: its evidence, and where the robot was."""
