"""Boards emulated byte for byte, which drive a simulated body."""
