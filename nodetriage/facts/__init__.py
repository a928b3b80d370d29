"""Typed facts about a node. Each fact keeps the line that it came from."""
