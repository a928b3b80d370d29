"""Turns exports, and wrapped or reversed text, back into the plain log that they hold."""
