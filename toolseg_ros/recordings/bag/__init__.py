"""ROS 1 and ROS 2 bags, whole or damaged, read without ROS and never written to."""
