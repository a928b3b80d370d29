"""Checks of what a job or a benchmark printed while it ran."""
