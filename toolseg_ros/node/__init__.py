"""Every program that imports rclpy."""
