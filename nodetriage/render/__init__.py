"""Formats a report, a fix or a job's settings for printing."""
