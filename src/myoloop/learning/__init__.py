"""Learning on a running robot."""
