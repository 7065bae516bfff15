"""Running a robot period by period, for a dynamic schema."""
