"""What a robot is: its file, its muscle geometry and its actuators."""
