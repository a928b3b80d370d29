"""Checks of a job's settings, by themselves and against the node."""
