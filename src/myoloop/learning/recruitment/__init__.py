"""Recruitment curves on a robot: the sweep that measures them, and the force commands and weights that use them."""
