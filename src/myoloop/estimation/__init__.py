"""What the sensors reveal about the body."""
