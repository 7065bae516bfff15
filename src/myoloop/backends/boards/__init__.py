"""Real motor boards: one driver for each family, behind one backend."""
