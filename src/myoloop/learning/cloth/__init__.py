"""Spreading the `cloth` scene's cloth with `arm`, by swings that are planned on a dynamic schema."""
