"""Runs probes on the facts, groups symptoms under their causes, and reaches a verdict."""
