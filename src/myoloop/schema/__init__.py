"""Body schemas: what a robot has learned of how its angles, tensions and lengths go together."""
